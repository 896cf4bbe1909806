"""The vehicle in the water: all that is not in its MuJoCo model, and the loop that joins them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from robotrial.envs.underwater import thrusters, water
from robotrial.envs.underwater.compiling import compiled_in_place
from robotrial.envs.underwater.control import keep_station, slew_servos
from robotrial.envs.underwater.hydrodynamics import Wetted
from robotrial.errors import RobotrialError


class Multipliers(NamedTuple):
    """One episode's factors on the hydrodynamic coefficients of all the robot's links."""

    volume: float = 1.0
    damping: float = 1.0
    added_mass: float = 1.0


class Plant:
    """The vehicle's controller, thrusters and water forces. `targets` holds the station (m), the
    four joints (rad) and each finger's travel (m)."""

    def __init__(
        self,
        model: mujoco.MjModel,
        robot: Mapping[str, Wetted],
        objects: Mapping[str, Wetted],
        integral_gain: float,
    ) -> None:
        self.integral_gain = float(integral_gain)
        self.timestep_s = float(model.opt.timestep)
        self.tree = water.tree_table(model, {**robot, **objects})
        self._scratch = np.zeros((model.nv, water.SCRATCH))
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
        self.flow = np.array([*current, 0, 0, 0], float)  # Its velocity, then its acceleration.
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
        """Simulate one control step. With `open_loop`, the thrusters are asked for that wrench and
        the controller is off."""
        if open_loop is not None:
            self.wanted[:] = open_loop
        arguments = (
            *(open_loop is None, self.integral_gain, self.timestep_s, self.targets, self.integral),
            *(self.wanted, self.motors, self.tree, self.coefficients, self.flow, self._scratch),
            *(data.qpos, data.qvel, data.cvel, data.cdof, data.cdof_dot, data.xmat, data.xipos),
            *(data.subtree_com, data.M, data.qfrc_applied, data.ctrl),
        )
        for _ in range(substeps):
            mujoco.mj_step1(model, data)
            _act(*arguments)
            mujoco.mj_factorM(model, data)
            mujoco.mj_step2(model, data)

    def _require_added_mass(self, model: mujoco.MjModel) -> None:
        """MuJoCo does not promise to use an edited inertia matrix, so see that this one does."""
        data = mujoco.MjData(model)
        self.coefficients[0, water.LIFT] *= 2
        self.advance(model, data, 1, open_loop=[0] * 6)
        rigid_kg = model.body_subtreemass[1]
        heave_kg = self.coefficients[0, water.ADDED + 2]
        expected = self.coefficients[0, water.LIFT] / 2 / (rigid_kg + heave_kg) * self.timestep_s
        if not 0.9 < data.qvel[2] / expected < 1.1:
            raise RobotrialError(
                f"MuJoCo {mujoco.__version__} ignores the water's added mass, so the underwater "
                "tasks would be wrong on it. Install mujoco==3.14.0."
            )
        self.reset(self.targets)


@compiled_in_place
def _act(
    closed_loop: bool,
    integral_gain: float,
    timestep_s: float,
    targets: np.ndarray,
    integral: np.ndarray,
    wanted: np.ndarray,
    motors: np.ndarray,
    tree: np.ndarray,
    coefficients: np.ndarray,
    flow: np.ndarray,
    scratch: np.ndarray,
    qpos: np.ndarray,
    qvel: np.ndarray,
    cvel: np.ndarray,
    cdof: np.ndarray,
    cdof_dot: np.ndarray,
    xmat: np.ndarray,
    xipos: np.ndarray,
    subtree_com: np.ndarray,
    inertia: np.ndarray,
    force: np.ndarray,
    ctrl: np.ndarray,
) -> None:
    """One call a physics step, since a call from Python costs as much as the arithmetic."""
    if closed_loop:
        keep_station(targets, integral_gain, integral, timestep_s, qpos, qvel, xmat, wanted)
        slew_servos(targets, timestep_s, ctrl)
    thrusters.thrust(wanted, motors, timestep_s, xmat, force)
    current, surge = (flow[0], flow[1], flow[2]), (flow[3], flow[4], flow[5])
    kinematics = qvel, cvel, cdof, cdof_dot, xmat, xipos, subtree_com
    water.immerse(tree, coefficients, current, surge, scratch, kinematics, inertia, force)
