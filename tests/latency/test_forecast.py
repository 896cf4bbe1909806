"""`adaptive` with a forecast: chunks that begin after their observation."""

import runpy
from itertools import cycle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robotrial
from robotrial import InputError
from robotrial.envs.contracts import PICK_PLACE_ID
from robotrial.envs.pick_place import observation as layout
from robotrial.latency import RTC, Adaptive, Lost, VirtualClock

PERIOD_S, HORIZON, HOLD = 0.1, 8, -1
TEMPLATE = Path(robotrial.__file__).parent / "templates/latency"


class Timely:
    """The observation is the step. An action names the step that it is for, and its request."""

    def __init__(self):
        self.forecasts = {}

    def __call__(self, step):
        return np.c_[step + np.arange(HORIZON), np.full(HORIZON, len(self.forecasts))].astype(float)

    def forecast(self, step, actions, steps):
        self.forecasts[step] = actions, steps
        return step + steps


def played(delays, steps=40, **arguments):
    policy, scheduler = Timely(), Adaptive(trigger=False, catch_up=True, **arguments)
    clock = VirtualClock(policy, scheduler, cycle(delays), PERIOD_S, lambda _: np.full(2, HOLD))
    return np.array([clock(step) for step in range(steps)]), clock.ticks, policy.forecasts


def test_a_forecast_keeps_the_robot_moving_under_a_delay_of_more_than_half_a_chunk():
    def holds(forecast):
        return (played([0.6], execute=1, forecast=forecast)[0][12:36, 0] == HOLD).mean()

    assert (holds(0), holds(0.5), holds(1)) == (4 / 6, 1 / 6, 0)


def test_the_lead_follows_the_bursts():
    *_, forecasts = played([0.2, 0.2, 0.6, 0.6], 17, execute=1, forecast=0.5, memory=1)
    assert {step: lead for step, (_, lead) in forecasts.items()} == {2: 1, 4: 1, 10: 3, 16: 3}


@given(
    delays=st.lists(st.sampled_from([0, 0.1, 0.3, 0.6, 1.2, Lost(0.5)]), min_size=1, max_size=6),
    execute=st.integers(1, HORIZON),
    forecast=st.sampled_from([0.3, 0.6, 1]),
    window=st.integers(0, 3),
    memory=st.integers(1, 3),
)
def test_actions_run_on_their_step_and_requests_come_as_without_a_forecast(delays, **arguments):
    actions, ticks, forecasts = played(delays, **arguments)
    assert all(meant in (step, HOLD) for step, meant in enumerate(actions[:, 0]))
    for step, (planned, lead) in forecasts.items():
        assert len(planned) <= lead
        assert planned[:, 0].tolist() == list(range(step, step + len(planned)))
    _, plain, _ = played(delays, **arguments | {"forecast": 0})
    assert [bool(tick.requested) for tick in ticks] == [bool(tick.requested) for tick in plain]


def test_a_chunk_that_comes_early_waits_while_the_robot_does_what_the_forecast_was_told():
    actions, _, forecasts = played([0.4, 0.1], 12, execute=4, forecast=1, placement=False)
    planned, lead = forecasts[4]
    assert lead == 4
    assert (actions[4:8] == planned).all()
    assert actions[8].tolist() == [8, 1]


def test_a_policy_that_cannot_forecast_is_refused_on_the_first_step():
    clock = VirtualClock(lambda _: np.zeros((4, 1)), Adaptive(forecast=0.5), cycle([0]), PERIOD_S)
    with pytest.raises(InputError, match=r"no method forecast\(observation"):
        clock(0)


@pytest.fixture(scope="module")
def bundled():
    return runpy.run_path(str(TEMPLATE / "policies.py"))["FlowBaseline"](TEMPLATE / "flow.npz")


def episode(policy, scheduler):
    env = gymnasium.make(PICK_PLACE_ID, belt_speed=0.2).unwrapped
    policy.reset(0)
    clock = VirtualClock(policy, scheduler, cycle([0]), env.dt, env.hold_action)
    seen = [env.reset(seed=0)[0]]
    while len(seen) < 50:
        seen.append(env.step(clock(seen[-1]))[0])
    return np.array(seen), np.array([tick.action for tick in clock.ticks])


def test_without_latency_it_is_rtc_step_for_step(bundled):
    _, ours = episode(bundled, Adaptive(6, trigger=False, forecast=0.6))
    assert (ours == episode(bundled, RTC(6))[1]).all()


def test_the_templates_forecast_is_far_closer_than_the_stale_observation(bundled):
    seen, actions = episode(bundled, RTC(6))
    expected = np.array([bundled.forecast(seen[t], actions[t : t + 5], 5) for t in range(45)])
    for part in (layout.TOOL, layout.CUBE, layout.HALF_OPENING):
        stale = abs(seen[:-5, part] - seen[5:, part]).mean()
        assert abs(expected[:, part] - seen[5:, part]).mean() < stale / 3
