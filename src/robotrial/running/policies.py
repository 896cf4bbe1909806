"""Build a policy from its reference, and give it fresh state for every episode."""

import inspect
from collections.abc import Callable, Set
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from robotrial.errors import InputError
from robotrial.protocol.policies import BUILT_IN_POLICIES
from robotrial.protocol.schema import Setup
from robotrial.running.actions import NonFiniteActionError, conform, zero
from robotrial.running.environments import Env, interface_of
from robotrial.running.references import anchored, check_arguments, load
from robotrial.running.seeding import seed_globals
from robotrial.running.variables import with_variables

Policy = Callable[[Any], Any]

BUILD_SEED = 0  # so that every worker builds the same thing, even from a random initialisation
ACTION_INTERFACE = "action_interface"  # the attribute with which a policy names its own actions


def build_policy(setup: Setup, env: Env, episode_seed: int) -> Policy:
    """Not for a server, which `Bench.policy` connects to and holds to its frozen metadata.

    A class without `reset` is built for one episode, so it is built under that episode's seed."""
    if setup.policy in BUILT_IN_POLICIES:
        return _built_in(setup, env)
    seed_globals(BUILD_SEED)
    target = load(setup.policy)
    if inspect.isclass(target) and not is_reusable(target):
        policy = _build(target, setup, episode_seed)
        if not is_reusable(policy):  # Its instances may have a `reset` all the same.
            return policy
    return _build(target, setup, BUILD_SEED)


def _build(target: Any, setup: Setup, seed: int) -> Policy:
    seed_globals(seed)  # After loading, which may have imported PyTorch.
    keywords = with_variables(setup.policy_args)
    if setup.checkpoint is not None:
        keywords["checkpoint"] = str(anchored(setup.checkpoint))
    is_class = inspect.isclass(target)
    if callable(target):
        check_arguments(target, () if is_class else (None,), keywords, f'policy "{setup.policy}"')
    policy = target(**keywords) if is_class else target
    if not callable(policy):
        raise InputError(
            f'policy "{setup.policy}" cannot be called. Give it __call__(self, observation).'
        )
    if is_class or not keywords:
        return policy  # type: ignore[no-any-return]
    bound = partial(policy, **keywords)
    for name in ("reset", ACTION_INTERFACE):
        if hasattr(policy, name):
            setattr(bound, name, getattr(policy, name))
    return bound


def require_same_interface(policy: Any, recorded: Set[str], setup: Setup, env: Env) -> None:
    """Two interfaces can have actions of one shape, so nothing else would notice. `recorded` are
    those of the checkpoints that the policy has loaded, whatever code of the user's wraps them."""
    stated = getattr(policy, ACTION_INTERFACE, None)
    given = {stated} if isinstance(stated, str) else recorded
    if given and (mode := interface_of(env, setup.env_args)) not in given:
        trained = min(given)
        raise InputError(
            f'the checkpoint was trained on "{trained}" actions, and the environment takes '
            f'"{mode}". Set env_args.action_mode = "{trained}", or use a checkpoint that was '
            f'trained on "{mode}". If your code converts the actions, give the policy the '
            f'attribute {ACTION_INTERFACE} = "{mode}".'
        )


def is_reusable(policy: object) -> bool:
    """An object without `reset` could carry state into the next episode, so it is built anew."""
    return hasattr(policy, "reset")


def is_as_loaded(policy: Policy, setup: Setup) -> bool:
    """Whether building it again would only give this same function of the user's module."""
    if setup.policy in BUILT_IN_POLICIES or setup.policy.endswith(".pkl"):
        return False
    return inspect.isfunction(policy) and not setup.policy_args and setup.checkpoint is None


def reset_policy(policy: Policy, seed: int) -> None:
    seed_globals(seed)
    reset = getattr(policy, "reset", None)
    if reset is None:
        return
    bound = _with_seed(inspect.signature(reset), seed)
    reset(*bound.args, **bound.kwargs)


def _with_seed(signature: inspect.Signature, seed: int) -> inspect.BoundArguments:
    with suppress(TypeError):
        return signature.bind(seed=seed)
    try:
        bound = signature.bind(seed)
    except TypeError:
        return signature.bind()
    first = signature.parameters[next(iter(bound.arguments))]
    if first.default is not first.empty and "seed" not in first.name.lower():
        raise InputError(
            f'the policy\'s reset takes an optional "{first.name}", which may not mean the seed. '
            "Give it a parameter named seed, or wrap the policy in a class whose reset has one."
        )
    return bound


def _built_in(setup: Setup, env: Env) -> Policy:
    if setup.policy == "random":
        return _Random(env)
    if setup.policy == "expert":
        if not hasattr(env.unwrapped, "make_expert"):
            raise InputError(
                f'env "{setup.env}" has no expert; only the bundled environments do. Name your own '
                'policy as "file.py:Name".'
            )
        expert: Policy = env.unwrapped.make_expert()
        return expert
    try:
        action = conform(setup.policy_args.get("action", zero(env.action_space)), env.action_space)
    except (InputError, NonFiniteActionError) as error:
        raise InputError(
            f"policy_args.action does not fit: {error or 'it is not finite.'}"
        ) from None
    return lambda _: action


class _Random:
    def __init__(self, env: Env) -> None:
        self._space = deepcopy(env.action_space)

    def reset(self, seed: int) -> None:
        self._space.seed(seed)

    def __call__(self, observation: Any) -> Any:
        return self._space.sample()
