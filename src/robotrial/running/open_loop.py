"""The built-in policy `open-loop`: one episode's actions, replayed without looking."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from robotrial.errors import InputError
from robotrial.protocol.open_loop import Source
from robotrial.protocol.resets import format_resets
from robotrial.protocol.schedule import policy_seed
from robotrial.protocol.schema import EXPERT, Setup
from robotrial.running.actions import NonFiniteActionError, conform, is_chunk
from robotrial.running.environments import Env, instruction_of
from robotrial.running.episode import Episode, private
from robotrial.running.playing import judge
from robotrial.running.policies import build_policy, reset_policy
from robotrial.running.recipe import Recipe
from robotrial.running.references import anchored


class OpenLoop:
    """Gives the same actions in every episode, and then repeats the last one."""

    def __init__(self, env: Env, setup: Setup, **arguments: Any) -> None:
        source = Source.of(arguments)
        self._actions = (
            _read(source.actions, env) if source.actions else _record(env, setup, source)
        )
        self._step = 0

    def reset(self, seed: int) -> None:
        self._step = 0

    def __call__(self, observation: Any) -> Any:
        self._step += 1
        return self._actions[min(self._step, len(self._actions)) - 1]


def _record(env: Env, setup: Setup, source: Source) -> Sequence[Any]:
    """The demonstrator's first success, by the condition's own rule and with no latency."""
    others = (
        'Name a policy that gives one action a step, as in policy_args.demonstrator = "file.py:'
        'Name", or give a recorded episode, as in policy_args.actions = "episode.npy".'
    )
    if source.demonstrator == EXPERT and not hasattr(env.unwrapped, "make_expert"):
        raise InputError(f"the env has no make_expert(), so there is no expert to record. {others}")
    own = setup.model_copy(update={"policy": source.demonstrator, "policy_args": {}})
    for reset in source.resets:
        seed = policy_seed(reset, 0)
        policy, actions = build_policy(own, env, seed), []
        episode = Episode(env, Recipe(own, seed=0), reset)
        reset_policy(policy, seed, instruction_of(env))
        episode.forget_blow_ups()
        while not episode.is_over:
            actions.append(deepcopy(policy(private(episode.observation))))
            if is_chunk(actions[-1], env.action_space):
                raise InputError(f'"{source.demonstrator}" gives chunks of actions. {others}')
            episode.step(actions[-1])
        if judge(episode.trace, own, episode.reason).success:
            return actions
    raise InputError(
        f'"{source.demonstrator}" succeeds on none of the resets {format_resets(source.resets)}, '
        "so there is no episode to replay. Name others in policy_args.resets, or a better policy "
        "in policy_args.demonstrator."
    )


def _read(name: str, env: Env) -> Sequence[Any]:
    mend = "Save one action a row with numpy.save."
    try:
        with anchored(name).open("rb") as file:
            rows = np.lib.format.read_array(file)
    except (OSError, ValueError) as error:
        raise InputError(f'policy_args.actions "{name}" cannot be read: {error}. {mend}') from None
    if not rows.ndim or not len(rows):
        raise InputError(f'policy_args.actions "{name}" has no rows. {mend}')
    actions = []
    for index, row in enumerate(rows):
        try:
            actions.append(conform(row, env.action_space))
        except (InputError, NonFiniteActionError) as error:
            reason = str(error) or "the action is not finite."
            raise InputError(f"{name}, row {index}: {reason} {mend}") from None
    return actions
