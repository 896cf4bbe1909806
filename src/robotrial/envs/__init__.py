"""The bundled environments. Importing this package registers their ids, without MuJoCo."""

import gymnasium

from robotrial.envs.contracts import DRAWER_ID, PICK_PLACE_ID
from robotrial.envs.underwater import SUITE

gymnasium.register(
    id=DRAWER_ID,
    entry_point="robotrial.envs.drawer.env:DrawerEnv",
    max_episode_steps=100,
    order_enforce=False,  # The environment itself refuses a step before reset, with an InputError.
)
gymnasium.register(
    id=PICK_PLACE_ID,
    entry_point="robotrial.envs.pick_place.env:PickPlaceEnv",
    max_episode_steps=100,
    order_enforce=False,
)
for _id, (_task, _steps) in SUITE.items():
    gymnasium.register(
        id=_id,
        entry_point="robotrial.envs.underwater.env:UnderwaterEnv",
        kwargs={"task": _task},
        max_episode_steps=_steps,
        order_enforce=False,
        disable_env_checker=True,  # It would read the image, which needs OpenGL. `audit` runs it.
    )
