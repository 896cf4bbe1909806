"""The bundled environments. Importing this package registers their ids, without MuJoCo."""

from functools import partial

import gymnasium

from robotrial.envs.contracts import CONTRACTS, DRAWER_ID, PICK_PLACE_ID
from robotrial.envs.underwater import IDS
from robotrial.extensions import Declaration

_declare = partial(Declaration, shares_process=True, may_truncate=False)

# The stack reads these two through the entry points in pyproject.toml.
DECLARED = {
    DRAWER_ID: _declare(contract=CONTRACTS[DRAWER_ID]),
    PICK_PLACE_ID: _declare(contract=CONTRACTS[PICK_PLACE_ID]),
} | {
    env_id: _declare(
        contract=CONTRACTS[env_id],
        privileged_expert=True,
        also_terminates="when the vehicle is lost",
        fixed_args={"task": task, "version": version},
    )
    for env_id, (task, _, version) in IDS.items()
}
PARTS = {
    "robotrial.envs.drawer": "drawer-v0",
    "robotrial.envs.pick_place": "pick-place-v0",
    "robotrial.envs.underwater.env": "underwater-v0",
    "robotrial.envs.underwater.tasks.v1": "underwater-v1",  # What -v1 adds to the line above.
}
"""The ids of behaviour, by module. `robotrial.parts` explains them."""

_ARMS = {DRAWER_ID: "drawer.env:DrawerEnv", PICK_PLACE_ID: "pick_place.env:PickPlaceEnv"}

for _id, _env in _ARMS.items():
    gymnasium.register(
        id=_id,
        entry_point=f"robotrial.envs.{_env}",
        max_episode_steps=100,
        order_enforce=False,  # The environment itself refuses an early step, with an InputError.
    )
for _id, (_task, _steps, _version) in IDS.items():
    gymnasium.register(
        id=_id,
        entry_point="robotrial.envs.underwater.env:UnderwaterEnv",
        kwargs={"task": _task, "version": _version},
        max_episode_steps=_steps,
        order_enforce=False,
        disable_env_checker=True,  # It would read the image, which needs OpenGL. `audit` runs it.
    )
