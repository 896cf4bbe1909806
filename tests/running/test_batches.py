"""Episodes that run in step, played in this process."""

import random
import sys
from dataclasses import replace
from types import ModuleType, SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from robotrial import InputError, Trace
from robotrial.observations import Later, LazyObservation
from robotrial.protocol.schedule import policy_seed
from robotrial.protocol.schema import Setup
from robotrial.running.batches import PlayBatch
from robotrial.running.bench import Bench
from robotrial.running.messages import Fault
from robotrial.running.playing import Play
from robotrial.running.policies import reset_policy
from robotrial.running.recipe import Recipe
from robotrial.running.repeating import PlayAgain, PlayOpening, PlayRows
from robotrial.running.replay import Replay
from robotrial.running.stacking import stacked, unstacked

RESETS = (3, 6, 4)  # Each is also the length of its episode.


class Walk(gymnasium.Env):
    """Observes its seed and position in one buffer, which it reuses."""

    observation_space = spaces.Box(-99, 99, (2,), np.float64)
    action_space = spaces.Box(-9, 9, (1,), np.float64)
    dt = 0.1

    def __init__(self, gusty=False):
        self.gusty, self.state = gusty, np.zeros(2)

    def reset(self, *, seed=None, options=None):
        if toys.troubles.get(seed) == "reset":
            raise RuntimeError("no such scene")
        self.state[:], self.left, self.task_description = (seed, 0), seed, f"walk {seed}"
        return self.state, {}

    def step(self, action):
        toys.steps += 1
        self.left -= 1
        trouble = toys.troubles.get(self.state[0]) if self.state[1] else None
        if trouble == "step":
            raise RuntimeError("the cable came loose")
        self.state[1] += np.nan if trouble == "nan" else action[0]
        if self.gusty:
            self.state[1] += random.random() + np.random.normal()
        return self.state, 0.0, not self.left, False, {"is_success": self.state[1] > 4}


class Apart:
    """Its rows have nothing to do with each other, and it can also play a single episode."""

    def __init__(self, chunk=None, batch=None):
        self.chunk, toys.batch = chunk, batch

    def reset(self, seed, instruction):
        toys.told = seed, instruction

    def __call__(self, seen):
        toys.seen.append(seen.copy())
        if any(toys.troubles.get(seed) == "policy" and x for seed, x in seen.reshape(-1, 2)):
            raise ValueError("out of reach")
        action = 1 + np.sin(seen.sum(-1, keepdims=True)) / 2
        return np.stack([action * i for i in (1, 2, 3, 4)], -2) if self.chunk else action


def mixing(seen):
    return 1 + np.sin(seen.mean()) / 2 + np.random.normal(size=(len(seen), 1)) / 9


def noisy(seen):
    return 1 + np.random.normal(size=(len(seen), 1)) / 9


class Recalling:
    history_steps = 2

    def __call__(self, seen):
        raise AssertionError

    def chunk_from_history(self, history):
        moved = history[-1][..., 1:] - history[0][..., 1:]
        return np.stack([1 + moved / 2] * 4, -2)


class Guidable(Apart):
    def flow(self, seen):
        raise AssertionError


toys = ModuleType("batch_toys")
vars(toys).update(globals(), __name__="batch_toys", shared=Walk(), single=lambda seen: np.ones(1))


@pytest.fixture(autouse=True)
def fresh_toys(monkeypatch):
    monkeypatch.setitem(sys.modules, "batch_toys", toys)
    toys.troubles, toys.seen, toys.steps = {}, [], 0


def bench():
    watch = SimpleNamespace(update=set, new_interfaces=set, new_warnings=tuple, hidden=str)
    return Bench(watch, lambda seconds: None)


def recipe(policy="Apart", batch=4, env="Walk", **keys):
    policy = policy if policy == "random" else f"batch_toys:{policy}"
    return Recipe(Setup(env=f"batch_toys:{env}", policy=policy, batch=batch, **keys), 0)


def traces(results):
    return {reset: one.trace for reset, one in results.items() if not isinstance(one, Fault)}


def played(*arguments, wanted=None, **keys):
    return PlayBatch(recipe(*arguments, **keys), RESETS, wanted)(bench())


def singly(policy="Apart", **keys):
    return {reset: Play(recipe(policy, None, **keys), reset)(bench()).trace for reset in RESETS}


def test_the_policy_gets_every_row_and_only_live_episodes_are_simulated():
    assert [one.steps for one in played().values()] == list(RESETS)
    assert toys.steps == sum(RESETS)
    seeds = [policy_seed(reset) for reset in (*RESETS, RESETS[0])]
    assert (toys.batch, toys.told) == (4, (seeds, ["walk 3", "walk 6", "walk 4", "walk 3"]))
    seen = np.array(toys.seen)
    assert seen.shape == (6, 4, 2)
    assert (seen[:, 3] == (3, 0)).all()
    assert (seen[2:, 0] == seen[2, 0]).all()
    assert (np.diff(seen[:, 1, 1]) > 0).all()


@pytest.mark.parametrize("gusty", [False, True])
def test_a_batch_gives_the_trials_of_single_episodes(gusty):
    keys = {"env_args": {"gusty": gusty}}
    assert traces(played(**keys)) == singly(**keys)


def test_an_environments_global_draws_and_the_policys_leave_each_other_alone():
    calm, gusty = played("noisy"), played("noisy", env_args={"gusty": True})
    windy = recipe("noisy", env_args={"gusty": True})
    for reset, one in gusty.items():
        actions = (Trace.decode(found.trace)["action"] for found in (one, calm[reset]))
        assert np.array_equal(*actions)
        assert Replay(windy, reset, one.trace, one.start, one.success)(bench()) is None


def test_a_trial_of_a_mixing_policy_depends_on_nothing_but_its_batch():
    whole, used = traces(played("mixing")), bench()
    PlayBatch(recipe("mixing"), (7, 8, 9, 2))(used)
    for reset in RESETS:
        assert traces(PlayBatch(recipe("mixing"), RESETS, (reset,))(used)) == {reset: whole[reset]}
        assert Play(recipe("mixing"), reset, members=RESETS)(used).trace == whole[reset]
        assert Play(recipe("mixing"), reset)(used).trace != whole[reset]


def test_a_batch_ends_with_the_last_trial_that_is_wanted():
    played(wanted=(3,))
    assert toys.steps == 3 * 3


@pytest.mark.parametrize("reset", RESETS)
@pytest.mark.parametrize(
    ("trouble", "reason"),
    [("reset", "no such scene"), ("step", "cable"), ("nan", "not finite"), ("policy", "of reach")],
)
def test_an_exception_is_its_own_trials_error(trouble, reason, reset):
    sound = traces(played())
    toys.troubles = {reset: trouble}
    found = played()
    assert reason in found[reset].reason
    assert found[reset].phase == ("resetting" if trouble == "reset" else "acting")
    assert traces(found) == {other: sound[other] for other in RESETS if other != reset}


@pytest.mark.parametrize("trouble", ["reset", "step", "nan"])
def test_trials_that_depend_on_a_broken_one_wait_for_it(trouble):
    noisy_ones = traces(played("noisy"))
    toys.troubles = {3: trouble}
    [(reset, fault)] = played("mixing").items()
    assert (reset, "holds up 2 other trials" in fault.reason) == (3, True)
    assert "broke off on reset 3" in played("mixing", wanted=(6,))[6].reason
    assert traces(played("noisy")) == {6: noisy_ones[6], 4: noisy_ones[4]}


def test_a_policy_that_returns_one_action_is_told_what_a_batch_needs():
    faults = played("single")
    assert tuple(faults) == RESETS
    assert all("must return 4 stacked actions" in fault.reason for fault in faults.values())


def test_one_environment_cannot_fill_a_batch():
    with pytest.raises(InputError, match="always the same object"):
        played(env="shared")


def test_a_control_plays_singly():
    assert Play(recipe("random"), 3)(bench()).trace == singly("random")[3]


@pytest.mark.parametrize("scheduler", ["sync", "async", "ensemble", "adaptive"])
@pytest.mark.parametrize("policy", ["Apart", "Recalling"])
def test_schedulers_act_as_they_do_without_a_batch(scheduler, policy):
    keys = {"scheduler": scheduler, "latency": {"mean_ms": 100}}
    keys["policy_args"] = {"chunk": True} if policy == "Apart" else {}
    assert traces(played(policy, **keys)) == singly(policy, **keys)


def test_what_a_batch_cannot_schedule_is_refused_with_the_mend(monkeypatch):
    keys = {"policy_args": {"chunk": True}, "scheduler": "rtc"}
    with pytest.raises(InputError, match=r"guides each episode's chunk.*Set batch only"):
        Play(recipe("Guidable", **keys), 6)(bench())
    keys = {"policy_args": {"chunk": True}, "latency": {"mean_ms": 200}, "scheduler": "adaptive"}
    monkeypatch.setattr(toys.Apart, "forecast", lambda *_: None, raising=False)
    with pytest.raises(InputError, match=r"forecasts each episode's.*Set batch only"):
        Play(recipe("Apart", **keys, scheduler_args={"forecast": 1}), 6)(bench())
    with pytest.raises(InputError, match=r"latency that varies.*Set batch only"):
        played(scheduler="async", latency={"mean_ms": 100, "jitter_ms": 50})


def test_an_opening_checks_the_policys_first_steps_and_the_whole_environment():
    tried, one = recipe("mixing"), played("mixing")[6]
    opening = PlayOpening(tried, RESETS, 2, Replay(tried, 6, one.trace, one.start, one.success))
    toys.steps = 0
    assert opening(bench()) is None
    assert toys.steps == 2 * 3 + 6
    assert "action at step 1" in replace(opening, members=(3, 6, 5))(bench())


@pytest.mark.parametrize("policy", ["noisy", "mixing"])
def test_rows_repeat_without_their_neighbours_unless_the_policy_mixes_them(policy):
    tried, first = recipe(policy), played(policy)
    trials = tuple(
        PlayAgain(tried, reset, first[reset].trace, first[reset].start, None, RESETS)
        for reset in (4, 6)
    )
    toys.steps = 0
    assert (PlayRows(tried, trials, alone=True)(bench()) is None) == (policy == "noisy")
    assert toys.steps == 4 + 6
    assert PlayRows(tried, trials, alone=False)(bench()) is None


def test_observations_are_stacked_as_gymnasium_does():
    box = spaces.Box(0, 1, (2,))
    space = spaces.Dict(a=box, b=spaces.Tuple((spaces.Discrete(3), box)))
    rows = [space.sample() for _ in range(3)]
    whole = stacked(rows, space)
    assert whole in gymnasium.vector.utils.batch_space(space, 3)
    assert data_equivalence(unstacked(whole, space, 3), rows)
    with pytest.raises(InputError, match="do not fit it"):
        stacked([np.zeros(3)], box)


def test_a_lazy_part_is_made_only_when_the_policy_reads_it():
    box = spaces.Box(0, 9, (2,), np.float64)
    rows = [LazyObservation(state=np.ones(2), image=Later(np.full, 2, i)) for i in (4, 5)]
    whole = stacked(rows, spaces.Dict(state=box, image=box))
    assert (whole["state"].shape, rows[0].made("image")) == ((2, 2), None)
    assert whole["image"].tolist() == [[4, 4], [5, 5]]


def test_a_plain_first_row_leaves_the_other_rows_lazy():
    lazy = LazyObservation(image=Later(np.full, 2, 5))
    whole = stacked([{"image": np.full(2, 4)}, lazy], spaces.Dict(image=spaces.Box(0, 9, (2,))))
    assert lazy.made("image") is None
    assert whole["image"].tolist() == [[4, 4], [5, 5]]


@pytest.mark.parametrize(
    ("parameters", "instruction", "given"),
    [
        ("seed, instruction", "go", {"seed": 7, "instruction": "go"}),
        ("instruction, n", "go", {"n": 7, "instruction": "go"}),
        ("instruction", "go", {"instruction": "go"}),
        ("n, instruction='stay'", None, {"n": 7, "instruction": "stay"}),
        ("instruction='stay', seed=None", None, {"seed": 7, "instruction": "stay"}),
        ("seed", "go", {"seed": 7}),
    ],
)
def test_a_reset_that_names_the_instruction_gets_it(parameters, instruction, given):
    seen = []
    reset = eval(f"lambda {parameters}: seen.append(locals())", {"seen": seen})
    reset_policy(SimpleNamespace(reset=reset), 7, instruction)
    assert seen == [given]


def test_a_reset_that_needs_an_instruction_is_told_where_it_comes_from():
    with pytest.raises(InputError, match="task_description"):
        reset_policy(SimpleNamespace(reset=lambda seed, instruction: None), [7], [None])
