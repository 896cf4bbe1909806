"""The vehicle in the water: all that is not in its MuJoCo model, and the loop that joins them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from robotrial.envs.underwater import thrusters, water
from robotrial.envs.underwater.control import keep_station
from robotrial.envs.underwater.hydrodynamics import Wetted
from robotrial.errors import RobotrialError


class Multipliers(NamedTuple):
    """Of the coefficients of all the robot's links."""

    volume: float = 1.0
    damping: float = 1.0
    added_mass: float = 1.0


class Plant:
    """`targets` holds the station (m), the four joints (rad) and each finger's travel (m)."""

    def __init__(
        self,
        model: mujoco.MjModel,
        robot: Mapping[str, Wetted],
        objects: Mapping[str, Wetted],
        integral_gain: float,
    ) -> None:
        self.integral_gain = float(integral_gain)
        self.timestep_s = float(model.opt.timestep)
        self.indices = water.index_table(model, {**robot, **objects})
        self._nominal = water.coefficient_table(model, {**robot, **objects})
        self._links = len(robot)
        self.reset(np.zeros(3 + model.nu))
        self._require_added_mass(model)

    def reset(
        self,
        targets: np.ndarray,
        multipliers: Multipliers = Multipliers(),  # noqa: B008 (immutable)
        current: Sequence[float] = (0, 0, 0),
    ) -> None:
        self.targets = np.array(targets, float)
        self.current = np.array(current, float)
        self.integral, self.wanted = np.zeros(6), np.zeros(6)
        self.motors = thrusters.at_rest(self.timestep_s)
        self.coefficients = self._nominal.copy()
        links = self.coefficients[: self._links]
        links[:, water.LIFT] *= multipliers.volume
        links[:, water.ADDED : water.LINEAR] *= multipliers.added_mass
        links[:, water.LINEAR :] *= multipliers.damping

    def advance(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        substeps: int,
        open_loop: Sequence[float] | None = None,
    ) -> None:
        """With `open_loop`, the thrusters are asked for that wrench and the controller is off."""
        qpos, qvel, xmat, force = data.qpos, data.qvel, data.xmat, data.qfrc_applied
        wanted = self.wanted if open_loop is None else np.array(open_loop, float)
        gain, dt = self.integral_gain, self.timestep_s
        control = self.targets, gain, self.integral, dt, qpos, qvel, wanted, data.ctrl
        drive = wanted, self.motors, dt, xmat, force
        wet = (
            *(self.indices, self.coefficients, self.current, qvel, data.cdof, data.cdof_dot),
            *(xmat, data.xipos, data.subtree_com, data.M, force),
        )
        for _ in range(substeps):
            mujoco.mj_step1(model, data)
            if open_loop is None:
                keep_station(*control)
            thrusters.thrust(*drive)
            water.immerse(*wet)
            mujoco.mj_factorM(model, data)
            mujoco.mj_step2(model, data)

    def _require_added_mass(self, model: mujoco.MjModel) -> None:
        """MuJoCo does not promise to use an edited inertia matrix, so see that this one does."""
        data = mujoco.MjData(model)
        self.coefficients[0, water.LIFT] *= 2
        self.advance(model, data, 1, open_loop=np.zeros(6))
        rigid_kg = model.body_subtreemass[1]
        heave_kg = self.coefficients[0, water.ADDED + 2]
        expected = self.coefficients[0, water.LIFT] / 2 / (rigid_kg + heave_kg) * self.timestep_s
        if not 0.9 < data.qvel[2] / expected < 1.1:
            raise RobotrialError(
                f"MuJoCo {mujoco.__version__} ignores the water's added mass, so the underwater "
                "tasks would be wrong on it. Install mujoco==3.14.0."
            )
        self.reset(self.targets)
