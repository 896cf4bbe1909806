"""Intercept an environment's calls to MuJoCo, for as long as the leak check runs."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, Protocol

import mujoco

STEPPERS = ("mj_step", "mj_step2")
# Everything that advances the state, or computes forces from it.
_PHYSICS = (
    *STEPPERS,
    "mj_step1",
    "mj_forward",
    "mj_forwardSkip",
    "mj_inverse",
    "mj_fwdPosition",
    "mj_factorM",
    "mj_fwdVelocity",
    "mj_fwdActuation",
    "mj_fwdAcceleration",
    "mj_fwdConstraint",
    "mj_rnePostConstraint",
    "mj_contactForce",
    "mj_sensorAcc",
    "mj_setConst",
    "mj_resetData",
    "mj_resetDataKeyframe",
)
_LOADERS = (
    ("MjModel", "from_xml_path"),
    ("MjModel", "from_xml_string"),
    ("MjModel", "from_binary_path"),
    ("MjSpec", "compile"),
)


class Listener(Protocol):
    """What the hooks tell of the environment's calls."""

    def loaded(self, model: mujoco.MjModel) -> None:
        """The environment is about to receive this model."""

    def physics(
        self, name: str, model: mujoco.MjModel, data: mujoco.MjData, call: Callable[[], Any]
    ) -> Any:
        """The environment calls a physics function, which `call` carries out."""


# Without a listener a hook only passes the call on, so other threads see no change.
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Pass this thread's calls to `listener` within the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def hooks_installed() -> Iterator[None]:
    """Replace MuJoCo's functions, including those bound by `from mujoco import mj_step`."""
    originals = {name: getattr(mujoco, name) for name in _PHYSICS}
    pairs = [(original, _physics_hook(name, original)) for name, original in originals.items()]
    with ExitStack() as undo:
        undo.callback(_rebind, {id(hook): original for original, hook in pairs})
        _rebind({id(original): hook for original, hook in pairs})
        for class_name, name in _LOADERS:
            owner = getattr(mujoco, class_name, None)
            if owner is not None:  # MjSpec came with MuJoCo 3.2.
                undo.callback(setattr, owner, name, vars(owner)[name])
                hook = _loader_hook(getattr(owner, name))
                setattr(owner, name, staticmethod(hook) if class_name == "MjModel" else hook)
        yield


def _rebind(replacements: dict[int, Any]) -> None:
    """In every loaded module, replace each global whose `id` is a key."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # vars() would wake lazy modules.
            for name, value in list(names.items()):
                if id(value) in replacements:
                    names[name] = replacements[id(value)]


def _physics_hook(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def hook(m: mujoco.MjModel, d: mujoco.MjData, *args: Any, **keywords: Any) -> Any:
        call = functools.partial(original, m, d, *args, **keywords)
        listener = _listener.get()
        if listener is None:
            return call()
        with listening(None):  # The listener calls MuJoCo too.
            return listener.physics(name, m, d, call)

    return hook


def _loader_hook(original: Callable[..., mujoco.MjModel]) -> Callable[..., mujoco.MjModel]:
    def hook(*args: Any, **keywords: Any) -> mujoco.MjModel:
        model = original(*args, **keywords)
        if (listener := _listener.get()) is not None:
            listener.loaded(model)
        return model

    return hook
