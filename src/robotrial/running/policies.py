"""Build a policy from its reference, and give it fresh state for every episode."""

import inspect
from collections.abc import Callable, Set
from contextlib import suppress
from functools import partial
from typing import Any

from robotrial import extensions
from robotrial.errors import InputError
from robotrial.protocol.fields import is_kind
from robotrial.protocol.policies import CONTROLS
from robotrial.protocol.schema import OPEN_LOOP, Setup
from robotrial.running.environments import Env, interface_of
from robotrial.running.references import anchored, check_arguments, load
from robotrial.running.seeding import seed_globals
from robotrial.running.variables import with_variables

Policy = Callable[[Any], Any]

BUILD_SEED = 0  # so that every worker builds the same thing, even from a random initialisation
INSTRUCTION = "instruction"  # the parameter with which a `reset` asks for the task in words
ACTION_INTERFACE = "action_interface"  # the attribute with which a policy names its own actions


def build_policy(setup: Setup, env: Env, episode_seed: int, batch: int | None = None) -> Policy:
    """The policy of a setup, from its kind or its code. A server is left to `Bench.policy`.

    A class without `reset` is built for one episode, so it is built under that episode's seed."""
    if setup.policy in CONTROLS:  # These draw nothing, so the global generators are left alone.
        kind = _target(setup.policy)
        told = {"setup": setup} if setup.policy == OPEN_LOOP else {}  # It records by those rules.
        control: Policy = kind(env, **told, **setup.policy_args)
        return control
    seed_globals(BUILD_SEED)
    target = _target(setup.policy)
    if inspect.isclass(target) and not is_reusable(target):
        policy = _build(target, setup, env, episode_seed, batch)
        if not is_reusable(policy):  # Its instances may have a `reset` all the same.
            return policy
    return _build(target, setup, env, BUILD_SEED, batch)


def kind_modules(policy: str) -> list[str]:
    """Import a policy kind, and give the modules that define it, so that a freeze holds them."""
    if not is_kind(policy):
        return []
    named = extensions.installed(extensions.POLICIES)[policy].module
    return [named, getattr(_target(policy), "__module__", named)]


def _target(policy: str) -> Any:
    return extensions.load(extensions.POLICIES, policy) if is_kind(policy) else load(policy)


def _build(target: Any, setup: Setup, env: Env, seed: int, batch: int | None) -> Policy:
    """A kind is called with the environment and the arguments, and a class with the arguments.
    Either gives the policy. Any other callable is the policy, and gets the arguments every step.

    A kind or class that has a parameter named `batch` is told the size of its batches."""
    seed_globals(seed)  # After loading, which may have imported PyTorch.
    keywords = with_variables(setup.policy_args)
    if setup.checkpoint is not None:
        keywords["checkpoint"] = str(anchored(setup.checkpoint))
    is_factory = is_kind(setup.policy) or inspect.isclass(target)
    given = {"env": env} if is_kind(setup.policy) else {} if is_factory else {"observation": None}
    if batch and is_factory and _names(target, "batch"):
        keywords.setdefault("batch", batch)
    if callable(target):
        check_arguments(target, list(given), keywords, f'policy "{setup.policy}"')
    policy = target(*given.values(), **keywords) if is_factory else target
    if not callable(policy):
        raise InputError(
            f'policy "{setup.policy}" cannot be called. Give it __call__(self, observation).'
        )
    if is_factory or not keywords:
        return policy  # type: ignore[no-any-return]
    bound = partial(policy, **keywords)
    for name in ("reset", ACTION_INTERFACE):
        if hasattr(policy, name):
            setattr(bound, name, getattr(policy, name))
    return bound


def _names(target: Any, parameter: str) -> bool:
    try:
        return parameter in inspect.signature(target).parameters
    except ValueError:  # Compiled callables have no signature.
        return False


def require_same_interface(policy: Any, recorded: Set[str], setup: Setup, env: Env) -> None:
    """Refuse a policy whose actions are for another interface than the environment's. Two can
    have actions of one shape, so nothing else would notice. `recorded` are the interfaces of the
    checkpoints that the policy has loaded, whatever code of the user's wraps them."""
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
    """Whether it can serve another episode. One without `reset` could carry state into it."""
    return hasattr(policy, "reset")


def is_as_loaded(policy: Policy, setup: Setup) -> bool:
    """Whether building it again would only give this same function of the user's module."""
    if is_kind(setup.policy) or setup.policy.endswith(".pkl"):
        return False
    return inspect.isfunction(policy) and not setup.policy_args and setup.checkpoint is None


def reset_policy(
    policy: Policy, seed: int | list[int], instruction: str | list[str | None] | None = None
) -> None:
    """Begin an episode or, with a list of each, a batch. The task's instruction goes only to a
    `reset` that has a parameter of that name."""
    seed_globals(seed[0] if isinstance(seed, list) else seed)
    reset = getattr(policy, "reset", None)
    if reset is None:
        return
    signature, told = inspect.signature(reset), {}
    if asked := signature.parameters.get(INSTRUCTION):
        if any(instruction) if isinstance(instruction, list) else instruction is not None:
            told[INSTRUCTION] = instruction
        elif asked.default is asked.empty:
            raise InputError(
                "the policy's reset takes an instruction, and the environment has none. Give the "
                "environment the attribute task_description, or the parameter a default."
            )
        signature = signature.replace(
            parameters=[p for p in signature.parameters.values() if p is not asked]
        )
    bound = _with_seed(signature, seed)
    if asked and bound.args and next(iter(inspect.signature(reset).parameters)) == INSTRUCTION:
        reset(**bound.arguments, **told)  # By position, the seed would be the instruction.
    else:
        reset(*bound.args, **bound.kwargs, **told)


def _with_seed(signature: inspect.Signature, seed: int | list[int]) -> inspect.BoundArguments:
    if isinstance(seed, list) and "seeds" in signature.parameters:
        with suppress(TypeError):
            return signature.bind(seeds=seed)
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
