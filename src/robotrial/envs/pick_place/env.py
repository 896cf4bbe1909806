"""`robotrial/PickPlace-v0`: a WidowX 250 S takes a cube from a belt and puts it in a target."""

import math
from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box

from robotrial.envs.actions import OPEN, SHUT, parse_action
from robotrial.envs.arguments import parse_amount
from robotrial.envs.contracts import PICK_PLACE_RUBRIC_VERSION, CubeSample, PlacementJudge
from robotrial.envs.kinematics import ToolSolver
from robotrial.envs.pick_place.belt import FASTEST_M_S, BeltSchedule
from robotrial.envs.pick_place.control import ACTION_MODES, ACTION_SIZE, next_setpoint
from robotrial.envs.pick_place.expert import PickPlaceExpert
from robotrial.envs.pick_place.observation import JOINTS, SOURCES, TOOL
from robotrial.envs.simulation import START_KEY, SimulatedEnv, channels, load_model

MODEL_FILE = "conveyor.xml"
SUBSTEPS = 10
JOINT_NOISE_RAD = 0.02
CUBE_NOISE_M = np.array([0.025, 0.06])
CUBE_YAW_NOISE_RAD = 0.15
TARGET_LOW_M, TARGET_HIGH_M = (0.15, -0.15), (0.19, 0.15)
# Half-openings. The gap between them keeps a twitch of the jaws from counting as a new attempt.
ATTEMPT_BEGINS_M, ATTEMPT_ENDS_M = 0.023, 0.028


class PickPlaceEnv(SimulatedEnv[np.ndarray]):
    """Lift the cube and leave it at rest in the target. The reward is 1 on a successful step.

    Args:
        action_mode: `ee_target` or `ee_delta`. Each action ends with the gripper's command, which
            shuts it if negative and opens it otherwise.
        belt_speed: The bound on the belt's speed, in m/s. 0 leaves the cube still.
        terminate_on_success: End the episode on the first successful step.
        render_mode: `rgb_array`, `human` or None.
    """

    action_modes = ACTION_MODES
    observation_sources = SOURCES
    object_body = "cube"
    tool_channels = channels(TOOL)
    grasp_rule = "info.grasp_attempt"

    def __init__(
        self,
        action_mode: str = "ee_target",
        belt_speed: float = 0.0,
        terminate_on_success: bool = True,
        render_mode: str | None = None,
    ) -> None:
        mend = "Give a number of m/s from 0 (a still cube) to {most}."
        self.belt_speed = parse_amount("belt_speed", belt_speed, FASTEST_M_S, mend)
        model = load_model(MODEL_FILE)
        super().__init__(model, SUBSTEPS, action_mode, terminate_on_success, render_mode)
        self._mode = ACTION_MODES[action_mode]
        self.action_space = Box(-1.0, 1.0, (ACTION_SIZE,), np.float32)
        self.observation_space = Box(-np.inf, np.inf, (len(SOURCES),), np.float32)
        self._tool, self._cube_geom = model.site("tool").id, model.geom("cube").id
        self._solver = ToolSolver(model, self._tool, model.key(START_KEY).qpos[:JOINTS])
        self._cube_at = int(model.joint("cube").qposadr[0])
        self._cube_dof = int(model.joint("cube").dofadr[0])
        self._finger = int(model.joint("finger_a").qposadr[0])
        self._shut_m, self._open_m = model.joint("finger_a").range.tolist()
        self._half_pad_m = float(model.geom("pad_a").size[1])
        self._half_cube_m = float(model.geom("cube").size[2])
        self._pads = {model.geom("pad_a").id, model.geom("pad_b").id}
        of_robot = model.body_rootid[model.geom_bodyid] == model.body("base").id
        self._robot = set(np.flatnonzero(of_robot).tolist())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._begin_episode(seed, options, START_KEY)
        self._scatter()
        self.belt = BeltSchedule(int(self.np_random.integers(2**31)), self.belt_speed, self.dt)
        self._judge, self._gripper, self._attempting = PlacementJudge(), OPEN, False
        data = self.data
        data.ctrl[:] = [*data.qpos[:JOINTS], self._open_m, 0.0]
        mujoco.mj_forward(self.model, data)
        self._setpoint_m: np.ndarray = data.site_xpos[self._tool].copy()
        self._tracked_m: list[float] = data.geom_xpos[self._cube_geom].tolist()
        return self._report()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._require_reset("step")
        *arm, gripper = parse_action(action, ACTION_SIZE)
        tool = self.data.site_xpos[self._tool]
        goal = self._mode.goal(np.array(arm), self._setpoint_m)
        self._setpoint_m = next_setpoint(self._setpoint_m, goal, tool)
        self._gripper, jaw_m = (SHUT, self._shut_m) if gripper < 0 else (OPEN, self._open_m)
        angles = self._solver.solve(self.model, self.data, (self._setpoint_m - tool).tolist())
        self.data.ctrl[:] = [*angles, jaw_m, self.belt.next_speed()]
        return self._finish_step()

    def hold_action(self, last: np.ndarray | None) -> np.ndarray:
        """The action that keeps the setpoint where it is, and the gripper as `last` left it."""
        self._require_reset("hold_action")
        gripper = OPEN if last is None else float(last[-1])
        return self._mode.action(self._setpoint_m, self._setpoint_m, gripper)

    def make_expert(self, pace: float = 1.0) -> PickPlaceExpert:
        """The scripted solver, for this environment's action mode."""
        return PickPlaceExpert(self._mode, self.dt, pace)

    def _scatter(self) -> None:
        """Draw the start of the arm, the cube and the target."""
        qpos, uniform, at = self.data.qpos, self.np_random.uniform, self._cube_at
        qpos[:JOINTS] += uniform(-JOINT_NOISE_RAD, JOINT_NOISE_RAD, JOINTS)
        qpos[at : at + 2] += uniform(-CUBE_NOISE_M, CUBE_NOISE_M)
        yaw = uniform(-CUBE_YAW_NOISE_RAD, CUBE_YAW_NOISE_RAD)
        qpos[at + 3 : at + 7] = math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)
        self.data.mocap_pos[0, :2] = uniform(TARGET_LOW_M, TARGET_HIGH_M)

    def _sense(self) -> tuple[np.ndarray, dict[str, Any]]:
        data, dt = self.data, self.dt
        positions, target = data.qpos.tolist(), data.mocap_pos[0, :2].tolist()
        before, cube = self._tracked_m, data.geom_xpos[self._cube_geom].tolist()
        self._tracked_m = cube
        half_opening = positions[self._finger] - self._half_pad_m
        self._attempting = half_opening < (ATTEMPT_ENDS_M if self._attempting else ATTEMPT_BEGINS_M)
        observation = [
            *positions[:JOINTS],
            *data.qvel.tolist()[:JOINTS],
            *data.site_xpos[self._tool].tolist(),
            half_opening,
            *self._setpoint_m.tolist(),
            self._gripper,
            *cube,
            *((now - then) / dt for now, then in zip(cube, before, strict=True)),
            *target,
        ]
        sample = self._sample(cube, target)
        info = {
            **sample._asdict(),
            "rubric_version": PICK_PLACE_RUBRIC_VERSION,
            "is_success": self._judge.judge(sample),
            "grasp_attempt": self._attempting,
            "belt_seed": self.belt.seed,
            "belt_speed": self.belt_speed,
        }
        return np.array(observation, np.float32), info

    def _sample(self, cube: list[float], target: list[float]) -> CubeSample:
        twist = self.data.qvel[self._cube_dof : self._cube_dof + 6].tolist()
        pairs = self.data.contact.geom.tolist()
        touching = {geom for pair in pairs if self._cube_geom in pair for geom in pair}
        return CubeSample(
            cube_height=cube[2] - self._half_cube_m,
            cube_speed=math.hypot(*twist[:3]),
            cube_spin=math.hypot(*twist[3:]),
            target_distance=math.dist(cube[:2], target),
            pads_touching=len(touching & self._pads),
            robot_touching=len(touching & self._robot),
        )
