import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from mujoco import mj_step

import robotrial.envs  # noqa: F401
from robotrial.audit import audit
from robotrial.checks.environment.subject import Subject
from robotrial.checks.environment.suite import CHECKS

# The finger presses on the block throughout, so the block's mass and friction do shape the motion.
XML = """
<mujoco>
  <worldbody>
    <geom type="plane" size="1 1 1" friction="0.3"/>
    <body name="finger" pos="-0.069 0 0.05">
      <joint name="finger" type="slide" axis="1 0 0" damping="1"/>
      <geom size="0.02" mass="0.2"/>
      <site name="tip" size="0.03"/>
    </body>
    <body name="block" pos="0 0 0.05">
      <freejoint name="block"/>
      <geom name="block" type="box" size="0.05 0.05 0.05" mass="0.5" friction="0.3"/>
      <body name="lid"/>
    </body>
    <body name="post" pos="1 1 0"><geom size="0.01"/></body>
  </worldbody>
  <actuator><motor joint="finger"/></actuator>
  <sensor>
    <touch name="touch" site="tip"/>
    <force name="wrist" site="tip"/>
    <framepos name="tracker" objtype="body" objname="block"/>
    <framelinvel name="speed" objtype="body" objname="block"/>
  </sensor>
</mujoco>
"""
QUANTITIES = ("velocity", "mass", "friction", "contact stiffness")


class Push(gymnasium.Env):
    """Observes the finger, the block's pose, and whatever `read` returns."""

    def __init__(self, read=lambda env: 0.0):
        self.read = read
        self.build()
        self.action_space = spaces.Box(-1, 1, (1,))
        self.observation_space = spaces.Box(-np.inf, np.inf, (10,), np.float64)

    def build(self):
        self.model = mujoco.MjModel.from_xml_string(XML)
        self.data = mujoco.MjData(self.model)
        self.mass_when_built = float(self.model.body("block").mass[0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.steps, self.last_x, self.last_speed = 0, 0.0, 0.0
        self.prepare()
        mujoco.mj_forward(self.model, self.data)
        self.mass_at_reset = float(self.model.body("block").mass[0])
        return self.observe(), {}

    def prepare(self):
        self.data.qpos[2] = self.np_random.uniform(-0.01, 0.01)

    def step(self, action):
        self.last_x, self.last_speed = self.data.qpos[1], self.data.qvel[1]
        self.data.ctrl[:] = 4 + action
        self.advance()
        self.steps += 1
        return self.observe(), 0.0, self.done(), self.steps >= 8, {"speed": self.data.qvel[1]}

    def advance(self):
        mujoco.mj_step(self.model, self.data, 3)

    def done(self):
        return False

    def observe(self):
        return np.array([*self.data.qpos, self.data.qvel[0], self.read(self)])


def leak_check(env, body="block"):
    return CHECKS["no_privileged_leak"](Subject(env, None, body))


def assert_leaks(env, quantity, body="block"):
    status, detail = leak_check(env, body)
    assert status == "fail", detail
    assert f"its {quantity}" in detail
    return detail


def object_velocity(env):
    velocity = np.zeros(6)
    body = env.model.body("block").id
    mujoco.mj_objectVelocity(env.model, env.data, mujoco.mjtObj.mjOBJ_BODY, body, velocity, 0)
    return velocity[3]


def contact_forces(env):
    force, total = np.zeros(6), 0.0
    for index in range(env.data.ncon):
        mujoco.mj_contactForce(env.model, env.data, index, force)
        total += force.sum()
    return total


LEAKS = {
    "joint velocity": ("velocity", lambda env: env.data.qvel[1]),
    "faint": ("velocity", lambda env: 1e-6 * env.data.qvel[6]),
    "difference": ("velocity", lambda env: env.data.qvel[1] - env.data.qvel[2]),
    "derived": ("velocity", object_velocity),
    "sensor": ("velocity", lambda env: env.data.sensor("speed").data[0]),
    "late": ("velocity", lambda env: env.data.qvel[1] * (env.steps == 7)),
    "delayed": ("velocity", lambda env: env.last_speed),
    "threshold": ("velocity", lambda env: env.data.qvel[1] < -0.5),
    "mass": ("mass", lambda env: env.model.body("block").mass[0]),
    "clipped": ("mass", lambda env: min(env.model.body("block").mass[0], 0.4)),
    "inertia": ("mass", lambda env: env.data.body("block").cinert[9]),
    "weight": ("mass", lambda env: env.data.qfrc_bias[3]),
    "cached when built": ("mass", lambda env: env.mass_when_built),
    "cached at reset": ("mass", lambda env: env.mass_at_reset * (env.steps > 0)),
    "only at reset": ("mass", lambda env: env.mass_at_reset * (env.steps == 0)),
    "geom friction": ("friction", lambda env: env.model.geom("block").friction[0]),
    "zero joint friction": ("friction", lambda env: env.model.dof_frictionloss[1]),
    "contact friction": ("friction", lambda env: env.data.contact.friction.sum()),
    "solref": ("contact stiffness", lambda env: env.model.geom("block").solref[0]),
    "solimp": ("contact stiffness", lambda env: env.data.contact.solimp.sum()),
}


@pytest.mark.parametrize(("quantity", "read"), LEAKS.values(), ids=LEAKS)
def test_a_leak_is_found_and_placed(quantity, read):
    detail = assert_leaks(lambda: Push(read), quantity)
    assert f"its {quantity} moves observation[9]" in detail
    assert [other for other in QUANTITIES if f"its {other}" in detail] == [quantity]


HONEST = {
    "touch": lambda env: env.data.sensor("touch").data[0],
    "wrist force": lambda env: env.data.sensor("wrist").data[0],
    "joint torque": lambda env: env.data.qfrc_constraint[0],
    "tactile": contact_forces,
    "tracker": lambda env: env.data.sensor("tracker").data[0],
    "differenced tracker": lambda env: (env.data.qpos[1] - env.last_x) / 0.006,
    "seeded noise": lambda env: env.np_random.normal(),
    "the robot's own mass": lambda env: env.model.body("finger").mass[0],
}


@pytest.mark.parametrize("read", HONEST.values(), ids=HONEST)
def test_what_a_real_sensor_measures_is_no_leak(read):
    env = Push(read)
    env.reset(seed=0)
    assert env.step(np.zeros(1))[0][9] != 0
    assert leak_check(lambda: Push(read))[0] == "pass"


class SplitStep(Push):
    def advance(self):
        mujoco.mj_step1(self.model, self.data)
        mujoco.mj_step2(self.model, self.data)
        mujoco.mj_forward(self.model, self.data)


class ImportedByName(Push):
    def advance(self):
        mj_step(self.model, self.data)


class DragInPython(Push):
    def advance(self):
        self.data.qfrc_applied[1] = -self.model.body("block").mass[0] * self.data.qvel[1]
        super().advance()


class SettlesAtReset(Push):
    def prepare(self):
        mujoco.mj_step(self.model, self.data, 5)
        while abs(self.data.qvel[3]) > 1e-3:
            mujoco.mj_step(self.model, self.data, 5)


class RebuildsAtReset(Push):
    def prepare(self):
        self.build()


class EndsOnSpeed(Push):
    def done(self):
        return bool(self.data.qvel[1] > 0.5)


class RandomMass(Push):
    def prepare(self):
        super().prepare()
        self.drawn = self.mass_when_built * self.np_random.uniform(0.5, 2)
        self.model.body("block").mass = self.drawn
        mujoco.mj_setConst(self.model, self.data)


@pytest.mark.parametrize(
    "kind",
    [
        SplitStep,
        ImportedByName,
        DragInPython,
        SettlesAtReset,
        RebuildsAtReset,
        EndsOnSpeed,
        RandomMass,
    ],
)
def test_any_way_of_driving_mujoco_is_judged_rightly(kind):
    assert leak_check(lambda: kind(HONEST["wrist force"]))[0] == "pass"
    assert_leaks(lambda: kind(LEAKS["derived"][1]), "velocity")


@pytest.mark.parametrize("scale", [lambda mass: np.float32(3 * mass - 1), np.log])
def test_a_randomised_value_kept_outside_the_simulator(scale):
    detail = assert_leaks(lambda: RandomMass(lambda env: scale(env.drawn)), "mass")
    assert "observation[9] follows" in detail


def test_wrappers_can_add_a_leak_and_remove_one():
    def adds():
        env = Push()
        told = wrappers.TransformObservation(env, lambda seen: seen + env.data.qvel[1], None)
        return wrappers.DelayObservation(told, 3)

    def removes():
        env = Push(LEAKS["mass"][1])
        return wrappers.TransformObservation(env, lambda seen: {"pose": seen[:8]}, None)

    assert "after step 3" in assert_leaks(adds, "velocity")
    assert leak_check(removes)[0] == "pass"


def test_the_expert_takes_the_check_to_a_leak_that_needs_contact():
    def drawer():
        env = gymnasium.make("robotrial/Drawer-v0")
        data = env.unwrapped.data
        return wrappers.TransformObservation(
            env, lambda seen: seen + 1e-3 * data.contact.solref.sum(), None
        )

    assert_leaks(drawer, "contact stiffness", body="drawer")


def test_a_body_stands_for_all_that_it_is_fixed_to():
    assert_leaks(lambda: Push(LEAKS["mass"][1]), "mass", body="lid")


def test_an_instance_and_mujoco_are_left_as_they_were():
    env, loader = Push(LEAKS["mass"][1]), vars(mujoco.MjModel)["from_xml_string"]
    step = mujoco.mj_step
    first = audit(env, object="block")
    assert ["leak" in check.name for check in first.checks if check.status == "fail"] == [True]
    assert first.fingerprint == audit(env).fingerprint == audit(Push).fingerprint
    assert mujoco.mj_step is mj_step is step
    assert vars(mujoco.MjModel)["from_xml_string"] is loader


def test_a_pass_on_an_instance_says_what_it_could_not_see():
    assert "pass a factory" in leak_check(Push())[1]
    assert "pass a factory" not in leak_check(Push)[1]


class OutOfSight(Push):
    def advance(self, step=mujoco.mj_step):
        step(self.model, self.data)


class StepsBySpeed(Push):
    def advance(self):
        for _ in range(1 + (abs(self.data.qvel[2]) > 0.5)):
            super().advance()


@pytest.mark.parametrize(
    ("env", "body", "words"),
    [
        (Push, None, "--object BODY"),
        (Push, "post", "no joint"),
        (OutOfSight, "block", "could not be followed"),
        (StepsBySpeed, "block", "fixed number of substeps"),
        (lambda: Push(lambda env: np.random.default_rng().normal()), "block", "nothing perturbed"),
    ],
)
def test_what_cannot_be_tested_is_skipped(env, body, words):
    status, detail = leak_check(env, body)
    assert (status, words in detail) == ("skipped", True), detail
