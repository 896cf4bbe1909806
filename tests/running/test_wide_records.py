"""What a trace and a start state keep is bounded by size, whatever the shapes."""

import json

import numpy as np
import pytest

from robotrial import Study
from robotrial.errors import InputError, RobotrialError
from robotrial.evidence import scoring, starts
from robotrial.evidence.traces import WIDEST, LeftOutError
from robotrial.protocol.metrics import Metric
from robotrial.running.recording import Recorder, start_state
from toy_study import ENVIRONMENT, PROTOCOL, write

PICTURE = 64 * 64 * 3
STEPS = 4


def recorded(observe, inform=lambda step: {}):
    recorder = Recorder(observe(0), inform(0))
    for step in range(1, STEPS + 1):
        recorder.act(np.zeros(2))
        recorder.observe(observe(step), 0.0, False, False, inform(step))
    return recorder


def beside_state(rest):
    return lambda step: rest(step) | {"state": np.full(7, float(step))}


@pytest.mark.parametrize(
    "rest",
    [
        lambda _: {"flat": np.zeros(PICTURE, np.uint8)},
        lambda _: {"flat": np.zeros(PICTURE, np.float32)},
        lambda _: {"flat": [0.5] * PICTURE},
        lambda _: {f"patch{i}": np.zeros((30, 30)) for i in range(40)},
        lambda _: {"log": "x" * 50_000},
        lambda step: {"log": "x" * 20_000 * step},
        lambda step: {f"log{i}": "x" * 2000 * (i == step) for i in range(STEPS + 1)},
    ],
)
def test_wide_parts_are_left_out_and_the_state_beside_them_stays(rest):
    trace = recorded(beside_state(rest)).trace()
    assert trace.table.itemsize < 8 * WIDEST + 100
    assert trace["observation.state"][:, 0].tolist() == [1, 2, 3, 4]
    assert trace.leaves_out("observation.other")


@pytest.mark.parametrize(
    "rest",
    [
        lambda _: {"joints": {str(i): 0.5 for i in range(5000)}},
        lambda step: {f"cell{step}-{i}": 0.5 for i in range(1500)},
        lambda _: {f"note{i}": "x" * 200 for i in range(100)},
    ],
)
def test_wide_info_keeps_its_flag(rest):
    trace = recorded(lambda _: np.zeros(3), lambda step: rest(step) | {"is_success": True}).trace()
    assert trace.table.itemsize < 9 * WIDEST + 100
    assert trace["info.is_success"].all()
    assert trace.leaves_out("info.other")


@pytest.mark.parametrize(
    "observation",
    [
        np.zeros(348),
        np.zeros(WIDEST, np.float32),
        {f"sensor{i}": np.zeros(40) for i in range(30)} | {"task": "open the drawer " * 30},
        {"state": np.zeros(9), "pixels": np.zeros((64, 64, 3), np.uint8)},
    ],
)
def test_an_ordinary_observation_stays_whole_and_unmarked(observation):
    trace = recorded(lambda _: observation, lambda _: {"x": 1.0, "phase": "reach"}).trace()
    parts = {"": observation} if isinstance(observation, np.ndarray) else observation
    names = [f"observation.{key}".rstrip(".") for key in parts if key != "pixels"]
    usual = ("format", "reward", "terminated", "truncated", "action")
    assert trace.fields == (*usual, *names, "info.x", "info.phase")


def test_a_study_of_format_1_goes_on_recording_everything():
    observation, info = np.zeros(PICTURE), {f"k{i}": 0.5 for i in range(5000)}
    assert len(Recorder(observation, info, bounded=False).trace().at_reset) == 5001
    assert len(start_state(None, observation, info, (), bounded=False)) == 5001


def test_what_is_left_out_must_still_be_finite():
    recorder = recorded(lambda step: np.full(PICTURE, np.nan if step == 2 else 0.0))
    for check in (recorder.trace, recorder.require_finite):
        with pytest.raises(InputError, match="observation is not finite at step 2"):
            check()


def test_a_part_that_is_left_out_midway_must_have_been_finite_before():
    def observe(step):
        return {"scan": np.full(1500, np.nan if step == 1 else 0.0), "log": "x" * 300 * step}

    with pytest.raises(InputError, match=r"observation\.scan is not finite at step 1"):
        recorded(observe).trace()


@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_a_metric_of_what_is_left_out_is_neither_zero_nor_missing(reduce):
    trace = recorded(lambda _: np.ones(PICTURE)).trace()
    with pytest.raises(LeftOutError):
        scoring.measure(trace, {"m": Metric(channel="observation[0]", reduce=reduce)})


@pytest.mark.parametrize(
    "reading",
    [
        ('"info.x >= 1"', '"observation[0] >= 1"'),
        ("[[claims]]", '[diagnostics.d]\nchannel = "observation[0]"\nreduce = "max"\n[[claims]]'),
    ],
)
def test_freeze_refuses_to_read_what_is_left_out_and_names_the_mend(tmp_path, reading):
    wide = ENVIRONMENT.replace("np.array([self.x])", f"np.full({PICTURE}, self.x)")
    wide = wide.replace("99, (1,)", f"99, ({PICTURE},)")
    study = Study(write(tmp_path, line_py=wide, protocol_toml=PROTOCOL.replace(*reading)))
    with pytest.raises(RobotrialError, match=r"at most 2,048 values.*into info, in a wrapper"):
        study.freeze()


@pytest.mark.parametrize(("fields", "width"), [(60, 900), (20_000, 1)])
def test_a_wide_start_is_bounded_and_still_tells_starts_apart(fields, width):
    def start(last, ignores=()):
        info = {f"k{i}": np.full(width, 0.123456789) for i in range(fields)}
        return start_state(None, np.zeros(3), info | {"last": np.full(width, last)}, ignores)

    assert len(json.dumps(start(0.0))) < 150_000
    assert start(0.0)["observation"] == [0, 0, 0]
    assert not starts.differences(start(0.0), start(0.0), ())
    assert starts.differences(start(0.0), start(1.0), ())
    ignores = ["info.last"]
    assert not starts.differences(start(0.0, ignores), start(1.0, ignores), ignores)
