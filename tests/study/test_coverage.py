"""Which conditions and runs a tryout plays."""

from robotrial.freezing.coverage import Coverage
from robotrial.protocol.conditions import conditions
from robotrial.protocol.schema import Protocol

RUNS = {"checkpoint": "{policy}-{run}.pt", "runs": [1, 2, 3, 4, 5]}


def covering(policies, tasks, **factors):
    tables = {"policy": policies, "task": tasks, **factors}
    setup = {"env": "env.py:make", "policy": "net.py:Net", "resets": "1-9"}
    resolved = conditions(Protocol(format=1, title="Many", setup=setup, factors=tables))
    slots = [(position, run) for position, c in enumerate(resolved) for run in c.checkpoints]
    return resolved, Coverage(resolved, slots)


def tried(*arguments, **factors):
    """The policy, task and run of each."""
    resolved, coverage = covering(*arguments, **factors)
    return [(*resolved[p].levels.values(), run) for p, run in sorted(coverage.at_first())]


def scenes(count):
    return {f"t{n}": {"env_args": {"scene": n}} for n in range(count)}


def test_each_task_is_played_once_and_every_checkpoint_on_the_first():
    found = tried(dict.fromkeys("abcde", RUNS), scenes(50))
    assert len(found) == 50 + 25 - 1
    assert {task for _, task, _ in found} == set(scenes(50))
    assert len({(policy, run) for policy, task, run in found if task == "t0"}) == 25
    turns = [policy for policy, task, _ in found if task != "t0"]
    assert {turns.count(policy) for policy in "abcde"} == {9, 10}


def test_other_factors_and_a_single_task_are_played_whole():
    delays = {str(ms): {"latency": {"mean_ms": ms}} for ms in (0, 100)}
    assert len(tried(dict.fromkeys("ab", RUNS), scenes(1), delay=delays)) == 2 * 5 * 2


def test_no_task_is_left_to_a_control_and_each_expert_is_played():
    policies = {"idle": {"policy": "constant"}, "expert": {"policy": "expert"}, "net": {}}
    assert [(policy, task) for policy, task, _ in tried(policies, scenes(3))] == [
        ("idle", "t0"),
        *((policy, task) for policy in ("expert", "net") for task in scenes(3)),
    ]


def test_a_policy_with_a_world_of_its_own_is_played_on_every_task():
    found = tried({"a": {}, "b": {}, "torque": {"env_args": {"mode": "torque"}}}, scenes(4))
    assert [task for policy, task, _ in found if policy == "torque"] == list(scenes(4))
    assert len(found) == 4 + 4 + 1


def test_a_checkpoint_of_one_task_has_another_beside_it():
    policies = {"all": {"checkpoint": "all.pt"}, "own": {"checkpoint": "{task}.pt"}}
    assert len(tried(policies, scenes(3))) == 6


def test_other_spaces_and_a_single_start_bring_in_every_policy():
    resolved, coverage = covering({name: {} for name in "abc"}, scenes(5))
    spaces = {w: c.task == "t2" for w, c in zip(coverage.worlds, resolved, strict=True)}
    first = coverage.at_first()
    more = [resolved[position].task for position, _ in coverage.further(first, spaces, {"t4"})]
    assert sorted(more) == ["t2", "t2", "t4", "t4"]
