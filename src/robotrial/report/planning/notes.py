"""A plan's assumptions and caveats as sentences, and the text that a lock keeps of a plan."""

import re
from collections.abc import Iterator
from dataclasses import replace

from robotrial.analysis.planning import Plan, StudyPlan
from robotrial.analysis.planning.notes import (
    Assumed,
    AssumedTopic,
    PilotCount,
    RatesFromPilot,
    SimulationLimit,
)
from robotrial.analysis.planning.truths import as_written
from robotrial.errors import MOST_NAMED, listing
from robotrial.protocol.rules import Rule
from robotrial.protocol.selection import label
from robotrial.report.planning.readable import ReadablePlan, ReadableStudyPlan
from robotrial.report.planning.sentences import (
    NO_CLAIMS,
    answer,
    by_luck,
    chance,
    effect_text,
    is_in_sds,
    percent,
    points,
    risks,
    robot_time,
    size_text,
    too_lenient,
    warning,
)
from robotrial.report.planning.stopping import all_claims, savings
from robotrial.stats import clopper_pearson

_UNCORRELATED = (
    "Outcomes from one reset are taken as uncorrelated. If some starts are harder than others, "
)
_ASSUMED: dict[AssumedTopic, str] = {
    "unequal resets": (
        "The cells have {0:,} to {1:,} resets. Sizes are those of the largest cell, with the "
        "others in proportion."
    ),
    "unequal runs": "The cells have {0} to {1} runs, and each is planned with its own.",
    "shared reset ids": (
        "The tasks share reset ids, so the interval is clustered by id. Power is for tasks that "
        "draw unrelated starts from an id, and is lower if they draw alike."
    ),
    "assume table unused": (
        "The assume table has no means and sd, so it is not used for {metric}."
    ),
    "correlation unused": (
        "No two trials of this claim share a reset, so its correlation is not used."
    ),
    "correlation capped": "The pilot's rates admit a correlation of {0:.2f} at most.",
    "uncorrelated, paired": _UNCORRELATED + "power is usually higher.",
    "uncorrelated, unpaired": _UNCORRELATED + "power may be lower.",
    "run SD unused": "Each cell has one checkpoint, so run_sd is not used.",
    "no run SD": (
        "No run_sd is assumed, so these figures are the best case, in which every training is "
        "as good as the next."
    ),
    "run SD from pilot": (
        "The SD between runs, {0} points, comes from the pilot, whose few runs show it only "
        "roughly."
    ),
    "run spread from pilot": (
        "The SD between runs, {0:.3g}, comes from the pilot, whose few runs show it only roughly."
    ),
    "means from pilot": (
        "The means come from the pilot's {0:,} values of {metric}. A small pilot is noisy, and "
        "power at its means is often too high."
    ),
    "SD from pilot": "The SD of one trial, {0:.3g}, comes from the pilot's {1:,} values.",
    "values missing": (
        "In the pilot, about {0:.0%} of resets gave {metric} a value that counts. The SD is raised "
        "to allow for the rest."
    ),
    "no task SD": (
        "No task_sd is assumed, so these figures are the best case, in which every task has the "
        "same true effect. Where tasks differ, more tasks help and more resets barely do."
    ),
    "task SD unused": "The claim is not about a sample of tasks, so task_sd is not used.",
}


def worded(plan: Plan) -> Plan:
    """The plan as users get it, with `assumptions` and `notes` as sentences."""
    notes = (*findings(plan), *caveats(plan))
    words = replace(plan, assumptions=tuple(assumptions(plan)), notes=notes, warning=warning(plan))
    return ReadablePlan(**vars(words))


def worded_study(study: StudyPlan) -> StudyPlan:
    """The study's plan with each claim `worded`, as users get it and as a lock stores it."""
    return replace(ReadableStudyPlan(**vars(study)), claims=tuple(map(worded, study.claims)))


def lock_text(study: StudyPlan) -> tuple[str, ...]:
    """The lock's `plan_text`: one short paragraph a claim, then the study's robot time."""
    paragraphs = [
        " ".join(
            (
                f'Claim "{plan.name}":',
                answer(plan),
                *findings(plan),
                *risks(plan),
                *assumptions(plan),
            )
        )
        for plan in study.claims
    ]
    time = robot_time(study.budget) if study.budget else ()
    return (*(paragraphs or [NO_CLAIMS]), *all_claims(study), *time)


def findings(plan: Plan) -> Iterator[str]:
    """What else a plan found: what looks and a metric save, and the runs that show a collapse."""
    yield from savings(plan)
    if alone := plan.success_alone:
        needed = plan.stopping.fixed_trials if plan.stopping else plan.trials_needed
        rates = " against ".join(map(percent, alone.rates))
        takes = (
            f"takes {size_text(plan, alone.trials_needed)}"
            if alone.trials_needed
            else f"never reaches {percent(plan.target_power)} power"
        )
        change = ""
        if needed and alone.trials_needed:
            saved = 1 - needed / alone.trials_needed
            change = f": {plan.metric} takes {abs(saved):.0%} {'fewer' if saved >= 0 else 'more'}"
        without = " without looks" if plan.stopping else ""
        yield f'On success alone, at {rates}, "{alone.supported_if}" {takes}{without}{change}.'
    if (collapse := plan.collapse) and collapse.runs_needed > plan.runs:
        yield (
            f"If {collapse.share:.0%} of the better side's trainings collapsed, the gain would be "
            f"gone, and {plan.runs} runs would all miss them in {chance(collapse.missed)} of "
            f"studies. It takes {collapse.runs_needed:,} runs to bring that under 5%."
        )


def assumptions(plan: Plan) -> Iterator[str]:
    """What the plan took from a pilot, or for granted."""
    for note in plan.caveats:
        match note:
            case Assumed("run SD from pilot" as topic, (sd,)):
                yield _ASSUMED[topic].format(points(round(sd, 3)).lstrip("+"))
            case Assumed(topic, values):
                yield _ASSUMED[topic].format(*values, metric=plan.metric)
            case RatesFromPilot(cells):
                yield (
                    f"The rates come from the pilot: {listing(map(_count, cells), MOST_NAMED)}. A "
                    "small pilot is noisy, and power at its rates is often too high."
                )


def _count(cell: PilotCount) -> str:
    count = f"{label(cell.levels)} {cell.successes}/{cell.trials}"
    if cell.runs > 1:
        return f"{count} over {cell.runs} runs"
    ends = clopper_pearson(cell.successes, cell.trials)
    lower, upper = (percent(round(float(end), 3)) for end in ends)
    return f"{count} (95% interval {lower} to {upper})"


def caveats(plan: Plan) -> Iterator[str]:
    """What the plan's figures could wrongly be taken to show."""
    if is_in_sds(plan):
        return
    yield from _teeth(plan)
    yield from _rule(plan)
    for note in plan.caveats:
        match note:
            case SimulationLimit("flat power", (doubled,)):
                yield (
                    f"Power is nearly flat here ({chance(doubled, plan.target_power)} with twice "
                    "the resets needed), so that size is only a rough figure. More runs are the "
                    "surer way."
                )
            case SimulationLimit("counts drawn"):
                yield (
                    "At this size the simulation draws each run's count instead of each trial, a "
                    "large-sample approximation."
                )
            case SimulationLimit("normal model"):
                yield (
                    "The simulation takes the mean of a run's trials as normal, which is rough "
                    "for a few resets, a rate near 0 or 1, or a skewed metric."
                )
            case SimulationLimit("shared checkpoints"):
                yield (
                    "The sides share checkpoints, yet each side is simulated with its own "
                    "variation between runs. If a good run is good on every side, power is higher."
                )


def _teeth(plan: Plan) -> Iterator[str]:
    """Where power does not rise steadily with the size."""
    if plan.best is not None and plan.trials_per_arm is None:
        size, power = size_text(plan, plan.best.trials), chance(plan.best.power, plan.target_power)
        yield f"The best of the sizes tried is {size}, with {power} power."
    if plan.trials_needed is None or plan.stable_from == plan.trials_needed:
        return
    target = percent(plan.target_power)
    if plan.stopping and not by_luck(plan):
        short = (plan.power or 0) < plan.target_power
        if short and plan.method == "exact" and plan.trials_needed < (plan.trials_per_arm or 0):
            yield (
                "Counts are whole, so power is saw-toothed: a cap of "
                f"{plan.trials_needed:,} reaches {target}, and this larger one falls just short."
            )
    elif plan.stable_from is not None:
        yield (
            f"Counts are whole, so power is saw-toothed: it first reaches {target} at "
            f"{plan.trials_needed:,}, and stays there only from {plan.stable_from:,}."
        )
    elif by_luck(plan):
        yield (
            f"Power reaches {target} only by the luck of a small study: with more trials it tends "
            f"to {percent(plan.limit_power or 0)}, as the true value does not clear the rule."
        )
    elif plan.method == "exact":
        yield f"Power still dips under {target} at {plan.search_limit:,}, where the search ends."


def _rule(plan: Plan) -> Iterator[str]:
    """Where support under the rule would show less than it seems to."""
    if plan.trials_per_arm is None:
        return
    if plan.false_positive is None or plan.false_positive_at is None:
        yield "The rule excludes no true value, so it has no false-positive rate and shows little."
        return
    if too_lenient(plan):
        yield (
            f"A false-positive rate of {chance(plan.false_positive)} is far over the "
            f"{percent((1 - plan.confidence) / 2)} that one end of the interval promises."
        )
    null = as_written(plan.false_positive_at)
    thresholds = Rule.parse(plan.supported_if).thresholds
    conjunction = re.search(r"\b(or|not)\b", plan.supported_if) is None
    for end, operators, word in (("lower", (">", ">="), "above"), ("upper", ("<", "<="), "below")):
        bounds = {n for quantity, op, n in thresholds if quantity == end and op in operators}
        demands = {
            n for quantity, op, n in thresholds if quantity == "estimate" and op in operators
        }
        further = [n for n in demands if n != null and (n > null) == (end == "lower")]
        if bounds == {null} and len(further) == 1 and conjunction:
            yield (
                f"Support would show a true value {word} {effect_text(plan, float(null))}, not "
                f"one {word} {effect_text(plan, float(further[0]))}. That takes "
                f'"{end} {operators[0]} {float(further[0]):g}".'
            )
