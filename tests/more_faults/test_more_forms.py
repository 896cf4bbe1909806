"""Two more forms of each fault in tests/checks, and honest studies that look like them."""

import pytest

from faulty import counts, decided, failed, interval, pull, study
from robotrial import InputError, score, stats
from toy_study import edit

TEN_STARTS = pytest.approx(stats.tango(4, 5, 0, 1))  # the pairs of resets 1010-1019


def toy(name, **arguments):
    return {"policy": f"more_toys.py:{name}", "policy_args": arguments}


def env(name):
    return f"more_toys.py:{name}"


def look(gain):
    return {"policy": "toys.py:look", "policy_args": {"gain": gain}}


FAR_APART = pull(1), pull(14)
ONE_TRIAL = "together they are one trial"
LOADED = {"policy": "more_toys.py:LoadsAndForgets"}
BLIND = tuple({"policy": "constant", "policy_args": {"action": [a]}} for a in (0, 0.5))
TOUCH = {"env": env("Touching"), "sides": (toy("by_x", gain=8), toy("by_x", gain=14))}
REFUSED = {
    "seed in text": ({"env": env("EchoInText"), "sides": FAR_APART}, ONE_TRIAL),
    "seed hashed": ({"env": env("EchoHashed"), "sides": FAR_APART}, ONE_TRIAL),
    "clock": ({"env": env("EchoOfTheClock"), "start_ignores": "info.began"}, ONE_TRIAL),
    "looser tolerance": (
        {"sides": (pull(8), pull(14) | {"env_args": {"tolerance": 0.2}})},
        r'differs_in = \["env_args.tolerance"\]',
    ),
    "looser rule": (
        {"sides": (pull(8), pull(14) | {"success": "observation[0] < 0.2"})},
        r'differs_in = \["success"\]',
    ),
    "latency on one side": (
        {"sides": (pull(8) | {"latency": {"mean_ms": 200}}, pull(14)), "control_hz": 10},
        r'differs_in = \["latency"\]',
    ),
    "a difference that is not there": ({"claim": {"differs_in": ["env"]}}, "differ in nothing"),
    "always black": ({"env": env("AlwaysBlack"), "sides": (look(8), look(14))}, "flat colour"),
    "no postprocessor": (
        {
            "env": env("InPixels"),
            "sides": (toy("in_pixels", gain=8), toy("in_pixels", gain=14, converts=False)),
        },
        '"candidate" lay outside the action space',
    ),
    "passes through by a rule": (
        {
            "env_args": {"ends": False},
            "success": "observation[0] < 0.1 and observation[0] > -0.1",
            "max_steps": 200,
            "sides": (pull(8), {"policy": "constant", "policy_args": {"action": [-1]}}),
        },
        'success_when = "last_step"',
    ),
    "unapplied on each side": (
        {"sides": (LOADED | {"checkpoint": "w1.json"}, LOADED | {"checkpoint": "w2.json"})},
        "w1.json, w2.json differ, but took the very same actions on all 20 resets",
    ),
    "unapplied in runs, with noise": (
        {"sides": (pull(8), LOADED | {"checkpoint": "w{run}.json", "runs": [1, 3]})},
        "acts_alike = true",
    ),
    "unapplied weights among the arguments": (
        {"sides": tuple(toy("IgnoresItsWeights", weights=f"w{n}.json") for n in (1, 2))},
        "w1.json, w2.json differ",
    ),
    "seed in the observation": (
        {"env": env("EchoInObservation"), "sides": (toy("by_x", gain=1), toy("by_x", gain=14))},
        ONE_TRIAL,
    ),
    "one start in one task": (
        {
            "env": env("OneStartIfAsked"),
            "factors": {"task": {"a": {}, "b": {"env_args": {"one": 1}}}},
        },
        '"baseline, b", "candidate, b" all gave the same start',
    ),
    "a hook on each side": (
        {"sides": tuple(pull(8) | {"seed_hook": env(h)} for h in ("no_hook", "another_hook"))},
        r'differs_in = \["seed_hook"\]',
    ),
    "one side clipped": (
        {"sides": tuple(pull(8, limit=15) | {"out_of_range": how} for how in ("clip", "pass"))},
        r'differs_in = \["out_of_range"\]',
    ),
    "one camera of a stack": ({"env": env("FirstOfTwoGoesBlack"), "sides": BLIND}, "flat colour"),
    "a dead grey camera": ({"env": env("DeadGreyCamera"), "sides": BLIND}, "flat colour"),
    "a tactile image": (TOUCH, r'blank_frames = \["observation.touch"\]'),
}
INVALID = {
    "a leak that builds up": ({"env": env("LateLeak")}, "leaking_state"),
    "a leak after a rare ending": ({"env": env("LeakAfterAFall")}, "leaking_state"),
    "a leak under unrepeatable policies": (
        {"env": env("LateLeak"), "deterministic": False},
        "leaking_state",
    ),
    "a flag that is never set": ({"env": env("NeverFlags")}, "success_detectable"),
    "a contract that never holds": ({"success": "more_toys.py:never_judged"}, "success_detectable"),
    "grey on some resets": (
        {"env": env("GoesGrey"), "sides": (toy("by_state", gain=8), toy("by_state", gain=14))},
        "blank_frames",
    ),
    "wild on some starts": (
        {"sides": (pull(8), toy("wild_when_far")), "pilot_resets": "1-2"},
        "action_range",
    ),
    "lapses only in the test": (
        {
            "env": env("LapsesOnTests"),
            "max_steps": 100,
            "sides": (pull(8), {"policy": "toys.py:fly_by"}),
        },
        "success_when",
    ),
}
CAMERA = {"env": env("GoesGrey"), "sides": (toy("by_state", gain=8), toy("by_state", gain=14))}
LOADS = {"policy": "more_toys.py:Loads", "checkpoint": "w{run}.json", "runs": [1, 2, 3]}
HONEST = {
    "a hidden parameter": {"env": env("HiddenSpring")},
    "a time in info": {"env": env("Timed")},
    "rounding noise": {"sides": (toy("rounded", gain=8), toy("rounded", gain=14))},
    "one blank frame": {"env": env("FirstFrameBlack"), "sides": (look(8), look(14))},
    "declared blank frames": CAMERA | {"blank_frames": "observation"},
    "a declared tactile image": TOUCH | {"blank_frames": ["observation.touch"]},
    "truncation on success": {
        "env": env("TruncatesOnSuccess"),
        "claim": {"metric": "return", "supported_if": "lower > 0", "refuted_if": "upper < 0"},
    },
    "checkpoints that are loaded": {"sides": (pull(2), LOADS)},
    "lapses that change no verdict": {"env": env("LapsesOnTests"), "sides": (pull(1), pull(20))},
    "one task that nothing solves": {
        "factors": {"task": {"easy": {}, "hard": {"env_args": {"tolerance": 0}}}},
        "sides": (pull(2), pull(14)),
    },
}


@pytest.mark.parametrize("name", REFUSED)
def test_freeze_refuses(name, tmp_path):
    changes, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        study(tmp_path, **changes).freeze()


@pytest.mark.parametrize("name", INVALID)
def test_the_verdict_is_invalid(name, tmp_path):
    changes, check = INVALID[name]
    results = decided(study(tmp_path, **changes))
    assert (results.verdict, list(failed(results))) == ("invalid", [check])


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_study_is_left_alone(name, tmp_path):
    results = decided(study(tmp_path, **HONEST[name]))
    assert (results.verdict, failed(results)) == ("supported", {})
    assert [cell.distinct_starts for cell in results.cells][:1] == [100]


def test_starts_that_repeat_in_turn_are_ten(tmp_path):
    made = study(tmp_path, env=env("TenStartsInTurn"))
    assert interval(decided(made)) == TEN_STARTS
    [exported] = score(made.export(tmp_path / "trials.csv")).contrasts
    assert sorted(map(abs, (exported.lower, exported.upper))) == TEN_STARTS


def test_a_name_for_each_episode_makes_no_new_start(tmp_path):
    sides = toy("jittery", gain=8), toy("jittery", gain=14)
    assert interval(decided(study(tmp_path, env("TenNamedStarts"), sides))) == TEN_STARTS


def test_copies_of_a_task_under_other_ids_are_no_more_starts(tmp_path):
    tasks = {name: {"resets": f"10{i}0-10{i}9"} for i, name in enumerate("abcdef")}
    results = decided(study(tmp_path, "toys.py:TenStarts", factors={"task": tasks}))
    assert interval(results) == pytest.approx((0.123, 0.877), abs=5e-4)  # as with shared ids


def test_ten_starts_with_a_little_noise_and_an_echo_are_ten(tmp_path):
    results = decided(study(tmp_path, env=env("TenNoisyStarts")))
    assert [cell.distinct_starts for cell in results.cells] == [10, 10]
    assert interval(results)[0] < 0.2


@pytest.mark.parametrize(
    "tasks",
    [
        {name: {"env_args": {"tolerance": 0.05 + i / 1e4}} for i, name in enumerate("abcdef")},
        {name: {"resets": f"{1010 + i % 2}-1019"} for i, name in enumerate("abcdef")},
    ],
    ids=["nearly alike", "partly shared ids"],
)
def test_tasks_that_share_their_ids_are_no_more_starts(tasks, tmp_path):
    results = decided(study(tmp_path, resets="1010-1019", factors={"task": tasks}))
    lower, upper = interval(results)
    assert upper - lower > 0.6


@pytest.mark.parametrize("built", [toy("GainWhenBuilt", gain=20), toy("NoiseWhenBuilt")])
def test_what_a_class_draws_when_it_is_built_varies(built, tmp_path):
    always, sometimes = counts(decided(study(tmp_path, sides=(pull(20), built))))
    assert always == 80
    assert 28 <= sometimes <= 52


LOWER = {"supported_if": "upper < 0", "refuted_if": "lower > 0"}
PEAK = {"metrics": {"peak": {"channel": "info.force", "reduce": "max"}}}


@pytest.mark.parametrize(
    "changes",
    [
        {
            "sides": (pull(8), {"policy": "toys.py:Diverges"}),
            "claim": LOWER | {"metric": "steps"},
        },
        {
            "env": env("GivesUp"),
            "sides": (pull(8), toy("wrong_way")),
            "claim": LOWER | {"metric": "steps"},
        },
        {
            "env": env("Gauged"),
            "sides": (pull(400), pull(8, limit=0.5)),
            "claim": LOWER | {"metric": "peak"},
            "top": PEAK,
        },
        {
            "env": env("Saturates"),
            "sides": (pull(8, limit=0.6), toy("bang")),
            "claim": LOWER | {"metric": "effort"},
            "top": {"metrics": {"effort": {"channel": "info.force", "reduce": "sum"}}},
        },
    ],
    ids=["NaN is faster", "truncated is faster", "infinite is lower", "unread is lower"],
)
def test_no_claim_wins_by_dropping_out(changes, tmp_path):
    [claim] = decided(study(tmp_path, **changes)).claims
    assert claim.estimate < 0
    assert (claim.verdict, bool(claim.detail)) == ("inconclusive", True)


def test_truncation_is_no_faster_where_the_environment_keeps_its_own_time(tmp_path):
    made = study(
        tmp_path, env("OwnLimit"), (pull(8), toy("wrong_way")), LOWER | {"metric": "steps"}
    )
    edit(made.path / "protocol.toml", "max_steps = 60\n", "")
    [claim] = decided(made).claims
    assert (claim.estimate < 0, claim.verdict) == (True, "inconclusive")


def test_a_success_that_does_not_last_shows_that_the_rule_works(tmp_path):
    sides = {"policy": "toys.py:fly_by"}, {"policy": "constant", "policy_args": {"action": [-0.95]}}
    lasting = {"env_args": {"ends": False}, "max_steps": 600, "success_when": "last_step"}
    results = decided(study(tmp_path, sides=sides, resets="1000-1019", **lasting))
    assert (counts(results), results.verdict) == ([0, 0], "refuted")


def test_a_claim_can_ask_about_successes_only(tmp_path):
    claim = LOWER | {"metric": "steps", "among": "successes"}
    results = decided(study(tmp_path, claim=claim))
    assert results.verdict == "supported"
    assert [side.trials for side in results.claims[0].sides] == [50, 50]


def test_retries_that_could_differ_count_against_support(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_EPISODES", str(tmp_path / "episodes"))
    sides = toy("DropsBadEpisodes", drops=False), toy("DropsBadEpisodes", drops=True)
    made = study(tmp_path, sides=sides, deterministic=False, resets="1000-1059")
    made.freeze()
    monkeypatch.setenv("TOY_RUNNING", "1")
    while not made.run(workers=1, progress=False).complete:
        pass
    [claim] = made.verdict().claims
    assert claim.lower > 0
    assert claim.verdict == "inconclusive"


def test_a_warning_is_kept_once_and_shown(tmp_path):
    made = study(tmp_path, env=env("Creaks"))
    results = decided(made)
    [warning] = results.warnings
    assert warning.startswith("RuntimeWarning (more_toys.py, line")
    assert "the spring creaks" in made.report().read_text(encoding="utf-8")


def test_an_added_reference_shows_that_success_can_be_detected(tmp_path):
    made = study(tmp_path, sides=(pull(0.1), pull(0.2)))
    assert decided(made).verdict == "invalid"
    with (made.path / "protocol.toml").open("a") as protocol:
        protocol.write('[factors.policy.able]\npolicy = "toys.py:pull"\nreference = true\n')
    made.amend("Show that the task can be solved.")
    made.run(progress=False)
    results = made.verdict()
    assert (results.verdict, results.amended.verdict) == ("invalid", "refuted")
