"""The delay models have the statistics that their arguments name."""

from itertools import chain, groupby, islice, repeat

import numpy as np
import pytest

from robotrial.latency import (
    SCHEDULERS,
    Async,
    Lost,
    VirtualClock,
    bursty,
    heavy_tailed,
    lossy,
    uniform,
)

PERIOD_S, HOLD = 0.1, -1


def first(delays, count=40_000):
    return np.array(list(islice(delays, count)))


def test_bursts_have_their_size_share_and_length():
    delays = first(bursty(repeat(0.1), 300, 0.25, 5))
    assert set(delays.round(9)) == {0.1, 0.4}
    assert (delays > 0.2).mean() == pytest.approx(0.25, abs=0.015)
    lengths = [len(list(run)) for slow, run in groupby(delays > 0.2) if slow]
    assert np.mean(lengths) == pytest.approx(5, rel=0.06)


def test_an_episode_begins_in_a_burst_as_often_as_any_request_is_in_one():
    starts = [next(bursty(repeat(0.0), 1000, 0.25, 5, seed)) for seed in range(2000)]
    assert np.mean(starts) == pytest.approx(0.25, abs=0.03)


def test_the_tail_has_its_mean_and_falls_as_a_power():
    waits_ms = 1000 * first(heavy_tailed(repeat(0.0), 50, 3))
    assert waits_ms.mean() == pytest.approx(50, rel=0.03)
    for beyond in (100, 400):
        assert (waits_ms > beyond).mean() == pytest.approx((1 + beyond / 100) ** -3, rel=0.15)


def test_replies_are_lost_by_chance_and_by_coming_late():
    delays = list(islice(lossy(uniform(500, 500), 0.1, 800), 20_000))
    assert {delay for delay in delays if isinstance(delay, Lost)} == {max(delays)} == {0.8}
    assert np.mean([isinstance(d, Lost) for d in delays]) == pytest.approx(0.28, abs=0.01)


def test_one_model_leaves_the_draws_of_the_others_as_they_are():
    plain, tail = first(uniform(100, 50, 3), 50), first(heavy_tailed(repeat(0.0), 40, seed=3), 50)
    both = first(heavy_tailed(uniform(100, 50, 3), 40, seed=3), 50)
    assert both == pytest.approx(plain + tail)


def stamped(step):
    return 100.0 * step + np.arange(6.0)[:, None]


def actions(scheduler, delays, hold=lambda last: np.array([HOLD])):
    clock = VirtualClock(stamped, scheduler, chain(delays, repeat(0.1)), PERIOD_S, hold)
    return [clock(step)[0] for step in range(10)]


def test_after_a_lost_reply_the_old_chunk_runs_out_and_a_new_observation_is_sent():
    assert actions(Async(2), [0, Lost(0.5)]) == [0, 1, 2, 3, 4, 5, HOLD, HOLD, 701, 702]


@pytest.mark.parametrize("name", [name for name in SCHEDULERS if name != "rtc"])
def test_a_lost_first_reply_is_asked_for_again(name):
    assert actions(SCHEDULERS[name](), [Lost(0.3)])[:5] == [HOLD] * 4 + [300]


def test_an_episode_that_begins_with_its_first_chunk_cannot_lose_it():
    assert actions(Async(), [Lost(0.3)], hold=None)[:2] == [0, 1]


def test_a_reply_that_takes_just_the_timeout_is_not_lost():
    delays = islice(lossy(bursty(uniform(100), 200, 0.5, 6), 0, 300), 100)
    assert {(type(delay), round(delay, 9)) for delay in delays} == {(float, 0.1), (float, 0.3)}


def test_a_first_reply_that_cannot_be_lost_takes_its_own_time_and_not_the_timeout():
    delays = lossy(uniform(100), 0.999, 2000)
    clock = VirtualClock(lambda _: np.zeros((8, 1)), Async(), delays, 0.1)
    clock(None)
    assert (clock.ticks[0].requested.latency_s, clock.ticks[0].is_lost) == (0.1, False)
    assert isinstance(next(delays), Lost)
