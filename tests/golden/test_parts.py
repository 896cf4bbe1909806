"""A freeze tells which parts a study uses by the modules that its workers import."""

import json
import subprocess
import sys

import pytest

RUNNER = """
import json, sys, gymnasium
import robotrial.envs.contracts, robotrial.latency.wall, robotrial.learn
import robotrial.training.jobs
import robotrial.running.worker, robotrial.running.probe, robotrial.running.scheduled
from robotrial.parts import parts_used

def added(code):
    before = parts_used(list(sys.modules))
    exec(code)
    return [part.rpartition("-")[0] for part in parts_used(list(sys.modules)) if part not in before]

print(json.dumps([parts_used(list(sys.modules)), *map(added, sys.argv[1:])]))
"""
USES = {
    "underwater": "gymnasium.make('robotrial/PullLever-v0')",
    "drawer": "gymnasium.make('robotrial/Drawer-v0')",
    "pick-place": "gymnasium.make('robotrial/PickPlace-v0')",
    "flow": "from robotrial.learn.flow import FlowPolicy",
    "baselines": "from robotrial.learn import Policy",
    "schedulers": "robotrial.latency.SCHEDULERS",
}


@pytest.mark.parametrize("order", [list(USES), ["schedulers", "pick-place", "flow", "drawer"]])
def test_the_runner_imports_no_part_and_each_use_adds_its_own(order):
    printed = subprocess.check_output([sys.executable, "-c", RUNNER, *map(USES.get, order)])
    assert json.loads(printed) == [[], *([part] for part in order)]
