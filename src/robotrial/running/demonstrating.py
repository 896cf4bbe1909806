"""Play an episode to keep what the policy saw and commanded, or replay such commands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.errors import InputError, listing
from robotrial.evidence.traces import Array
from robotrial.running.actions import NonFiniteActionError, conform
from robotrial.running.bench import Bench
from robotrial.running.environments import interface_of
from robotrial.running.episode import private
from robotrial.running.playing import judge, play_with
from robotrial.running.policies import Policy, reset_policy
from robotrial.running.recipe import Recipe

# A recording ends on the step of its success, which another interface may reach a little later.
HELD_STEPS = 30


@dataclass
class Demonstrator:
    """A policy that keeps each step. Lazy images stay unmade, so a failure renders nothing."""

    policy: Policy
    space: spaces.Box
    interface: str
    """The one that drives the robot."""
    observations: list[Any] = field(default_factory=list)
    commands: list[dict[str, Array]] = field(default_factory=list)

    def reset(self, seed: int, instruction: str | None = None) -> None:
        reset_policy(self.policy, seed, instruction)

    def __call__(self, observation: Any) -> Any:
        action = conform(self.policy(private(observation)), self.space)
        given = getattr(self.policy, "commands", None)
        commands = given if isinstance(given, Mapping) else {self.interface: action}
        if not np.array_equal(commands.get(self.interface, ()), action):
            raise InputError(
                f"the policy has commands for {listing(commands)}, and those for "
                f'"{self.interface}" must be the action that it returns.'
            )
        self.observations.append(observation)
        self.commands.append({str(name): np.array(value) for name, value in commands.items()})
        return action


def demonstrate(bench: Bench, recipe: Recipe, reset: int) -> Demonstrator | None:
    """Play an episode and give its steps, or None for a failure. Read its images before the
    environment's next reset."""
    env = bench.env(recipe)
    space = env.action_space
    if not isinstance(space, spaces.Box) or space.dtype.kind != "f":
        raise InputError(f"demonstrations need a Box action space of floats, not {space}.")
    policy = bench.policy(recipe, env, reset)
    shown = Demonstrator(policy, space, interface_of(env, recipe.setup.env_args))
    episode = play_with(bench, recipe, env, shown, reset)
    bench.watch.update()
    return shown if judge(episode.trace, recipe.setup, episode.reason).success else None


def succeeds_open_loop(bench: Bench, recipe: Recipe, reset: int, commands: Array) -> bool:
    """Whether these commands, with the last one held for a while, solve the task on this reset."""
    rows = iter((*commands, *[commands[-1]] * HELD_STEPS))

    def policy(_: Any) -> Any:
        if (row := next(rows, None)) is None:
            raise NonFiniteActionError  # It ends the episode.
        return row

    trace = play_with(bench, recipe, bench.env(recipe), policy, reset).trace
    bench.watch.update()
    return judge(trace, recipe.setup).success
