"""The golden cases of a bundled environment."""

import zlib
from functools import partial

import gymnasium
import numpy as np
import pytest

from golden import contracts
from golden.values import Quantity
from robotrial import InputError
from robotrial.envs.drawer import observation as drawer
from robotrial.envs.drawer.control import CONTROLLERS
from robotrial.envs.pick_place import observation as pick_place
from robotrial.envs.pick_place.control import ACTION_MODES
from robotrial.envs.underwater import interfaces
from robotrial.envs.underwater.steering import View

FREE_MOTION, CONTACT, COLOUR = 2e-5, 2e-3, 0.03  # Tolerances. The last is of the full range.
MODES = {"Drawer": CONTROLLERS, "PickPlace": ACTION_MODES}
ARGUMENTS = {
    "PickPlace": [{"belt_speed": 0.2}],
    "PressButton": [
        {"integral_gain": 3.0},
        {"current": [0.3, -0.2, 0.1]},
        {"tugs_n": 40.0},
        {"coefficients": "published_damping"},
        {"coefficients": "published_added_mass"},
        {"coefficients": "published_both"},
    ],
}
# Not the inertias and frames, which MuJoCo's compiler derives, and which show in the motion.
MODEL_ARRAYS = """
    body_mass body_pos body_gravcomp jnt_axis jnt_range jnt_stiffness jnt_solref jnt_solimp
    dof_damping dof_armature dof_frictionloss geom_type geom_size geom_pos geom_friction geom_condim
    geom_solref geom_solimp geom_margin geom_priority geom_contype geom_conaffinity site_pos
    actuator_ctrlrange actuator_forcerange eq_solref eq_solimp key_qpos cam_pos cam_fovy geom_rgba
    mat_rgba
""".split()  # noqa: SIM905


def cases(name):
    task = gymnasium.spec(name).name
    if gymnasium.spec(name).version:  # Its contract, interfaces and arguments are those of -v0.
        plays = {"model": model, "declarations": declarations, "camera": camera, "draws": draws}
        plays |= {"motion": partial(motion, steps=60, size=0.1), "expert": solution}
        return {f"{task}: {case}": partial(play, name) for case, play in plays.items()}
    found = {
        "model": partial(model, name),
        "declarations": partial(declarations, name),
        "camera": partial(camera, name),
        "contract": lambda: contracts.limits(name, contracts.SUCCESSES[task]),
    }
    if task == "OpenHatch":
        found["contract, half open"] = partial(contracts.limits, name, contracts.HALF_OPEN_LID)
    for mode in MODES.get(task, interfaces.ACTION_MODES):
        found[f"motion, {mode}"] = partial(motion, name, 12, action_mode=mode)
        found[f"expert, {mode}"] = partial(solution, name, action_mode=mode)
        if task in MODES:
            found[f"decisions, {mode}"] = partial(decisions, name, action_mode=mode)
    if task in MODES:
        found["workspace"] = partial(workspace, name)
        found["outrun"] = partial(outrun, name)
    else:
        found["plan"] = partial(plan, name)
    for arguments in ARGUMENTS.get(task, ()):
        [(key, value)] = arguments.items()
        found[f"motion, {key} {value}"] = partial(motion, name, 60, 0.1, **arguments)
    return {f"{task}: {case}": play for case, play in found.items()}


def model(name):
    """Two numbers for each array, which any change of a thousandth in one entry moves."""
    with gymnasium.make(name) as env:
        compiled, options = env.unwrapped.model, env.unwrapped.model.opt
        arrays = {key: getattr(compiled, key) for key in MODEL_ARRAYS}
        arrays["gains"] = [compiled.actuator_gainprm[:, :3], compiled.actuator_biasprm[:, :3]]
        if plant := getattr(env.unwrapped, "plant", None):
            arrays["water"] = plant.coefficients
        arrays["solver"] = [options.integrator, options.cone, options.impratio, *options.gravity]
        found = {
            "timing": Quantity([options.timestep, env.unwrapped.dt, env.spec.max_episode_steps])
        }
    for key, array in arrays.items():
        sizes = np.arcsinh(np.ravel(array).astype(float) / 1e-4)
        weights = np.random.default_rng(0).uniform(0.5, 1, len(sizes))
        phase = sizes @ weights
        found[key] = Quantity([np.cos(phase), np.sin(phase)], 1e-4)
    return found


def declarations(name):
    """A checksum of each text by which the runner and the diagnostics read the environment."""
    with gymnasium.make(name) as env:
        keys = "action_mode", "terminate_on_success", "object_body", "tool_channels", "grasp_rule"
        texts = {key: getattr(env.unwrapped, key, None) for key in keys}
        texts["info"] = sorted(env.reset(seed=0)[1])
    return {key: Quantity(zlib.crc32(repr(text).encode()) % 10**6) for key, text in texts.items()}


def draws(name):
    """All that a reset draws."""
    with gymnasium.make(name) as env:
        start = env.reset(seed=1)[1]["start"]
    return {key: Quantity(value, FREE_MOTION) for key, value in start.items()}


def motion(name, steps, size=1.2, **arguments):
    """Seeded actions, some out of range, too few or too small to touch anything."""
    random = np.random.default_rng(0)
    with gymnasium.make(name, **arguments) as env:
        observation, info = env.reset(seed=1)
        start, origin = _state(observation), env.unwrapped.hold_action(None)
        gentle = 0.2 if arguments.get("action_mode") == "torque" else 1
        for step in range(steps):
            action = origin + gentle * size * random.uniform(-1, 1, len(origin))
            action[2] = max(action[2], origin[2] - 0.05) if step else 1.5
            observation, *outcome, info = env.step(action.astype(np.float32))
        return {
            "start": Quantity(start, FREE_MOTION),
            "end": Quantity(_state(observation), FREE_MOTION),
            "hold": Quantity([origin, env.unwrapped.hold_action(action)], FREE_MOTION),
            "outcome": Quantity(outcome),
            "info": Quantity([info[key] for key in sorted(info)], 10 * FREE_MOTION),
        }


def workspace(name):
    """At full speed from corner to corner."""
    corners = [(-1, -1, 1), (-1, 1, -1), (-1, 1, 1), (1, 1, 1)]
    path = []
    with gymnasium.make(name, action_mode="ee_delta", max_episode_steps=200) as env:
        env.reset(seed=1)
        for move in np.repeat(corners, 40, axis=0):
            env.step(np.array([*move, 1], np.float32))
            path.append(env.unwrapped.data.site("tool").xpos.copy())
    return {"path": Quantity(path[9::10], CONTACT)}


def outrun(name):
    """With one physics step an action, the setpoint leaves the arm behind as if that were blocked,
    and the jaws are seen on their way."""
    with gymnasium.make(name, action_mode="ee_delta", max_episode_steps=200) as env:
        env.reset(seed=1)
        env.unwrapped.substeps = 1
        ways = np.repeat(np.array([-1, 1], np.float32), 50)
        steps = [env.step(np.array([0, way, 0, way])) for way in ways]
    attempts = [info.get("grasp_attempt", False) for *_, info in steps]
    return {
        "turn": Quantity(steps[49][0], 10 * FREE_MOTION),
        "attempt": Quantity(np.flatnonzero(np.diff(attempts))),
    }


def solution(name, **arguments):
    """The expert's whole episode, by positions: forces and speeds in contact are not portable."""
    with gymnasium.make(name, **arguments) as env:
        (observation, info), expert = env.reset(seed=2), env.unwrapped.make_expert()
        path, terminated, truncated = [], False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, info = env.step(expert(observation))
            data = env.unwrapped.data
            path.append([*data.site("tool").xpos, *data.body(env.unwrapped.object_body).xpos])
    every = 20 if len(path) > 100 else 5
    return {
        "outcome": Quantity([reward, terminated, info["is_success"]]),
        "steps": Quantity(len(path), 0.03),
        "path": Quantity(path[: 6 * every : every], CONTACT),
        "end": Quantity(path[-1], 5 * CONTACT),
    }


def decisions(name, **arguments):
    """The expert's answers to made-up observations around a grasp, summed in ten blocks."""
    random = np.random.default_rng(0)
    with gymnasium.make(name, **arguments) as env:
        start, expert = env.reset(seed=1)[0], env.unwrapped.make_expert()
    near = _near_the_handle if len(start) == len(drawer.SOURCES) else _near_the_cube
    actions = [expert(near(start.copy(), random)) for _ in range(1000)]
    return {"actions": Quantity(np.reshape(actions, (10, 100, -1)).sum(1), 1e-4)}


def plan(name):
    """An underwater expert's goals for made-up views, which lead through all of its phases."""
    random, view, goals = np.random.default_rng(0), View(), []
    with gymnasium.make(name) as env:
        planned = env.unwrapped.task.plan(view)
    for step in range(300):
        view.handle = random.uniform([0.5, 0.2, 0], [0.8, 0.6, 0.15])
        view.tool = view.handle + random.uniform(-1, 1, 3) * random.choice([0.01, 0.04])
        if step % 50 == 49:  # At the handle, or beside the lever's stem.
            view.tool = view.handle + [(0, 0, 0), (0.006, -0.03, 0)][step // 50 % 2]
        view.pitch, view.roll, view.jaw = random.uniform([0, 0, -1], [1.6, 1.6, 1])
        most = {"progress_m": 0.3, "progress_deg": 180, "clearance_m": 0.3}
        most |= {"finger_a_n": 7, "finger_b_n": 7}
        view.info = {key: random.uniform(0, limit) for key, limit in most.items()}
        goal = next(planned)
        goals.append([*goal.position, goal.jaw, goal.pitch, goal.roll])
    return {"goals": Quantity(np.reshape(goals, (5, 60, -1)).sum(1))}


def _near_the_handle(seen, random):
    seen[drawer.JOINT_VELOCITIES] = random.uniform(-0.2, 0.2, drawer.JOINTS)
    seen[drawer.HANDLE] = seen[drawer.TOOL] + _offset(random)
    seen[[drawer.HALF_OPENING, drawer.OPENING]] = random.uniform(0, [0.02, 0.12])
    return seen


def _near_the_cube(seen, random):
    seen[pick_place.TOOL][2] = random.uniform(0.015, random.choice([0.04, 0.1]))
    seen[pick_place.SETPOINT] = seen[pick_place.TOOL] + _offset(random)
    seen[pick_place.CUBE] = seen[pick_place.TOOL] + _offset(random)
    seen[pick_place.CUBE_VELOCITY] = random.uniform(-0.2, 0.2, 3)
    seen[pick_place.TARGET] = seen[pick_place.CUBE][:2] + 3 * _offset(random)[:2]
    seen[pick_place.HALF_OPENING] = random.uniform(0.01, 0.03)
    seen[pick_place.GRIPPER_COMMAND] = random.choice([-1, 1])
    return seen


def _offset(random):
    return random.uniform(-1, 1, 3) * random.choice([0.006, 0.012, 0.03])


def camera(name):
    """The wrist camera if there is one, or else the rendered scene, as 4 x 4 mean colours."""
    with gymnasium.make(name, render_mode="rgb_array") as env:
        observation = env.reset(seed=1)[0]
        try:
            image = observation["image"] if isinstance(observation, dict) else env.render()
        except InputError as error:
            if "Rendering needs OpenGL" not in str(error):
                raise
            pytest.skip("no renderer")
    blocks = image.reshape(4, len(image) // 4, 4, -1, 3).mean((1, 3)) / 255
    return {"shape": Quantity(image.shape), "colours": Quantity(blocks, COLOUR)}


def _state(observation):
    return observation["state"] if isinstance(observation, dict) else observation
