"""A plan as terminal text: the answer, its tables, the power curve, and what to do next."""

import shutil
import textwrap
from collections.abc import Iterator

from robotrial.analysis.planning import Plan, StudyPlan, wording
from robotrial.analysis.planning.wording import percent, size_text
from robotrial.report.planning import tables
from robotrial.report.planning.chart import chart

_WIDEST = 100
_NARROWEST = 60
_HIGH_KILL_RATE = 0.1


def plan_text(result: Plan | StudyPlan, folder: str = "DIR") -> str:
    """`folder` is a study's, as it would be typed in a command."""
    if isinstance(result, Plan):
        parts = [*_claim(result, in_study=False), _next(_steps_from_rates(result))]
    else:
        parts = [part for claim in result.claims for part in _claim(claim, in_study=True)]
        if not result.claims:
            parts.append(_wrapped(result.sentences()[0]))
        if result.budget:
            parts += map(_wrapped, wording.robot_time(result.budget))
        parts.append(_next(_steps_in_study(result, folder)))
    return "\n\n".join(part for part in parts if part)


def _claim(plan: Plan, *, in_study: bool) -> Iterator[str]:
    yield _wrapped((f'Claim "{plan.name}": ' if in_study else "") + wording.answer(plan))
    time = wording.robot_time(plan.budget) if plan.budget and not in_study else ()
    yield _wrapped(" ".join((*wording.risks(plan), *time, *wording.what_fits(plan))))
    yield tables.settings(plan)
    yield tables.outcomes(plan)
    yield tables.sensitivity(plan)
    yield tables.runs_by_resets(plan)
    yield chart(plan)
    yield "\n".join(_wrapped(note, "Note: ") for note in (*plan.assumptions, *plan.notes))


def _steps_from_rates(plan: Plan) -> Iterator[str]:
    yield from _mends(plan)
    if plan.trials_per_arm is not None and plan.refuted_if is None:
        yield "Add --refuted-if RULE to see how often a kill rule would fire."
    unsound = plan.false_positive is None or wording.too_lenient(plan) or wording.by_luck(plan)
    if plan.trials_needed is not None and not unsound:
        size = max(plan.stable_from or plan.trials_needed, plan.trials_per_arm or 0)
        yield f'Run `robotrial new DIR --template compare`, and set resets = "1000-{999 + size}".'


def _steps_in_study(study: StudyPlan, folder: str) -> Iterator[str]:
    several = len(study.claims) > 1
    for plan in study.claims:
        yield from (f'"{plan.name}": {mend}' if several else mend for mend in _mends(plan))
    if any(plan.source is None and plan.metric == "success" for plan in study.claims):
        yield f"For power, give each claim an assume table, or run `robotrial pilot {folder}`."
    if any(plan.source == "pilot" for plan in study.claims):
        yield "Replace the pilot's rates with an assume table: the smallest effect worth finding."
    yield f"When the size is right, `robotrial freeze {folder}` stores this plan."


def _mends(plan: Plan) -> Iterator[str]:
    if plan.source is None:
        return
    target = percent(plan.target_power)
    if wording.too_lenient(plan):
        yield (
            'Bound the interval in the rule, as "lower > X" does.'
            if wording.on_estimate_alone(plan)
            else "For fewer false positives, try more trials, a stricter rule or another interval."
        )
    if plan.trials_needed is None or wording.by_luck(plan):
        yield from _when_out_of_reach(plan)
    elif plan.power is not None and plan.power < plan.target_power:
        size = plan.stable_from or plan.trials_needed
        if size > (plan.trials_per_arm or 0):
            yield f"For {target} power, use {size_text(plan, size)}."
    if plan.kill_rate is not None and plan.kill_rate > _HIGH_KILL_RATE and plan.limit_power == 1:
        yield "The kill rule often refutes a true claim. Add trials, or make it harder to meet."


def _when_out_of_reach(plan: Plan) -> Iterator[str]:
    if (plan.power or 0) >= plan.target_power and not wording.by_luck(plan):
        return
    if wording.falls_short(plan):
        yield "More trials cannot mend this. Change the rule's threshold, or the rates it is for."
    elif plan.runs > 1:
        yield "Train more runs: resets cannot average out what differs between trainings."
    else:
        yield "Plan for a larger effect, or try a larger size to see its power."


def _next(steps: Iterator[str]) -> str:
    return "\n".join(_wrapped(step, "Next: ") for step in steps)


def _wrapped(text: str, label: str = "") -> str:
    width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)
    return textwrap.fill(
        text,
        width,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
        break_long_words=False,
    )
