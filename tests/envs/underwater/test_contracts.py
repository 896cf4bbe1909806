"""Each contract on made-up traces: one that meets it, and near misses."""

import numpy as np
import pytest

from robotrial.envs.contracts import CONTRACTS
from robotrial.errors import InputError

CALM = {
    "base_distance_m": 1.0,
    "base_height_m": 0.8,
    "tilt_rad": 0.0,
    "attitude_error_deg": 14.3,
    "angular_speed_rad_s": 0.349,
    "tool_distance_m": 0.06,
    "tool_alignment": 0.701,
    "tool_speed_m_s": 0.035,
    "finger_a_n": 0.0,
    "finger_b_n": 0.0,
    "finger_dot": 0.0,
    "object_spin_rad_s": 0.0,
}
GRASP = {"finger_a_n": 0.11, "finger_b_n": 0.11, "finger_dot": -0.26}
UNSTABLE = [{"attitude_error_deg": 14.33}, {"angular_speed_rad_s": 0.35}]
NO_GRASP = [{"finger_a_n": 0.1}, {"finger_b_n": 0.1}, {"finger_dot": -0.25}]
LOST = [
    {"base_distance_m": 2.51},
    {"base_height_m": 0.249},
    {"base_height_m": 2.01},
    {"tilt_rad": 0.76},
]


def done(task, rows):
    """On which rows the contract holds."""
    rows = [CALM | row for row in rows]
    trace = {f"info.{key}": np.array([row[key] for row in rows]) for key in rows[0]}
    return np.flatnonzero(CONTRACTS[f"robotrial/{task}-v0"](trace)).tolist()


def changed(rows, change):
    return [row | change for row in rows]


PRESSED = {"progress_m": 0.0055, "tool_distance_m": 0.13}
HELD = {
    "PressButton": (PRESSED, 30),
    "PushSlider": ({"progress_m": 0.27}, 4),
    "PullLever": ({"progress_deg": 40.0}, 4),
}


@pytest.mark.parametrize("task", HELD)
def test_a_dwell_counts_consecutive_samples(task):
    good, dwell = HELD[task]
    assert done(task, [good] * dwell) == [dwell - 1]
    short = [good] * (dwell - 1)
    assert done(task, [*short, good | {"tool_alignment": 0}, *short]) == []


@pytest.mark.parametrize("task", HELD)
@pytest.mark.parametrize("miss", [*UNSTABLE, {"tool_alignment": 0.70}, {"tool_distance_m": 0.131}])
def test_a_wall_fixture_needs_a_stable_base_and_the_tool_at_it(task, miss):
    assert done(task, [HELD[task][0] | miss] * 40) == []


@pytest.mark.parametrize(
    ("task", "miss"),
    [
        ("PressButton", {"progress_m": 0.0039}),
        ("PressButton", {"progress_m": 0.0071}),
        ("PressButton", {"tool_speed_m_s": 0.036}),
        ("PushSlider", {"progress_m": 0.269}),
        ("PushSlider", {"tool_distance_m": 0.061}),  # Flicked along the rail.
        ("PullLever", {"progress_deg": 39.9}),
        ("PullLever", {"progress_deg": -45.0}),
        ("PullLever", {"tool_distance_m": 0.061}),
    ],
)
def test_near_misses_of_wall_fixtures(task, miss):
    assert done(task, [HELD[task][0] | miss] * 40) == []


def test_the_valve_counts_a_signed_angle():
    assert done("RotateValve", [{"progress_deg": deg} for deg in (0, -180, 169.9, 170)]) == [3]


@pytest.mark.parametrize("lost", LOST)
def test_nothing_succeeds_once_the_vehicle_is_lost(lost):
    turned = {"progress_deg": 175}
    assert done("RotateValve", [turned, turned | lost, turned]) == [0]


def lid(start, end, grasp=GRASP):
    return [{"progress_deg": deg} | grasp for deg in np.linspace(start, end, 20)]


def held(deg=90, samples=30):
    return [{"progress_deg": deg} | GRASP] * samples


def test_the_hatch_is_lifted_in_a_grasp_and_held():
    moving = changed(lid(0, 90), {"object_spin_rad_s": 0.2})
    assert done("OpenHatch", moving + held()) == [49]
    assert done("OpenHatch", lid(0, 105.01) + held(105.01)) != [], "Against its soft stop."
    assert done("OpenHatch", lid(0, 4.9, {}) + lid(4.9, 80) + held(80)) != []


@pytest.mark.parametrize(
    "rows",
    [
        changed(lid(0, 90), {"object_spin_rad_s": 0.2}) + held(samples=29),
        lid(0, 90, {}) + held(),
        lid(0, 5.1, {}) + lid(5.1, 90) + held(),
        lid(0, 79.9) + held(79.9),
        lid(0, 105.6)[::19] + held(105.6),
        lid(10, 84) + held(84),
        lid(0, 40) + lid(40, 0, {}) + lid(0, 40, {}) + lid(40, 90) + held(),
        lid(0, 42) + lid(42, 42, {}) + lid(48, 90) + held(),
    ],
    ids=[
        "too short a dwell",
        "pushed open, then grasped",
        "pushed a little too far before the grasp",
        "not far enough",
        "too far",
        "found ajar",
        "dropped and pushed back",
        "a step with one end ungrasped",
    ],
)
def test_near_misses_on_the_way_to_an_open_hatch(rows):
    assert done("OpenHatch", rows) == []


@pytest.mark.parametrize(
    "miss", [*UNSTABLE, *NO_GRASP, {"object_spin_rad_s": 0.051}, {"tool_speed_m_s": 0.041}]
)
def test_near_misses_in_holding_the_hatch(miss):
    assert done("OpenHatch", lid(0, 90) + changed(held(samples=40), miss)) == []


LEFT = {
    "object_x_m": 0.62,
    "object_y_m": 0.45 - 0.24,
    "clearance_m": 0.0,
    "object_speed_m_s": 0.0,
    "seabed_contacts": 1,
    "robot_contacts": 0,
    "tool_distance_m": 0.08,
}


def carry(*ys, clearance=0.04, grasp=GRASP):
    aloft = LEFT | grasp | {"clearance_m": clearance, "seabed_contacts": 0, "robot_contacts": 2}
    return [aloft | {"object_y_m": y} for y in ys]


def test_the_shell_is_carried_and_left_in_the_hoop():
    assert done("CollectShell", carry(0, 0.05, 0.101) + [LEFT] * 30) == [32]


@pytest.mark.parametrize(
    "before",
    [
        carry(-0.3, 0, 0.2, clearance=0.0),
        carry(-0.3, 0, 0.2, clearance=0.039),
        carry(-0.3, 0, 0.2, grasp={}),
        carry(0, 0.099),
        carry(*[0, 0.05] * 10),
        carry(-0.3) + carry(-0.1, clearance=0) + carry(0.2),
    ],
    ids=["dragged", "too low", "scooped", "too short", "shaken", "lifted at both ends of a drag"],
)
def test_a_shell_that_was_not_carried_does_not_count(before):
    assert done("CollectShell", before + [LEFT] * 40) == []


@pytest.mark.parametrize(
    "miss",
    [
        {"object_y_m": 0.45 - 0.25},  # Its centre is inside, and its rim is not.
        {"seabed_contacts": 0},
        {"robot_contacts": 1},
        {"tool_distance_m": 0.079},
        {"object_speed_m_s": 0.011},
        {"object_spin_rad_s": 0.21},
    ],
)
def test_near_misses_in_leaving_the_shell(miss):
    assert done("CollectShell", carry(-0.3, 0.2) + [LEFT | miss] * 40) == []


def test_a_trace_without_a_quantity_is_refused():
    with pytest.raises(InputError, match=r'no column "info\.progress_deg"'):
        done("RotateValve", [{}])
