import math
from itertools import cycle, islice, repeat
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import InputError
from robotrial.latency import (
    RTC,
    SCHEDULERS,
    Adaptive,
    Async,
    Ensemble,
    Guidance,
    Sync,
    VirtualClock,
    replayed,
    sample,
    soft_mask,
    uniform,
)
from robotrial.latency.guidance import guided_velocity
from robotrial.protocol import schema

PERIOD_S = 0.1
HOLD = -1


class Stamped:
    """The observation is the step. Action i of the chunk for step t is 100 t + i."""

    def __call__(self, step):
        return 100.0 * step + np.arange(6.0)[:, None]


class Guidable(Stamped):
    """One Euler step of a constant field, so that at beta = 1 guidance is a blend by the mask."""

    def flow(self, step):
        return SimpleNamespace(
            noise=np.zeros((6, 1)),
            steps=1,
            velocity=lambda x, tau: (self(step), np.zeros_like),
            encode=lambda actions: actions,
            decode=lambda x: x,
        )


def clocked(scheduler, policy, delays, steps=10, hold=lambda last: np.array([HOLD])):
    clock = VirtualClock(policy, scheduler, cycle(delays), PERIOD_S, hold)
    return [float(clock(step)[0]) for step in range(steps)], clock.ticks


HALF = 0.5 * math.expm1(0.5) / math.expm1(1)  # the mask halfway down


@pytest.mark.parametrize(
    ("scheduler", "policy", "expected"),
    [
        (Sync(3), Stamped(), [HOLD, HOLD, 0, 1, 2, HOLD, HOLD, 500, 501, 502, HOLD, HOLD]),
        # The first chunk runs whole. Later ones lose the two actions whose steps have passed.
        (Async(3), Stamped(), [HOLD, HOLD, 0, 1, 2, 3, 4, 502, 503, 504, 802, 803]),
        (
            Async(3, catch_up=True),
            Stamped(),
            [HOLD, HOLD, 2, 3, 4, 302, 303, 304, 602, 603, 604, 902],
        ),
        (Async(6), Stamped(), [HOLD, HOLD, 0, 1, 2, 3, 4, 5, HOLD, HOLD, 802, 803]),
        # Where two chunks overlap, the older has weight 2/3: (2 x 5 + 502) / 3 = 512 / 3.
        (
            Ensemble(3, math.log(2)),
            Stamped(),
            [HOLD, HOLD, 0, 1, 2, 3, 4, 512 / 3, 503, 504, (2 * 505 + 802) / 3, 803],
        ),
        # Of three overlapping steps two pass during inference, and the third is pulled by HALF.
        (
            RTC(3, beta=1),
            Guidable(),
            [HOLD, HOLD, 0, 1, 2, 3, 4, 502 - 497 * HALF, 503, 504, 802 - 297 * HALF, 803],
        ),
        # A bound of 4 steps less a predicted delay of 2 gives a request every 2 steps.
        (
            Adaptive(staleness=4),
            Stamped(),
            [HOLD, HOLD, 0, 1, 202, 203, 402, 403, 602, 603, 802, 803],
        ),
    ],
    ids=[
        "sync",
        "async",
        "async that catches up",
        "async that runs dry",
        "ensemble",
        "rtc",
        "adaptive",
    ],
)
def test_under_a_delay_of_two_steps_each_executes_the_actions_worked_out_by_hand(
    scheduler, policy, expected
):
    assert clocked(scheduler, policy, [0.2], 12)[0] == pytest.approx(expected)


def test_adaptive_switches_where_the_chunks_are_closest():
    chunks = {0: [0, 1, 2, 3, 4, 5], 2: [9, 9, 9, 4.25, 5.5, 6]}

    def play(**settings):
        scheduler = Adaptive(2, trigger=False, **settings)
        return clocked(scheduler, lambda t: np.c_[chunks.get(t, [7.0] * 6)], [0, 0.1, 0.1], 6)[0]

    # The second chunk arrives at step 3, where the gaps are 6, 5 and 0.75.
    assert play(window=2)[3:] == [3, 4, 4.25]
    assert play(window=1)[3:5] == [3, 9]
    assert play(urgency=3)[3] == 9  # Weighed by waiting, the gaps are 6, 15 and 6.75.
    assert play(placement=False)[3:5] == [9, 9]


def test_adaptive_requests_earlier_as_latency_grows():
    def intervals(delay_s, execute=None):
        _, ticks = clocked(Adaptive(execute, staleness=6), Stamped(), [delay_s], steps=30)
        return set(np.diff([step for step, tick in enumerate(ticks) if tick.requested]))

    assert [intervals(delay_s) for delay_s in (0, 0.1, 0.2, 0.3)] == [{6}, {5}, {4}, {3}]
    assert intervals(0, execute=4) == {4}


delays = st.lists(st.floats(0, 0.7), min_size=1, max_size=8)


@given(delays)
def test_adaptive_with_both_parts_off_is_rtc_or_async(delays_s):
    for policy, twin in ((Guidable(), RTC(2)), (Stamped(), Async(2))):
        plain = Adaptive(2, trigger=False, placement=False, quantile=1)
        assert clocked(plain, policy, delays_s, 40)[0] == clocked(twin, policy, delays_s, 40)[0]


class Ramp(Guidable):
    """Every chunk agrees with every other: the action for step t is t."""

    def __call__(self, step):
        return step + np.arange(6.0)[:, None]


@pytest.mark.parametrize("kind", SCHEDULERS.values())
def test_at_zero_latency_none_misses_or_shifts_a_step_and_all_infer_as_often(kind):
    actions, ticks = clocked(kind(), Ramp(), [0], steps=30)
    assert actions == pytest.approx(range(30))
    assert [step for step, tick in enumerate(ticks) if tick.requested] == list(range(0, 30, 3))


@pytest.mark.parametrize("kind", [Async, Ensemble, RTC, Adaptive])
@given(delays)
def test_under_any_delays_an_action_runs_on_the_step_that_it_was_meant_for(kind, delays_s):
    actions, _ = clocked(kind(), Ramp(), [0, *delays_s], steps=30)
    assert all(a == HOLD or a == pytest.approx(step) for step, a in enumerate(actions))


@pytest.mark.parametrize("kind", SCHEDULERS.values())
def test_a_scheduler_cannot_see_a_latency_before_it_has_passed(kind):
    short, ticks = clocked(kind(), Guidable(), [0.1, 0.1, 0.3], steps=20)
    long, _ = clocked(kind(), Guidable(), [0.1, 0.1, 0.5], steps=20)
    third = [step for step, tick in enumerate(ticks) if tick.requested][2]
    assert short[: third + 3] == long[: third + 3]
    assert short != long
    assert ticks[third].predicted_s in (None, 0.1)


@pytest.mark.parametrize("kind", SCHEDULERS.values())
def test_no_action_of_the_first_chunk_is_dropped_as_the_robot_has_not_moved(kind):
    assert clocked(kind(), Guidable(), [0.3])[0][:5] == [HOLD, HOLD, HOLD, 0, 1]


def test_a_chunk_is_usable_on_the_first_step_at_or_after_its_arrival():
    for delay_s, steps in [(0, 0), (0.001, 1), (0.1, 1), (0.1 + 0.2, 3), (0.301, 4)]:
        assert clocked(Async(), Stamped(), [delay_s], steps=5)[0][: steps + 1].count(HOLD) == steps


def test_without_a_hold_the_episode_starts_with_the_first_chunk_and_repeats_the_last_action():
    assert clocked(Sync(2), Stamped(), [0.2], 6, hold=None)[0] == [0, 1, 1, 1, 200, 201]


def test_rtc_refuses_a_policy_that_it_cannot_guide():
    with pytest.raises(InputError, match="has no flow"):
        VirtualClock(Stamped(), RTC(), repeat(0), PERIOD_S)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Async(0),
        lambda: Async(2.5),
        lambda: RTC(beta=-1),
        lambda: Adaptive(trigger="no"),
        lambda: Adaptive(quantile=90),
        lambda: clocked(Sync(7), Stamped(), [0]),
        lambda: uniform(50, 80),
    ],
)
def test_settings_that_make_no_sense_are_refused(make):
    with pytest.raises(InputError):
        make()


def test_the_protocol_knows_every_scheduler():
    assert tuple(SCHEDULERS) == schema.SCHEDULERS


def test_the_mask_is_the_published_one():
    horizon, d, s = 16, 4, 5
    c = (horizon - s - np.arange(d, horizon - s)) / (horizon - s - d + 1)
    expected = [*[1] * d, *(c * (np.exp(c) - 1) / (np.e - 1)), *[0] * s]
    assert soft_mask(horizon, d, horizon - s) == pytest.approx(expected)


class Tangled:
    """A nonlinear field in which every output depends on every input."""

    steps = 5

    def __init__(self, seed=0):
        rng = np.random.default_rng(seed)
        self.inner, self.outer = rng.normal(size=(2, 12, 12)) / 4
        self.noise = rng.normal(size=(6, 2))
        self.encode = self.decode = lambda x: x

    def velocity(self, x, tau):
        hidden = np.tanh(self.inner @ x.ravel() + tau)

        def pullback(c):
            return ((c.ravel() @ self.outer * (1 - hidden**2)) @ self.inner).reshape(x.shape)

        return (self.outer @ hidden).reshape(x.shape), pullback


@pytest.mark.parametrize(
    ("tau", "strength"), [(0, 5), (0.1, 5), (0.2, 4.25), (0.5, 2), (0.8, 4.25)]
)
def test_the_guidance_is_the_gradient_of_the_masked_error_by_finite_differences(tau, strength):
    flow, target = Tangled(), Tangled(1).noise
    guidance, x = Guidance(target, soft_mask(6, 2, 4), beta=5), flow.noise

    def loss(x):
        predicted = x + (1 - tau) * flow.velocity(x, tau)[0]
        return (guidance.weights[:, None] * (target - predicted) ** 2).sum() / 2

    nudges = 1e-6 * np.eye(12).reshape(12, 6, 2)
    gradient = np.reshape([(loss(x + h) - loss(x - h)) / 2e-6 for h in nudges], (6, 2))
    correction = guided_velocity(flow, x, tau, target, guidance) - flow.velocity(x, tau)[0]
    assert correction == pytest.approx(-strength * gradient, abs=1e-7)
    assert np.abs(correction[4:]).max() > 0.01  # An identity Jacobian would leave these at zero.


def test_guidance_of_no_weight_changes_nothing():
    idle = Guidance(np.ones((6, 2)), np.zeros(6), beta=5)
    assert (sample(Tangled(), idle) == sample(Tangled())).all()


def test_uniform_delays_fill_their_range_and_follow_their_seed():
    drawn = list(islice(uniform(250, 80, seed=3), 2000))
    assert (min(drawn), np.mean(drawn), max(drawn)) == pytest.approx((0.17, 0.25, 0.33), abs=0.003)
    assert drawn[:5] == list(islice(uniform(250, 80, seed=3), 5))
    assert drawn[0] != next(uniform(250, 80, seed=4))


def test_replayed_delays_keep_their_order():
    firsts = {tuple(islice(replayed([10, 20, 30], seed), 4)) for seed in range(20)}
    assert firsts == {(0.01, 0.02, 0.03, 0.01), (0.02, 0.03, 0.01, 0.02), (0.03, 0.01, 0.02, 0.03)}
