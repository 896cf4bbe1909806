"""Six tasks for a floating vehicle with an arm, after the WasserMan benchmark (Belov, Erkhov,
Parsegov and Osinenko, 2026, arXiv:2610.04536). Scores do not carry over between the two."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from robotrial.envs.underwater.task import Task

# Each id, with its module under tasks/ and its time limit in steps.
SUITE = {
    "robotrial/PressButton-v0": ("button", 470),
    "robotrial/RotateValve-v0": ("valve", 2240),
    "robotrial/OpenHatch-v0": ("hatch", 1790),
    "robotrial/CollectShell-v0": ("shell", 7190),
    "robotrial/PushSlider-v0": ("slider", 1790),
    "robotrial/PullLever-v0": ("lever", 1790),
}
VERSIONS = (0, 1)
# The ids of every version, each with its task, its time limit and its version.
IDS = {
    f"{name.removesuffix('-v0')}-v{version}": (task, steps, version)
    for version in VERSIONS
    for name, (task, steps) in SUITE.items()
}


def load_task(name: str, version: int = 0) -> "Task":
    """The task of the module of that name under tasks/, as that version of its id sets it."""
    task: Task = import_module(f"{__name__}.tasks.{name}").TASK
    if version:
        task = import_module(f"{__name__}.tasks.v{version}").TASKS[name]
    return task
