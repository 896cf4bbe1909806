"""The one environment behind all underwater ids."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict

from robotrial.envs.actions import parse_action
from robotrial.envs.arguments import require_known
from robotrial.envs.simulation import SimulatedEnv, load_scene
from robotrial.envs.underwater import SUITE, arguments, interfaces, load_task, thrusters
from robotrial.envs.underwater.camera import WristCamera
from robotrial.envs.underwater.decoder import command
from robotrial.envs.underwater.expert import UnderwaterExpert
from robotrial.envs.underwater.fixture import Fixture
from robotrial.envs.underwater.gauges import GAUGES, STATE, TOOL, read_gauges
from robotrial.envs.underwater.hydrodynamics import ARM, COEFFICIENTS
from robotrial.envs.underwater.optics import weather
from robotrial.envs.underwater.plant import Multipliers, Plant
from robotrial.envs.underwater.starts import OpenWater, Start, draw_open_water, draw_start
from robotrial.envs.underwater.task import Judge, is_grasped
from robotrial.envs.underwater.tether import Tether
from robotrial.envs.underwater.turbulence import stir
from robotrial.observations import Later, LazyObservation

SUBSTEPS = 8
ROBOT_QPOS, ROBOT_QVEL, ROBOT_SENSORS = 13, 12, 6  # The task's own follow.
STATE_SOURCES = (*["acoustic positioning"] * 3, *["joint encoder"] * 4, "jaw encoder")
TOOL_SOURCES = (
    *["acoustic positioning, attitude sensor and joint encoders"] * 3,
    *["attitude sensor and joint encoders"] * 4,
    "jaw encoder",
)

Observation = dict[str, np.ndarray]


class UnderwaterEnv(SimulatedEnv[Observation]):
    """The reward is 1 on a step where the task's contract holds, else 0.

    Args:
        task: The name of a module in `tasks`. Each id sets its own.
        integral_gain: Multiplies the station keeper's integral gains, and nothing else.
        coefficients: The base's: `nominal`, `published_damping`, `published_added_mass` or
            `published_both`.
        action_mode: `native` or `ee`, in place of the task's own.
        current: The water's velocity [x, y, z] in m/s, in place of the task's own.
        tugs_n: The strongest of the tether's random tugs, which are off by default.
        image_size: The side of the wrist image, or [height, width], or 0 for none.
        terminate_on_success: End the episode on the first successful step.
        render_mode: `rgb_array`, `human` or None. It shows the whole scene.
        version: 0 or 1. Each id sets its own.
        turbulence_m_s: The RMS speed of the eddies, in place of the task's own. From version 1.
    """

    action_modes = interfaces.ACTION_MODES
    object_body = "object"

    def __init__(
        self,
        task: str,
        integral_gain: float = 1.0,
        coefficients: str = "nominal",
        action_mode: str | None = None,
        current: Sequence[float] | None = None,
        tugs_n: float = 0.0,
        image_size: int | Sequence[int] = 64,
        terminate_on_success: bool = True,
        render_mode: str | None = None,
        version: int = 0,
        turbulence_m_s: float | None = None,
    ) -> None:
        require_known("task", task, [name for name, _ in SUITE.values()])
        require_known("coefficients", coefficients, COEFFICIENTS)
        gain = arguments.parse_integral_gain(integral_gain)
        size = arguments.parse_image_size(image_size)
        self.current, self.tugs_n = arguments.parse_current(current), arguments.parse_tugs(tugs_n)
        self.task = load_task(task, arguments.parse_version(version))
        self.turbulence_m_s = arguments.parse_turbulence(turbulence_m_s, self.task)
        model = load_scene("rov.xml", self.task.scene)
        if self.task.open_water:
            weather(model)
        mode = self.task.action_mode if action_mode is None else action_mode
        super().__init__(model, SUBSTEPS, mode, terminate_on_success, render_mode)
        robot = {"base": COEFFICIENTS[coefficients], **ARM}
        self.plant = Plant(model, robot, self.task.wetted, gain)
        self.sample: dict[str, Any] = {}
        self.fixture: Fixture | None = None
        self._hand = model.body("hand").id
        self._camera = WristCamera(model, *size) if size else None
        self._gauges = np.zeros(len(GAUGES))

        self.action_space = Box(-1.0, 1.0, (interfaces.SIZE,), np.float32)
        image = {"image": Box(0, 255, (*size, 3), np.uint8)} if size else {}
        state = Box(-np.inf, np.inf, (len(STATE),), np.float32)
        self.observation_space = Dict({**image, "state": state})  # type: ignore[assignment]
        sources = TOOL_SOURCES if self.task.senses_tool else STATE_SOURCES
        self.observation_sources = {**dict.fromkeys(image, "wrist camera"), "state": sources}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._begin_episode(seed, options, None)
        start = draw_start(self.np_random, self.task)
        self._water = draw_open_water(self.np_random, self.task) if self.task.open_water else None
        self._place(start)
        if self._water:
            self._turn_fixture(start, self._water)
        current = self.current or start.drawn_current_m_s.tolist()
        self._current = np.array(current, float)
        self.plant.reset(self.data.qpos[STATE], Multipliers(*start.multipliers), current)
        self._judge, self._tether = Judge(self.task), Tether(self.tugs_n, self.np_random)
        before = {**start._asdict(), "qpos": self.data.qpos.copy(), "qvel": self.data.qvel.copy()}
        before |= self._water.described() if self._water else {}
        self._advance()
        observation, info = self._report()
        return observation, {**info, "warmup_steps": 1, "start": before}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._require_reset("step")
        values = tuple(map(float, parse_action(action, interfaces.SIZE)))
        command(values, self.action_mode == "ee", self.plant.targets)
        if self.tugs_n:
            self.data.xfrc_applied[thrusters.BASE, :3] = self._tether.pull(self.sample)
        observation, reward, ended, truncated, info = self._finish_step()
        return observation, reward, self._judge.lost or ended, truncated, info

    def hold_action(self, last: np.ndarray | None = None) -> np.ndarray:
        """The action that leaves every target where it is."""
        self._require_reset("hold_action")
        native = interfaces.to_native(self.plant.targets)
        if self.action_mode == "native":
            return native
        return interfaces.to_ee(interfaces.tool_pose(self.plant.targets), native[-1])

    def make_expert(self) -> UnderwaterExpert:
        """The scripted solver. It reads this environment's privileged state."""
        return UnderwaterExpert(self)

    def close(self) -> None:
        super().close()
        if self._camera is not None:
            self._camera.close()

    def _place(self, start: Start) -> None:
        data = self.data
        data.ctrl[:] = *start.joints_rad, interfaces.FINGER_TRAVEL_M
        data.qpos[:ROBOT_QPOS] = *start.base_m, *start.base_quaternion, *data.ctrl, data.ctrl[-1]
        if self.model.nmocap:
            data.mocap_pos[:] += start.fixture_offset_m
        elif start.fixture_offset_m.any():
            data.qpos[ROBOT_QPOS : ROBOT_QPOS + 3] += start.fixture_offset_m

    def _turn_fixture(self, start: Start, water: OpenWater) -> None:
        data, quaternion = self.data, np.empty(4)
        roll, yaw = water.fixture_turn_rad
        mujoco.mju_euler2Quat(quaternion, np.array([roll, 0, yaw]), "XYZ")
        if self.model.nmocap:
            data.mocap_quat[0] = quaternion
            offset_m = start.fixture_offset_m.copy()
            self.fixture = Fixture(data.mocap_pos[0] - offset_m, offset_m, water.fixture_turn_rad)
        else:
            data.qpos[ROBOT_QPOS + 3 : ROBOT_QPOS + 7] = quaternion

    def _integrate(self) -> None:
        if self._water:  # The eddies are slow, so one value serves for a whole control step.
            middle_s = self.data.time + interfaces.PERIOD_S / 2
            stir(self._current, self._water.eddies, self.turbulence_m_s, middle_s, self.plant.flow)
        self.plant.advance(self.model, self.data, SUBSTEPS)

    def _sense(self) -> tuple[Observation, dict[str, Any]]:
        data, plant = self.data, self.plant
        qpos, qvel, sensors = data.qpos, data.qvel, data.sensordata
        frames = data.xmat, data.xanchor, data.xaxis, data.site_xpos
        state = np.empty(len(STATE), np.float32)
        read_gauges(qpos, qvel, *frames, sensors, plant.targets, plant.motors, self._gauges, state)
        if self.task.senses_tool:
            w, x, y, z = data.xquat[self._hand].tolist()
            state[:7] = *data.site_xpos[TOOL].tolist(), x, y, z, w
        info = self.sample
        info.update(zip(GAUGES, self._gauges.tolist(), strict=True))
        info |= self.task.measure(
            qpos.tolist()[ROBOT_QPOS:], qvel.tolist()[ROBOT_QVEL:], sensors.tolist()[ROBOT_SENSORS:]
        )
        info["saturated"] = plant.motors.item(thrusters.FACTOR, 0) < 1
        info["grasped"], info["is_success"] = is_grasped(info), self._judge(info)
        if self._camera is None:
            return {"state": state}, info.copy()
        pose = qpos.copy(), data.mocap_pos.copy(), data.mocap_quat.copy()
        image = Later(self._camera.frame, *pose, self._water and self._water.light)
        return LazyObservation(image=image, state=state), info.copy()
