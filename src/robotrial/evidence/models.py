"""Find and fingerprint the compiled MuJoCo model behind an environment."""

import hashlib
import sys
from operator import attrgetter
from typing import Any

import numpy as np

# Where Gymnasium's MujocoEnv, robosuite and dm_control keep their model and data.
_PLACES = (
    ("model", "data"),
    ("_model", "_data"),
    ("mj_model", "mj_data"),
    ("sim.model._model", "sim.data._data"),
    ("physics.model.ptr", "physics.data.ptr"),
    ("_env.physics.model.ptr", "_env.physics.data.ptr"),
)


def find_mujoco(env: Any) -> tuple[Any, Any] | None:
    """The environment's `(MjModel, MjData)`, or None when it has none."""
    mujoco = sys.modules.get("mujoco")  # An environment that uses MuJoCo has imported it.
    if mujoco is None:
        return None
    for place in _PLACES:
        try:
            model, data = attrgetter(*place)(env.unwrapped)
        except AttributeError:
            continue
        if isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData):
            return model, data
    return None


def model_fingerprint(env: Any) -> str | None:
    """SHA-256 of the compiled model. Take it before the first reset, which may randomise it."""
    found = find_mujoco(env)
    if found is None:
        return None
    mujoco = sys.modules["mujoco"]
    buffer = np.zeros(mujoco.mj_sizeModel(found[0]), dtype=np.uint8)
    mujoco.mj_saveModel(found[0], None, buffer)
    return hashlib.sha256(buffer.data).hexdigest()
