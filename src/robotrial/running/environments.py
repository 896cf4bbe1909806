"""Build an environment from a Gymnasium id or a factory."""

import inspect
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from numbers import Integral, Real
from typing import Any, TypeGuard

import gymnasium
from gymnasium.wrappers import TimeLimit

from robotrial import extensions
from robotrial.errors import InputError
from robotrial.extensions import namespace_of
from robotrial.protocol.fields import is_reference
from robotrial.protocol.learning import INTERFACE
from robotrial.running.references import check_arguments, load
from robotrial.running.variables import with_variables

Env = gymnasium.Env[Any, Any]

ONLY_INTERFACE = "default"  # of an environment that has no action_mode
OLD_API = (
    "the environment has the old Gym API. robotrial needs Gymnasium's: reset(seed=...) returns "
    "(observation, info), and step returns (observation, reward, terminated, truncated, info). "
    "Wrap it in a gymnasium.Env that does so, such as Shimmy's GymV21CompatibilityV0."
)
# Gymnasium's wrappers that take several steps for one, and where each keeps the count.
_REPEATING = {
    "RepeatAction": "num_repeats",
    "MaxAndSkipObservation": "_skip",
    "AtariPreprocessing": "frame_skip",
}


def make_env(
    env: str | Env | Callable[..., Env],
    args: Mapping[str, Any] | None = None,
    *,
    max_steps: int | None = None,
) -> Env:
    """Build an environment from an id, `package:Id`, `file.py:factory` or a factory. One that is
    built already is passed through. `max_steps` replaces its time limit."""
    keywords = with_variables(args or {})
    if isinstance(env, str) and not _names_code(env):
        made = _from_id(env, keywords)
    else:
        made = _from_factory(load(env) if isinstance(env, str) else env, keywords, str(env))
    innermost = _innermost(made)
    if innermost.metadata is None:  # as in robosuite's wrapper
        innermost.metadata = {}
    return made if max_steps is None else _limited(made, max_steps)


def env_source(env: str) -> list[str]:
    """Import the code behind an environment without building it. Returns its module's name."""
    if _names_code(env):
        return [load(env).__module__]
    package, _, env_id = _qualified(env).rpartition(":")
    try:
        if package:
            import_module(package)
        entry = gymnasium.spec(env_id).entry_point
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise InputError(f'env "{env}": {error}') from None
    return [(load(entry) if isinstance(entry, str) else entry).__module__]


def time_limit(env: Env) -> int | None:
    """The limit that TimeLimit wrappers set, if any do."""
    return min((wrapper._max_episode_steps for wrapper in _time_limits(env)), default=None)


def steps_allowed(env: Env) -> int | None:
    """The time limit in the policy's steps, which are fewer where a wrapper repeats each."""
    limits = ((layer, n) for layer, n in _layers(env) if _is_time_limit(layer))
    return min((math.ceil(layer._max_episode_steps / n) for layer, n in limits), default=None)


def control_period(env: Env, control_hz: float | None) -> float | None:
    """The seconds that a step takes: from the protocol's `control_hz`, or else from the
    environment's own period, or else from its frame rate."""
    if control_hz:
        return 1 / control_hz
    if period_s := own_period(env):
        return period_s
    frames_hz = env.metadata.get("render_fps")
    return math.prod(map(_repeats, _wrappers(env))) / float(frames_hz) if frames_hz else None


def own_period(env: Env) -> float | None:
    """The seconds that the environment says a step takes: from the outermost `control_hz`, or else
    the innermost `dt`. Beside a `control_hz`, as in Push-T, `dt` may be the physics step, and in a
    wrapper it may be anything."""
    for layer, repeats in _layers(env):
        rate_hz, dt = (getattr(layer, name, None) for name in ("control_hz", "dt"))
        if isinstance(rate_hz, Real) and float(rate_hz) > 0:
            return repeats / float(rate_hz)
        if layer is env.unwrapped and isinstance(dt, Real) and float(dt) > 0:
            return repeats * float(dt)
    return None


def outermost(env: Env, attribute: str) -> Any:
    """An attribute of the outermost wrapper or environment that has it, or None."""
    try:
        return env.get_wrapper_attr(attribute)
    except AttributeError:
        return None


def instruction_of(env: Env) -> str | None:
    """The task in words, where the environment has it under LeRobot's name for it."""
    instruction = outermost(env, "task_description")
    return instruction if isinstance(instruction, str) else None


def interface_of(env: Env, args: Mapping[str, Any]) -> str:
    """The name of the environment's action interface, such as "ee"."""
    mode = getattr(env.unwrapped, INTERFACE, None)
    return mode if isinstance(mode, str) else str(args.get(INTERFACE, ONLY_INTERFACE))


def declares(env: Env, attribute: str) -> Any:
    """What the environment says about its own actions and observations, unless a wrapper has
    changed those."""
    kinds = (gymnasium.ActionWrapper, gymnasium.ObservationWrapper)
    wrapped = any(isinstance(wrapper, kinds) for wrapper in _wrappers(env))
    return None if wrapped else getattr(env.unwrapped, attribute, None)


def _names_code(env: str) -> bool:
    """`package:Name` is a factory when the package has one of that name, and otherwise an id."""
    if not is_reference(env):
        return False
    if env.endswith(".pkl") or ".py:" in env:
        return True
    try:
        return load(env) is not None and env.partition(":")[2] not in gymnasium.registry
    except InputError:
        return False


def _qualified(env_id: str) -> str:
    """The id with the package that registers it, where an entry point names one."""
    package, colon, name = env_id.partition(":")
    if colon and (":" in name or not all(package.split("."))):
        raise InputError(
            f'env "{env_id:.80}" is no id. Write "Id", "package:Id" or "file.py:factory".'
        )
    point = namespace_of(env_id)
    return f"{point.module}:{env_id}" if point else env_id


def _from_id(env_id: str, keywords: dict[str, Any]) -> Env:
    qualified = _qualified(env_id)
    if extensions.declaration(env_id):  # Every version that a package declares is still supported.
        name = re.escape(env_id.rpartition(":")[2])
        warnings.filterwarnings("ignore", f".* {name} is out of date", DeprecationWarning)
    try:
        made = gymnasium.make(qualified, **keywords)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        hint = ' Write "package:Id" for an id that a package registers, or "file.py:factory".'
        unknown = isinstance(error, gymnasium.error.UnregisteredEnv)
        raise InputError(f'env "{env_id}": {error}{hint if unknown else ""}') from None
    except TypeError as error:
        if "argument" not in str(error):
            raise
        raise InputError(f'env "{env_id}" does not take these arguments: {error}') from None
    if made.spec and made.spec.namespace in extensions.installed(extensions.SHORTCUTS):
        extensions.load(extensions.SHORTCUTS, str(made.spec.namespace))(made)
    return made


def _from_factory(factory: Any, keywords: dict[str, Any], name: str) -> Env:
    if isinstance(factory, gymnasium.Env):
        if keywords:
            raise InputError(f"env {name} is built already, so it takes no arguments.")
        return factory
    if callable(factory):
        check_arguments(factory, (), keywords, f'env "{name}"')
    made = factory(**keywords) if callable(factory) else factory
    gave = f'env "{name}" gave a {type(made).__name__}'
    if isinstance(made, gymnasium.vector.VectorEnv) or (
        hasattr(made, "num_envs") and not isinstance(made, gymnasium.Env)
    ):
        raise InputError(f"{gave}. Return one gymnasium.Env, not a vector of them.")
    if hasattr(made, "step") and hasattr(made, "reset") and not _takes_seed(made.reset):
        raise InputError(f"{gave}, but {OLD_API}")
    if not isinstance(made, gymnasium.Env):
        if any(kind.__module__ == "gym.core" for kind in type(made).__mro__):
            raise InputError(f"{gave}, but {OLD_API}")
        raise InputError(f"{gave}. Return a gymnasium.Env.")
    return made


def _takes_seed(reset: Callable[..., Any]) -> bool:
    try:
        inspect.signature(reset).bind_partial(seed=0)
    except TypeError:
        return False
    return True


def _limited(env: Env, max_steps: int) -> Env:
    for wrapper in _time_limits(env):
        wrapper._max_episode_steps = max_steps  # TimeLimit has no public way to lengthen it.
    return env if time_limit(env) else TimeLimit(env, max_steps)


def _time_limits(env: Env) -> Iterator[TimeLimit[Any, Any]]:
    return filter(_is_time_limit, _wrappers(env))


def _is_time_limit(layer: Env) -> TypeGuard[TimeLimit[Any, Any]]:
    """Gymnasium's TimeLimit, or a wrapper that keeps its limit likewise, as ManiSkill's does."""
    limit = vars(layer).get("_max_episode_steps")
    return isinstance(layer, gymnasium.Wrapper) and isinstance(limit, Integral)


def _layers(env: Env) -> Iterator[tuple[Env, int]]:
    """From the outside in, each with how many of its steps one step of `env` takes."""
    repeats = 1
    for wrapper in _wrappers(env):
        yield wrapper, repeats
        repeats *= _repeats(wrapper)
    yield env.unwrapped, repeats


def _repeats(wrapper: Env) -> int:
    kinds = (kind for kind in type(wrapper).__mro__ if kind.__module__.startswith("gymnasium."))
    counts = (_REPEATING[kind.__name__] for kind in kinds if kind.__name__ in _REPEATING)
    return int(getattr(wrapper, next(counts, ""), 1))


def _wrappers(env: Env) -> Iterator[Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _innermost(env: Env) -> Env:
    """The environment inside Gymnasium's wrappers. Its own `unwrapped` may be of another kind."""
    while isinstance(env, gymnasium.Wrapper):
        env = env.env
    return env
