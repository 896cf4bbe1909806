"""The plant against closed forms. Expected values are written out, not imported."""

import math
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from robotrial.envs.simulation import ASSETS
from robotrial.envs.underwater import thrusters, water
from robotrial.envs.underwater.hydrodynamics import ARM, COEFFICIENTS, NONE
from robotrial.envs.underwater.plant import Multipliers, Plant
from robotrial.errors import RobotrialError

RATE = 240
G = 9.81
IDLE = [0] * 6
HOME = [0, 0, 50, 0, 1.016, -1.016, 0, 0.045]
RIGID = np.array([13, 13, 13, 0.26, 0.23, 0.37])
ADDED = {
    "nominal": np.array([5.5, 12.7, 14.6, 0.12, 0.12, 0.20]),
    "published": np.array([6.36, 7.12, 18.68, 0.189, 0.135, 0.222]),
}
LINEAR = {"nominal": [4, 6, 7, 0.2, 0.25, 0.3], "published": [13.7, 0, 33, 0, 0.8, 0]}
QUADRATIC = {"nominal": [18, 32, 38, 0.8, 1, 1.2], "published": [141, 217, 190, 1.19, 0.47, 1.5]}
SETS = {  # Whose damping, and whose added mass.
    "nominal": ("nominal", "nominal"),
    "published_damping": ("published", "nominal"),
    "published_added_mass": ("nominal", "published"),
    "published_both": ("published", "published"),
}


def build(arm):
    """The vehicle in open water. Without the arm, a massless hook keeps its inertia matrix full."""
    text = (ASSETS / "rov.xml").read_text()
    spec = mujoco.MjSpec.from_string(text[: text.index("<sensor>")] + "</mujoco>")
    if not arm:
        spec.delete(spec.body("turret"))
        spec.body("base").add_body()
    return spec.compile()


MODELS = {arm: build(arm) for arm in (True, False)}


class Vehicle:
    def __init__(self, coefficients="nominal", *, arm=False, gain=1.0, change=None, **start):
        self.model = MODELS[arm]
        self.data = mujoco.MjData(self.model)
        links = {"base": COEFFICIENTS[coefficients], **(ARM if arm else {})}
        links = {name: replace(link, **(change or {})) for name, link in links.items()}
        self.plant = Plant(self.model, links, {}, gain)
        self.plant.reset(np.array(HOME), **start)
        self.data.qpos[:3] = HOME[:3]
        if arm:
            self.data.qpos[7:], self.data.ctrl[:] = [*HOME[3:], HOME[-1]], HOME[3:]

    def run(self, seconds, wrench=None):
        self.plant.advance(self.model, self.data, round(seconds * RATE), wrench)
        return self

    def body_velocity(self):
        mujoco.mj_kinematics(self.model, self.data)
        rotation = self.data.xmat[1].reshape(3, 3)
        return np.concatenate([rotation.T @ self.data.qvel[:3], self.data.qvel[3:6]])

    def energy_and_impulse(self):
        """Of the links and the water that they carry, from MuJoCo's own body velocities."""
        model, data, energy, impulse = self.model, self.data, 0.0, np.zeros(6)
        mujoco.mj_forward(model, data)
        for body, row in enumerate(self.plant.coefficients, start=1):
            motion = np.zeros(6)
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, body, motion, 0)
            spin, speed = motion[:3], motion[3:]
            axes, principal = data.xmat[body].reshape(3, 3), data.ximat[body].reshape(3, 3)
            added = row[water.ADDED : water.LINEAR]
            linear = model.body_mass[body] * speed + axes @ (added[:3] * (axes.T @ speed))
            angular = principal @ (model.body_inertia[body] * (principal.T @ spin))
            angular += axes @ (added[3:] * (axes.T @ spin))
            energy += (linear @ speed + angular @ spin) / 2
            energy += row[water.LIFT] * row[water.ABOVE] * (1 - axes[2, 2])
            impulse += np.concatenate(
                [linear, angular + np.cross(data.xipos[body] - HOME[:3], linear)]
            )
        return energy, impulse


def drag_speed(damping, axis, force):
    linear, quadratic = LINEAR[damping][axis], QUADRATIC[damping][axis]
    return (math.sqrt(linear**2 + 4 * quadratic * force) - linear) / (2 * quadratic)


def test_the_model_has_the_stated_masses():
    model = MODELS[True]
    assert model.body("base").mass[0] == 13
    assert model.body("turret").subtreemass[0] == pytest.approx(1.41)


@pytest.mark.parametrize("wrench", [IDLE, None], ids=["unpowered", "keeping station"])
def test_a_neutral_vehicle_hovers(wrench):
    vehicle = Vehicle(arm=True).run(10, wrench)
    assert vehicle.data.qpos[:7] == pytest.approx([*HOME[:3], 1, 0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("coefficients", SETS)
@pytest.mark.parametrize(("axis", "force"), [(0, 30), (1, 30), (2, 30), (5, 2)])
def test_steady_speed_follows_the_drag_law(coefficients, axis, force):
    # Flying straight is unstable under the Munk moment, so this is too short for rounding to grow.
    vehicle = Vehicle(coefficients).run(4.5, force * np.eye(6)[axis])
    expected = drag_speed(SETS[coefficients][0], axis, force) * np.eye(6)[axis]
    assert vehicle.body_velocity() == pytest.approx(expected, rel=2e-3, abs=1e-3)


@pytest.mark.parametrize(("axis", "force", "speed"), [(0, 85, 0.72), (1, 85, 0.63), (2, 120, 0.71)])
def test_steady_speeds_are_within_five_percent_of_the_published_ones(axis, force, speed):
    vehicle = Vehicle("published_both").run(2, force * np.eye(6)[axis])
    assert vehicle.body_velocity()[axis] == pytest.approx(speed, rel=0.05)


@pytest.mark.parametrize("coefficients", SETS)
@pytest.mark.parametrize("axis", range(6))
@pytest.mark.parametrize("yaw", [0, 0.9])
def test_initial_acceleration_is_force_over_mass_and_added_mass(coefficients, axis, yaw):
    vehicle = Vehicle(coefficients, multipliers=Multipliers(added_mass=1.1))
    vehicle.data.qpos[3:7] = math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)
    vehicle.run(5 / RATE, 4 * np.eye(6)[axis])  # The delay, and then one step of the lag.
    force = 4 * (1 - math.exp(-1 / RATE / 0.08)) * np.eye(6)[axis]
    expected = force / (RIGID + 1.1 * ADDED[SETS[coefficients][1]])
    assert vehicle.body_velocity() * RATE == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_a_volume_error_leaves_a_depth_offset_that_the_integral_removes():
    offsets = {
        gain: Vehicle(arm=True, gain=gain, multipliers=Multipliers(volume=1.03))
        .run(20)
        .data.qpos[2]
        - HOME[2]
        for gain in (0, 0.5, 1)
    }
    predicted = 0.03 * 14.41 * G / 350
    assert offsets[0] == pytest.approx(predicted, rel=1e-3)
    for gain in (0.5, 1):  # What is left decays at the rate I / P.
        assert offsets[gain] == pytest.approx(predicted * math.exp(-20 * gain * 45 / 350), rel=0.1)


def test_a_current_pushes_the_vehicle_off_station_by_its_drag():
    vehicle = Vehicle(gain=0, current=(0.2, 0, 0), multipliers=Multipliers(damping=1.15))
    vehicle.plant.advance(vehicle.model, vehicle.data, 10 * RATE)
    assert vehicle.data.qpos[0] == pytest.approx(1.15 * (4 * 0.2 + 18 * 0.04) / 300, rel=1e-3)


def test_water_that_accelerates_takes_a_neutral_vehicle_with_it():
    vehicle, surge = Vehicle(arm=True, change={"buoyancy_above_m": 0}), np.array([0.2, -0.1, 0.05])
    for step in range(RATE):
        vehicle.plant.flow[:] = *(surge * step / RATE), *surge
        vehicle.run(1 / RATE, [0] * 6)
    assert vehicle.data.qvel[:6] == pytest.approx([*surge, 0, 0, 0], abs=1e-4)


def test_motion_in_a_current_is_still_water_motion_carried_along():
    current, push = np.array([0.2, -0.1, 0.05]), [20, 10, -5, 0.5, -0.4, 1]
    still, moving = Vehicle(arm=True), Vehicle(arm=True, current=current)
    moving.data.qvel[:3] = current
    still.run(2, push), moving.run(2, push)
    assert moving.data.qpos[:3] - 2 * current == pytest.approx(still.data.qpos[:3], abs=1e-6)
    assert moving.data.qpos[3:] == pytest.approx(still.data.qpos[3:], abs=1e-6)


@pytest.mark.parametrize("coefficients", SETS)
def test_an_unpowered_vehicle_gains_no_energy(coefficients):
    vehicle = Vehicle(coefficients, arm=True)
    vehicle.data.qvel[:6] = 0.5, -0.4, 0.3, 1, -0.8, 1.2
    energies = [vehicle.run(1 / 30, IDLE).energy_and_impulse()[0] for _ in range(300)]
    assert np.diff(energies).max() < 0
    assert energies[-1] < 0.05 * energies[0]


def test_without_drag_the_vehicle_and_its_water_keep_their_energy_and_impulse():
    """Only the right Coriolis terms do this, on every link."""
    vehicle = Vehicle(arm=True, change={"linear": NONE, "quadratic": NONE, "buoyancy_above_m": 0})
    vehicle.data.qvel[:6] = 0.1, -0.08, 0.06, 0.2, -0.16, 0.24
    energy, impulse = vehicle.energy_and_impulse()
    later_energy, later_impulse = vehicle.run(3, IDLE).energy_and_impulse()
    assert abs(vehicle.data.qpos[3]) < 0.95, "It should have tumbled."
    assert later_energy == pytest.approx(energy, rel=0.01)
    assert later_impulse == pytest.approx(impulse, abs=0.01 * np.linalg.norm(impulse[:3]) / 2)


def test_moving_the_arm_pushes_the_base_back_and_adds_no_impulse():
    vehicle = Vehicle(arm=True, change={"linear": NONE, "quadratic": NONE, "buoyancy_above_m": 0})
    vehicle.data.ctrl[0] += 0.2
    vehicle.run(0.1, IDLE)
    assert vehicle.data.qvel[6] > 0.3
    assert vehicle.data.qvel[5] < -0.03
    assert vehicle.energy_and_impulse()[1] == pytest.approx(np.zeros(6), abs=3e-3)


def test_a_tilted_vehicle_rights_itself_at_the_pendulum_frequency():
    vehicle = Vehicle(change={"linear": NONE, "quadratic": NONE})
    vehicle.data.qpos[3:7] = math.cos(0.01), math.sin(0.01), 0, 0
    half_period = math.pi / math.sqrt(13 * G * 0.035 / (0.26 + 0.12))
    assert vehicle.run(half_period, IDLE).data.qpos[4] == pytest.approx(-0.01, rel=0.01)


def test_a_thruster_answers_after_its_delay_with_its_lag():
    vehicle, surge = Vehicle(), [40, 0, 0, 0, 0, 0]
    assert not vehicle.run(1 / 60, surge).plant.motors[thrusters.FORCES].any()
    assert vehicle.run(0.2, surge).plant.motors[thrusters.FORCES, 0] == pytest.approx(
        40 / 4 / math.cos(math.radians(30)) * (1 - math.exp(-0.2 / 0.08))
    )


@pytest.mark.parametrize(("sign", "limit"), [(1, 51.44), (-1, -39.91)])
def test_saturation_scales_all_motors_by_one_factor(sign, limit):
    wanted = sign * np.array([100, 20, 300, 2, -3, 4])
    motors = Vehicle().run(2, wanted).plant.motors
    forces, factor = motors[thrusters.FORCES], motors[thrusters.FACTOR, 0]
    assert forces[np.abs(forces).argmax()] == pytest.approx(limit)
    assert factor < 1
    assert forces @ thrusters.MIXING == pytest.approx(factor * wanted)


def test_the_controller_asks_for_clipped_pid_along_the_vehicles_axes():
    vehicle = Vehicle(arm=True, gain=0.5)
    vehicle.data.qpos[:7] = -0.1, 0, 49, math.cos(0.1), 0, 0, math.sin(0.1)
    vehicle.data.qvel[:6] = 0.05, 0, 0, 0.1, 0, 0
    vehicle.plant.integral[0] = 0.25
    along_x = 300 * 0.1 - 120 * 0.05 + 0.5 * 40 * 0.25
    yaw = -30 * 0.2 - 0.5 * 2 * 0.2 / RATE
    expected = [along_x * math.cos(0.2), -along_x * math.sin(0.2), 55, -0.7, 0, yaw]
    assert vehicle.run(1 / RATE).plant.wanted == pytest.approx(expected, abs=1e-9)


def test_the_joints_are_no_faster_than_their_servos():
    vehicle = Vehicle(arm=True)
    vehicle.plant.targets[6] = 3
    assert vehicle.run(1).data.qvel[9] == pytest.approx(0.5, rel=0.01)


def test_a_simulator_that_ignores_the_added_mass_is_refused(monkeypatch):
    def recompute(model, data):
        mujoco.mj_fwdPosition(model, data)

    monkeypatch.setattr(mujoco, "mj_factorM", recompute)
    with pytest.raises(RobotrialError, match="ignores the water's added mass"):
        Vehicle(arm=True)
