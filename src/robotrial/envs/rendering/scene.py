"""Draw a model's state into whichever OpenGL context is current."""

import mujoco
import numpy as np

SPARE_GEOMS = 1000  # For what MuJoCo draws besides the model's geoms, such as sites and tendons.


class Scene:
    """The model seen from `camera`, at first its default free one. Needs its context current."""

    def __init__(self, model: mujoco.MjModel, *, offscreen: bool) -> None:
        self._model = model
        self._scene = mujoco.MjvScene(model, model.ngeom + SPARE_GEOMS)
        self.options = mujoco.MjvOption()
        self.camera = mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(model, self.camera)
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        buffers = mujoco.mjtFramebuffer
        mujoco.mjr_setBuffer(
            buffers.mjFB_OFFSCREEN if offscreen else buffers.mjFB_WINDOW, self.context
        )

    @property
    def flags(self) -> np.ndarray:
        """Whether each `mjtRndFlag` is on."""
        return np.asarray(self._scene.flags)

    def draw(self, data: mujoco.MjData, viewport: mujoco.MjrRect) -> None:
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, self.options, None, self.camera, everything, self._scene
        )
        mujoco.mjr_render(viewport, self._scene, self.context)
