import numpy as np
import pytest

from robotrial.envs.contracts import CubeSample, cube_is_placed
from robotrial.errors import InputError

RESTING = CubeSample(0.0, 0.0, 0.0, target_distance=0.01, pads_touching=0, robot_touching=0)
OUTSIDE = RESTING._replace(target_distance=0.1)
HELD = RESTING._replace(pads_touching=2, robot_touching=2)
LIFTED = HELD._replace(cube_height=0.03, target_distance=0.1)
CARRIED = [OUTSIDE, LIFTED, HELD]


def judged(samples, version=1):
    trace = dict(zip((f"info.{k}" for k in CubeSample._fields), np.array(samples).T, strict=True))
    return cube_is_placed({**trace, "info.rubric_version": np.full(len(samples), version)}).tolist()


def test_success_begins_on_the_fifth_sample_at_rest_and_ends_at_a_touch():
    assert judged([*CARRIED, *[RESTING] * 6, HELD]) == [False] * 7 + [True, True, False]


def test_the_limits_themselves_count():
    assert judged([*CARRIED, *[CubeSample(0.002, 0.01, 0.2, 0.03, 0, 0)] * 5])[-1]


@pytest.mark.parametrize(
    "change",
    [
        {"target_distance": 0.0301},
        {"cube_height": 0.0021},
        {"cube_speed": 0.011},
        {"cube_spin": 0.21},
        {"robot_touching": 1},
        {"cube_speed": np.nan},
    ],
    ids=str,
)
def test_one_bad_sample_breaks_the_rest(change):
    rest = [RESTING] * 4
    assert not any(judged([*CARRIED, *rest, RESTING._replace(**change), *rest]))


@pytest.mark.parametrize(
    "before",
    [
        pytest.param([OUTSIDE, OUTSIDE._replace(robot_touching=1)], id="pushed"),
        pytest.param([LIFTED._replace(cube_height=0.0299), HELD], id="dragged"),
        pytest.param([LIFTED._replace(pads_touching=1), HELD], id="lifted on one pad"),
        pytest.param([LIFTED, OUTSIDE._replace(cube_height=0.04)], id="thrown"),
        pytest.param([*CARRIED, OUTSIDE], id="knocked out and back"),
    ],
)
def test_a_cube_that_came_another_way_is_no_success(before):
    assert not any(judged([*before, *[RESTING] * 10]))


def test_a_dropped_cube_may_be_picked_up_again():
    assert judged([LIFTED, OUTSIDE, HELD, *[RESTING] * 5])[-1]


def test_another_version_of_the_rubric_is_refused():
    with pytest.raises(InputError, match="rubric version 2"):
        judged(CARRIED, version=2)
