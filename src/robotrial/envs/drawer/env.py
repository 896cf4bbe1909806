"""`robotrial/Drawer-v0`: a 7-joint arm pulls a cabinet's lower drawer open."""

from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box

from robotrial.envs.actions import OPEN, parse_action
from robotrial.envs.contracts import DRAWER_TARGET_OPENING_M
from robotrial.envs.drawer.control import CONTROLLERS
from robotrial.envs.drawer.expert import DrawerExpert
from robotrial.envs.drawer.observation import HALF_OPENING, JOINTS, SOURCES, TOOL
from robotrial.envs.simulation import START_KEY, SimulatedEnv, channels, load_model

MODEL_FILE = "articulated.xml"
SUBSTEPS = 25
JOINT_NOISE_RAD = 0.01
LARGEST_START_OPENING_M = 0.015
HALF_SHUT_M = 0.02  # The jaws take time to get here, so a flickering command is no attempt.


class DrawerEnv(SimulatedEnv[np.ndarray]):
    """Open the drawer by 0.10 m. The reward is 1 on a step where it is that far open, else 0.

    Args:
        action_mode: `ee_delta`, `joint_delta` or `torque`. Each action ends with the gripper's
            stroke target, from -1 (shut) to 1 (open).
        terminate_on_success: End the episode on the first successful step.
        render_mode: `rgb_array`, `human` or None.
    """

    action_modes = CONTROLLERS
    observation_sources = SOURCES
    object_body = "drawer"
    tool_channels = channels(TOOL)
    grasp_rule = f"observation[{HALF_OPENING}] < {HALF_SHUT_M}"

    def __init__(
        self,
        action_mode: str = "ee_delta",
        terminate_on_success: bool = True,
        render_mode: str | None = None,
    ) -> None:
        model = load_model(MODEL_FILE)
        super().__init__(model, SUBSTEPS, action_mode, terminate_on_success, render_mode)
        self._controller = CONTROLLERS[action_mode](model)
        self._action_size = self._controller.size + 1
        self.action_space = Box(-1.0, 1.0, (self._action_size,), np.float32)
        self.observation_space = Box(-np.inf, np.inf, (len(SOURCES),), np.float32)
        self._tool = model.site("tool").id
        self._handle = model.site("handle").id
        self._slide = int(model.joint("drawer").qposadr[0])
        self._finger = int(model.joint("finger_a").qposadr[0])
        self._jaw = model.actuator("jaw").id
        self._stroke_m = float(model.joint("finger_a").range[1])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._begin_episode(seed, options, START_KEY)
        data = self.data
        data.qpos[:JOINTS] += self.np_random.uniform(-JOINT_NOISE_RAD, JOINT_NOISE_RAD, JOINTS)
        data.qpos[self._slide] = self.np_random.uniform(0.0, LARGEST_START_OPENING_M)
        mujoco.mj_kinematics(self.model, data)
        self._controller.reset(data)
        data.ctrl[self._jaw] = self._stroke_m
        mujoco.mj_forward(self.model, data)
        return self._report()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._require_reset("step")
        values = parse_action(action, self._action_size)
        self.data.ctrl[self._jaw] = self._stroke_m * 0.5 * (values.pop() + 1.0)
        self._controller.command(self.model, self.data, values)
        return self._finish_step()

    def hold_action(self, last: np.ndarray | None) -> np.ndarray:
        """The action that keeps the arm still, and the gripper as `last` left it."""
        self._require_reset("hold_action")
        arm = self._controller.hold(self.model, self.data)
        return np.array([*arm, OPEN if last is None else last[-1]], np.float32)

    def make_expert(self) -> DrawerExpert:
        """The scripted solver, for this environment's action mode."""
        return DrawerExpert(self.action_mode, load_model(MODEL_FILE))

    def _sense(self) -> tuple[np.ndarray, dict[str, Any]]:
        data = self.data
        positions, sites = data.qpos.tolist(), data.site_xpos.tolist()
        opening = positions[self._slide]
        observation = [
            *positions[:JOINTS],
            *data.qvel.tolist()[:JOINTS],
            *sites[self._tool],
            positions[self._finger],
            *sites[self._handle],
            opening,
            DRAWER_TARGET_OPENING_M,
        ]
        info = {"opening": opening, "is_success": opening >= DRAWER_TARGET_OPENING_M}
        return np.array(observation, np.float32), info
