"""What every bundled environment declares for studies with latency."""

import gymnasium
import numpy as np
import pytest

from robotrial.envs.contracts import DRAWER_ID, PICK_PLACE_ID
from robotrial.evidence import scoring
from robotrial.evidence.traces import Trace
from robotrial.protocol.steps import StepRule

TASKS = [(DRAWER_ID, mode) for mode in ("ee_delta", "joint_delta", "torque")]
TASKS += [(PICK_PLACE_ID, mode) for mode in ("ee_target", "ee_delta")]


@pytest.fixture(params=TASKS, ids=" ".join)
def env(request):
    return gymnasium.make(request.param[0], action_mode=request.param[1]).unwrapped


def tool_after(env, last, steps):
    for _ in range(steps):
        last = env.hold_action(last)
        assert env.action_space.contains(last)
        env.step(last)
    return env.data.site("tool").xpos.copy()


def test_holding_before_the_first_action_moves_nothing(env):
    env.reset(seed=0)
    start, jaws = env.data.site("tool").xpos.copy(), env.data.joint("finger_a").qpos.item()
    assert tool_after(env, None, 20) == pytest.approx(start, abs=0.0005)
    assert env.data.joint("finger_a").qpos.item() == pytest.approx(jaws, abs=0.0005)


def test_holding_stops_a_moving_arm_and_keeps_the_gripper_shut(env):
    expert, (seen, _) = env.make_expert(), env.reset(seed=0)
    for _ in range(3):
        last = np.append(expert(seen)[:-1], np.float32(-1))
        seen = env.step(last)[0]
    moving, stopped = env.data.site("tool").xpos.copy(), tool_after(env, last, 6)
    assert 0.001 < np.linalg.norm(stopped - moving) < 0.025
    assert tool_after(env, last, 20) == pytest.approx(stopped, abs=0.001)
    assert env.data.joint("finger_a").qpos < env.model.joint("finger_a").range[0] + 0.001


def test_the_rules_give_the_tool_and_one_grasp_of_the_expert(env):
    expert, (seen, info), rows, path = env.make_expert(), env.reset(seed=0), [], []
    for _ in range(100):
        rows.append({"observation": seen, "reward": 0} | {f"info.{key}": info[key] for key in info})
        path.append(env.data.site("tool").xpos.copy())
        seen, _, done, _, info = env.step(expert(seen))
        if done:
            break
    trace = Trace.from_columns({key: np.array([row[key] for row in rows]) for key in rows[0]})
    tool = [scoring.series(trace, StepRule.parse(name)) for name in env.tool_channels]
    assert np.column_stack(tool) == pytest.approx(np.array(path), abs=1e-6)
    grasping = scoring.series(trace, StepRule.parse(env.grasp_rule), truth=True)
    assert (grasping[0], (np.diff(grasping) > 0).sum()) == (0, 1)
