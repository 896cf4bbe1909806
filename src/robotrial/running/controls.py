"""The bundled policy kinds: controls that need no code of the user's.

A kind is called with the environment, then with `policy_args`, and gives the policy. pyproject.toml
names these three as entry points.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from robotrial.errors import InputError
from robotrial.running.actions import NonFiniteActionError, conform, zero
from robotrial.running.environments import Env


def constant(env: Env, action: Any = None) -> Callable[[Any], Any]:
    """The same action at every step: zero, unless one is given."""
    try:
        fitted = conform(zero(env.action_space) if action is None else action, env.action_space)
    except (InputError, NonFiniteActionError) as error:
        reason = str(error) or "it is not finite."
        raise InputError(f"policy_args.action does not fit: {reason}") from None
    return lambda _: fitted


def expert(env: Env) -> Any:
    """The scripted solver that the environment offers as `make_expert()`."""
    if not hasattr(env.unwrapped, "make_expert"):
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
        raise InputError(
            f'env "{name}" has no expert, as it has no make_expert(). Name your own policy as '
            '"file.py:Name".'
        )
    return env.unwrapped.make_expert()


class Random:
    """Actions drawn from the action space, under the episode's seed."""

    def __init__(self, env: Env) -> None:
        self._space = deepcopy(env.action_space)

    def reset(self, seed: int) -> None:
        self._space.seed(seed)

    def __call__(self, observation: Any) -> Any:
        return self._space.sample()
