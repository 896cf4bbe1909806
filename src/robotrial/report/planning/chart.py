"""The power curve in a few lines of ASCII, which every terminal and log can show."""

import numpy as np

from robotrial.analysis.planning.results import Plan
from robotrial.report.document import Listing, Section
from robotrial.report.planning.sentences import percent

_COLUMNS = 49
_STEPS = 10
_MARGIN = 6


def chart(plan: Plan) -> Section:
    """Power by size, as a section that is empty if the plan has no curve."""
    if not plan.power_curve:
        return Section("", ())
    sizes = [point.trials for point in plan.power_curve]
    at = np.linspace(0, sizes[-1], _COLUMNS)
    within = at[:, None] + np.linspace(-0.5, 0.5, 9) * at[1]  # A column averages over its teeth.
    powers = np.interp(within, sizes, [point.power for point in plan.power_curve])
    heights = powers.mean(axis=1) * _STEPS
    target = round(plan.target_power * _STEPS)
    grid = [["-" if step == target else " "] * _COLUMNS for step in range(_STEPS + 1)]
    for column in np.flatnonzero(at >= sizes[0]).tolist():
        grid[round(float(heights[column]))][column] = "*"
    legend = ""
    if plan.trials_per_arm is not None and plan.power is not None:
        column = round(plan.trials_per_arm / sizes[-1] * (_COLUMNS - 1))
        grid[round(plan.power * _STEPS)][column] = "O"
        legend = f"; O is {plan.trials_per_arm:,}"
    lines = [
        f"{_tick(step, target, plan):>{_MARGIN - 2}} |{''.join(grid[step])}".rstrip()
        for step in range(_STEPS, -1, -1)
    ]
    title = f"Power by {size_name(plan)} (--- is the target{legend})"
    return Section(title, (Listing("", "\n".join((*lines, *_axis(sizes[-1])))),))


def size_name(plan: Plan) -> str:
    if plan.paired or plan.method == "simulation":
        return "resets a task" if plan.tasks > 1 else "resets"
    return "trials" if plan.kind == "rate" else "trials a side"


def _tick(step: int, target: int, plan: Plan) -> str:
    if step == target:
        return percent(plan.target_power)
    return f"{step / _STEPS:.0%}" if step in (0, _STEPS // 2, _STEPS) else ""


def _axis(largest: int) -> tuple[str, str]:
    half = _COLUMNS // 2
    labels = f"{0:<{half}}{largest // 2:<{half},}{largest:,}"
    return " " * _MARGIN + "+" + ("-" * (half - 1) + "+") * 2, " " * _MARGIN + labels
