"""The bundled environments. Importing this package registers their ids, without MuJoCo."""

import gymnasium

from robotrial.envs.contracts import DRAWER_ID, PICK_PLACE_ID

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
