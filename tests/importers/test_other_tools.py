import json
import math
from pathlib import Path

import polars as pl
import pytest

from robotrial import InputError, score
from robotrial.analysis.table import TrialStatus


def per_episode(pc_success=50.0, seeds=(7, 8)):
    episodes = [
        {"episode_ix": i, "max_reward": 0.999, "success": i == 0, "seed": seed}
        for i, seed in enumerate(seeds)
    ]
    return json.dumps({"per_episode": episodes, "aggregated": {"pc_success": pc_success}})


def per_task():
    tasks = [
        {"task_group": "desk", "task_id": n, "metrics": {"successes": s, "sum_rewards": [2.0, 4.0]}}
        for n, s in ((10, [True, True]), (9, [True, False]))
    ]
    groups = {"desk": {"pc_success": 75.0}, "idle": {"pc_success": math.nan, "n_episodes": 0}}
    overall = {"pc_success": 75.0, "n_episodes": 4, "n_success": 3}
    return {"per_task": tasks, "per_group": groups, "overall": overall}


def vla_eval(old, seed=7):
    def episode(number):
        flag = {"success": number == 1}
        body = (
            flag | {"episode_id": f"lift_ep{number}"}
            if old
            else {"episode_id": number, "metrics": flag}
        )
        return body | ({"failure_reason": "timeout"} if number == 2 else {"steps": 9})

    rate = {"success_rate": 1 / 3} if old else {"mean_success": 0.3333, "num_errors": 1}
    task = {"task": "lift", "episodes": [episode(n) for n in ((2, 0, 1) if old else (0, 1, 2))]}
    return {"tasks": [task | rate], "config": {"episodes_per_task": 3, "params": {"seed": seed}}}


def test_lerobot_episodes_take_seeds_as_resets_and_the_flag_as_the_outcome(desk):
    first, second = (
        desk.write(per_episode(), "a.json"),
        desk.write(per_episode(seeds=(8, 7)), "b.json"),
    )
    assert [c.status.tolist() for c in desk.table(first, second).cells] == [[[1, 0]], [[0, 1]]]
    assert desk.read(per_episode(seeds=(None, None)), "c.json").cells[0].resets is None


def test_lerobot_tasks_are_unpaired_and_share_their_checkpoint(desk):
    table = desk.read(json.dumps(per_task()), "a.json")
    assert desk.tallies(table) == {"desk 9, a": "1/2", "desk 10, a": "2/2"}
    assert table.cells[0].resets is None
    assert table.cells[0].run_keys == table.cells[1].run_keys
    rewards = desk.table("a.json", metrics="sum_reward").cells[0].metrics["sum_reward"]
    assert rewards.tolist() == [[2, 4]]


def test_old_and_current_vla_eval_files_pair_and_keep_errors_apart(desk):
    files = [desk.write(json.dumps(vla_eval(old)), f"{old}.json") for old in (True, False)]
    table = desk.table(*files)
    old, current = table.cells
    assert old.status.tolist() == current.status.tolist() == [[0, 1, TrialStatus.ERROR]]
    assert old.resets.tolist() == current.resets.tolist()
    assert "1/3 episodes" in table.notes[0]
    assert "1/2 without" in table.notes[0]


def test_vla_eval_episodes_of_different_seeds_are_not_paired(desk):
    files = [desk.write(json.dumps(vla_eval(False, seed)), f"{seed}.json") for seed in (1, 2)]
    first, second = desk.table(*files).cells
    assert set(first.resets).isdisjoint(second.resets)


def test_a_vla_eval_run_that_stopped_early_has_pending_trials(desk):
    document = vla_eval(old=False) | {"partial": True, "config": {"episodes_per_task": 5}}
    table = desk.read(json.dumps(document), "a.json")
    assert table.cells[0].counts.tolist() == [[1, 1, 1, 0, 2]]
    assert any("part of an evaluation" in note for note in table.notes)


@pytest.mark.parametrize(
    ("document", "old", "new", "cause"),
    [
        (json.loads(per_episode()), "50.0", "100.0", "aggregated: pc_success is 100.0"),
        (json.loads(per_episode()), "true", "0.998", "per_episode[0].success"),
        (json.loads(per_episode()), '"seed": 8', '"seed": 7', "per_episode[1] repeats a key"),
        (per_task(), '"n_episodes": 4', '"n_episodes": 5', "overall: n_episodes is 5"),
        (per_task(), "[true, false]", "[true, true]", "per_group.desk"),
        (per_task(), '"task_id": 9', '"task_id": 10', "both task 10"),
        (per_task(), '"successes"', '"wins"', "per_task[0].metrics.successes"),
        (vla_eval(old=True), "true", "false", "tasks[0]: success_rate"),
        (vla_eval(old=False), "0.3333", "0.34", "mean_success is 0.34"),
        (vla_eval(old=False), '"num_errors": 1', '"num_errors": 0', "num_errors is 0"),
        (vla_eval(old=False), '"success"', '"solved"', "the metrics are solved"),
        (vla_eval(old=False), 'task": 3', 'task": 3000000000', "limit"),
        ({"tasks": []}, "", "", "no episodes"),
        ({"per_episode": 3}, "", "", "valid list"),
    ],
)
def test_a_document_that_contradicts_itself_is_refused(desk, document, old, new, cause):
    assert cause in desk.refusal(json.dumps(document).replace(old, new), "a.json")


EXPORT = """\
trial,seed,task,run,reset,status,steps,return,reason,policy_seed,checkpoint_sha256,start_sha256
0,'-x,total,17,5,success,9,-1.5,,1,aa,s5
1,'-x,total,17,6,error,,,'=boom,2,aa,
2,'-X,total,1,5,failure,9,0.5,,1,aa,s5
3,'-X,total,1,6,excluded,,,bumped,2,aa,
4,expert,total,,5,success,9,0.5,,1,,s5
5,expert,total,,6,pending,,,,2,,
"""


@pytest.mark.parametrize("text", [EXPORT, EXPORT.replace("_sha256", "")])
def test_an_export_reads_back_whatever_its_factors_are_called(desk, text):
    table = desk.read(text, metrics="return")
    assert (table.factors, table.task_factor, table.pairing) == (("seed", "task"), "task", "starts")
    assert [cell.levels["seed"] for cell in table.cells] == ["-x", "-X", "expert"]
    assert [cell.status.tolist() for cell in table.cells] == [[[1, 2]], [[0, 3]], [[1, 4]]]
    assert [cell.runs for cell in table.cells] == [("17",), ("1",), (None,)]
    assert table.cells[0].run_keys == table.cells[1].run_keys != table.cells[2].run_keys
    assert table.cells[0].metrics["return"][0, 0] == -1.5


def test_an_export_whose_hashes_disagree_is_refused(desk):
    assert "another start state" in desk.refusal(EXPORT.replace(",,s5", ",,other"))
    assert "another checkpoint" in desk.refusal(EXPORT.replace("boom,2,aa", "boom,2,bb"))


def test_a_benchmarks_own_kind_of_success_is_not_the_outcome(desk):
    text = json.dumps(vla_eval(old=False)).replace('"success"', '"grasp_success": true, "success"')
    assert desk.read(text, "a.json").cells[0].status.tolist() == [[0, 1, TrialStatus.ERROR]]


def seeded(group, flags, seeds):
    episodes = [{"success": flag, "seed": seed} for flag, seed in zip(flags, seeds, strict=True)]
    metrics = {"successes": flags, "per_episode": episodes}
    return json.dumps({"per_task": [{"task_group": group, "task_id": 0, "metrics": metrics}]})


def test_lerobot_tasks_pair_on_their_seeds_except_in_libero(desk):
    text = seeded("pusht", [True, False], [8, 7])
    assert desk.read(text, "a.json").cells[0].status.tolist() == [[0, 1]]
    table = desk.read(text.replace("pusht", "libero_10"), "a.json")
    assert table.cells[0].resets is None
    assert "not by the seed" in table.notes[0]
    assert "do not match" in desk.refusal(text.replace("[true, false]", "[true, true]"), "a.json")


def test_a_vla_eval_benchmark_with_one_episode_a_task_pairs_on_the_task(desk):
    def results(order):
        episodes = ({"episode_id": 0, "success": n < 2} for n in order)
        tasks = [{"task": f"t{n}", "episodes": [e]} for n, e in zip(order, episodes, strict=True)]
        return json.dumps({"tasks": tasks})

    files = desk.write(results(range(6)), "a.json"), desk.write(results(range(6)[::-1]), "b.json")
    table = desk.table(*files)
    assert table.task_factor is None
    assert [cell.status.tolist() for cell in table.cells] == [[[1, 1, 0, 0, 0, 0]]] * 2


def write_dataset(version, feature="next.success", episodes=3):
    Path("set/meta").mkdir(parents=True, exist_ok=True)
    Path("set/data/chunk-000").mkdir(parents=True, exist_ok=True)
    info = {"total_episodes": episodes, "features": {feature: {}, "action": {}}}
    Path("set/meta/info.json").write_text(json.dumps(info))
    tasks = pl.DataFrame({"task_index": [0, 1], "task": ["lift", "stack"]})
    flags = [False, True, False, False, False, True]
    frames = pl.DataFrame({"episode_index": [0, 0, 0, 1, 1, 2], "task_index": [0] * 5 + [1]})
    frames = frames.with_columns(
        pl.Series(feature, flags if version == 3 else [[f] for f in flags])
    )
    frames.head(3).write_parquet("set/data/chunk-000/file-000.parquet")
    frames.tail(3).write_parquet("set/data/chunk-000/file-001.parquet")
    if version == 3:
        tasks.write_parquet("set/meta/tasks.parquet")
    else:
        tasks.write_ndjson("set/meta/tasks.jsonl")
    return "set"


@pytest.mark.parametrize("version", [2, 3])
def test_a_lerobot_dataset_gives_one_trial_an_episode(desk, version):
    table = desk.table(write_dataset(version))
    assert desk.tallies(table) == {"lift, set": "1/2", "stack, set": "1/1"}
    assert table.cells[0].resets is None
    assert score("set", report="a.html").averages[0].mean == 0.75


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"feature": "next.reward"}, "records no success"), ({"episodes": 4}, "total_episodes is 4")],
)
def test_a_lerobot_dataset_without_all_its_outcomes_is_refused(desk, change, cause):
    with pytest.raises(InputError, match=cause):
        desk.table(write_dataset(3, **change))


def chart(lines, *rows):
    """A W&B export, in which each line has its __MIN and __MAX."""
    names = [f"{line}{end}" for line in lines for end in ("", "__MIN", "__MAX")]
    cells = ([row[0], *(value for value in row[1:] for _ in range(3))] for row in rows)
    return "".join(
        ",".join(f'"{cell}"' for cell in row) + "\n" for row in (["Step", *names], *cells)
    )


def test_every_run_of_a_wandb_chart_is_read_or_named(desk):
    text = chart([f"lr - {n} - eval/success" for n in "abc"], (1, 0.1, 0.2, 0.3), (2, 0.4, "", 0.6))
    assert {"where": ["Step=2"]} in desk.choices(text, trials=10)
    table = desk.read(text, trials=10, where="Step=2")
    assert desk.tallies(table) == {"lr - a": "4/10", "lr - c": "6/10"}
    assert any('leaves out "lr - b"' in note for note in table.notes)
    assert desk.scores(text, trials=10, where="Step=2", run="policy") == {"trials": "4/10 0/0 6/10"}
    wide = {"x": "lr - a - eval/success", "y": "lr - b - eval/success"}
    assert desk.scores(text, trials=10, where="Step=1", success=wide) == {"x": "1/10", "y": "2/10"}


def test_a_wandb_chart_of_two_rates_or_of_groups_is_not_guessed_at(desk):
    text = chart(["a - train/success", "a - eval/success", "a - _step"], (1, 0.1, 0.2, 7))
    assert desk.scores(text, trials=10, **desk.choices(text, trials=10)[-1]) == {"a": "2/10"}
    grouped = text.replace('"0.2","0.2","0.2"', '"0.2","0.1","0.3"')
    assert "a mean of several runs" in desk.refusal(grouped, trials=10)


def test_a_monitor_file_that_records_success_is_read(desk):
    text = '#{"t_start": 1.5, "env_id": "A"}\nr,l,t,is_success\n1,9,0.2,True\n0,9,0.4,False\n'
    assert desk.scores(text) == {"trials": "1/2"}
    assert "row 4" in desk.refusal(text.replace("False", "no idea"))


@pytest.mark.parametrize(("steps", "noisy"), [(9, False), (8, True)])
def test_an_export_tells_which_resets_share_a_start(desk, steps, noisy):
    rows = [("success", 9, "x"), ("success", steps, "x"), ("failure", 5, "y"), ("pending", "", "")]
    lines = (f"{n},a,,{n},{status},{s},{n},{start}\n" for n, (status, s, start) in enumerate(rows))
    header = "trial,policy,run,reset,status,steps,policy_seed,start_sha256\n"
    (cell,) = desk.read(header + "".join(lines)).cells
    assert cell.starts[0] == cell.starts[1]
    assert (len(set(cell.starts)), cell.distinct_starts, cell.noisy) == (3, 2, noisy)
