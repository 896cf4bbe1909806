"""`score` and `plan` beside the peers' commands, each a whole process."""

import csv
import json
import random
import shutil
import sysconfig
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

from machine import PEERS, Cost, Machine, require_same
from table import Row

ROBOTRIAL = Path(sysconfig.get_path("scripts"), "robotrial")
TASKS, RUNS, RESETS = 6, 3, 30
RATES = {"act": 0.45, "dp": 0.6, "bc": 0.25}


def score_rows(machine: Machine) -> list[Row]:
    fieldtrial = machine.installed("fieldtrial") / "fieldtrial"
    locked, study = machine.scratch / "locked", machine.scratch / "imported"
    ours, theirs = machine.scratch / "trials.csv", machine.scratch / "for-fieldtrial.csv"

    def prepare(resets: int) -> Counter[str]:
        shutil.rmtree(locked, ignore_errors=True)
        locked.mkdir()
        (locked / "study.yaml").write_text(json.dumps(_design(resets)))  # JSON is YAML.
        machine.timed(fieldtrial, "lock", locked)
        return _write_trials(resets, ours, theirs)

    def score(successes: Counter[str]) -> Cost:
        cells = json.loads(machine.timed(ROBOTRIAL, "score", ours, "--json")[1])["cells"]
        found = Counter[str]()
        for cell in cells:
            found[cell["levels"]["policy"]] += cell["successes"]
        require_same("robotrial", found, successes)
        return machine.timed(ROBOTRIAL, "score", ours)[0]

    def import_and_analyse(successes: Counter[str]) -> Cost:
        shutil.rmtree(study, ignore_errors=True)
        shutil.copytree(locked, study)
        importing, _ = machine.timed(fieldtrial, "import", study, theirs)
        analysing, printed = machine.timed(fieldtrial, "analyze", study, "--json")
        found = Counter({arm["arm"]: arm["successes"] for arm in json.loads(printed)["arms"]})
        require_same("fieldtrial", found, successes)
        return importing + analysing

    sides = {"robotrial": score, "fieldtrial": import_and_analyse}
    few = prepare(2)
    for side in sides.values():
        side(few)  # Compiles its modules.
    resets = machine.scaled(RESETS)
    successes = prepare(resets)
    costs = machine.in_turns({name: partial(side, successes) for name, side in sides.items()})
    work = f"`score` of {TASKS * len(RATES) * RUNS * resets:,} trials"
    peer = f"fieldtrial {PEERS['fieldtrial']} `import` and `analyze`"
    return [Row(work, costs["robotrial"], peer, costs["fieldtrial"], "at least", 10)]


def plan_rows(machine: Machine) -> list[Row]:
    fieldtrial = machine.installed("fieldtrial") / "fieldtrial"
    verdikt = machine.installed("verdikt-eval") / "verdikt"
    commands = {
        "robotrial": (ROBOTRIAL, "plan --baseline 0.55 --candidate 0.75"),
        f"fieldtrial {PEERS['fieldtrial']} `power`": (fieldtrial, "power --p1 0.55 --p2 0.75"),
        f"verdikt-eval {PEERS['verdikt-eval']} `plan`": (verdikt, "plan --p0 0.55 --mde 0.2"),
    }

    def plan(program: Path, arguments: str) -> Cost:
        return machine.timed(program, *arguments.split())[0]

    sides = {name: partial(plan, *command) for name, command in commands.items()}
    for side in sides.values():
        side()  # Compiles its modules.
    costs = machine.in_turns(sides)
    ours = costs.pop("robotrial")
    return [Row("`plan` for two rates", ours, *peer, "above", 1) for peer in costs.items()]


def _write_trials(resets: int, ours: Path, theirs: Path) -> Counter[str]:
    """The same made-up trials in each tool's columns. Returns each policy's successes."""
    draw = random.Random(0).random
    trials = [
        (task, policy, run, reset, int(draw() < RATES[policy]))
        for task, policy, run, reset in product(range(TASKS), RATES, range(RUNS), range(resets))
    ]
    renamed = [(f"task={t},reset={r}", policy, success) for t, policy, _, r, success in trials]
    for path, lines in (
        (ours, [("task", "policy", "run", "reset", "success"), *trials]),
        (theirs, [("condition", "arm", "success"), *renamed]),
    ):
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(lines)
    return Counter(policy for _, policy, success in renamed if success)


def _design(resets: int) -> dict[str, object]:
    """fieldtrial has no training runs, so they are its replicates."""
    factors = {"task": {"range": [0, TASKS - 1]}, "reset": {"range": [0, resets - 1]}}
    return {
        "fieldtrial": 1,
        "name": "speed",
        "rubric": {"stages": [{"id": "done", "label": "Done"}], "success": "done"},
        "arms": [{"id": policy} for policy in RATES],
        "conditions": {"factors": factors, "replicates": RUNS},
        "design": {"type": "randomized_block", "seed": 0},
        "analysis": {"primary": {"comparison": {"treatment": "dp", "control": "act"}}},
    }
