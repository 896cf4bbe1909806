"""What a plan says of stopping early: its savings beside a fixed design, and its looks."""

from collections.abc import Iterator

from robotrial.analysis.planning.results import Plan, StoppingPlan
from robotrial.analysis.planning.study import StudyPlan
from robotrial.errors import counted
from robotrial.protocol.planning import Planning
from robotrial.protocol.schema import Analysis
from robotrial.report.planning.sentences import chance, on_average, size_text


def savings(plan: Plan) -> Iterator[str]:
    """The mean size beside the fixed one, and where looks save little."""
    stopping, expected = plan.stopping, plan.expected_trials
    if stopping is None or expected is None or plan.trials_per_arm is None:
        return
    means = on_average(expected, lambda mean: f"{mean:,.0f}")
    fixed = stopping.fixed_trials
    beside = f" Without looks, it needs {size_text(plan, fixed)}." if fixed else ""
    if len(stopping.looks) == 1:
        yield "That leaves no room for an earlier look, so the study runs every reset."
    else:
        yield f"Of those {plan.trials_per_arm:,}, it uses {means}.{beside}"
    without, more = stopping.power_without_looks, stopping.power_with_more_resets
    if plan.power is None or without is None:
        return
    if more is not None:
        what = "trainings" if plan.task_sd is None else "tasks"
        yield (
            f"More resets cannot average out what differs between {what}. Without looks, power is "
            f"{chance(without)} at this size, and {chance(more)} with ten times the resets."
        )
    elif plan.power < plan.target_power <= without:
        yield (
            "Looks need a higher cap than a fixed design: without them, this size has "
            f"{chance(without)} power."
        )


def all_claims(study: StudyPlan) -> Iterator[str]:
    """What holds for a study as a whole, if it has several claims."""
    if len(study.claims) < 2:
        return
    if study.power_of_all is not None:
        yield (
            f"The study is supported only if all {len(study.claims)} claims are. If they are "
            f"independent, that has a chance of {chance(study.power_of_all)}. Claims that share a "
            "side tend to hold together, which raises it."
        )
    if study.expected_trials:
        means = on_average(study.expected_trials, lambda mean: f"{mean:,.0f} resets")
        yield (
            "Each claim's figures are for that claim alone. The study stops when all are settled, "
            f"which for independent claims takes {means}."
        )


def beside_fixed(plan: Plan) -> list[list[str]]:
    """The rows of a table, of which the first is the header."""
    stopping, expected, budget = plan.stopping, plan.expected_trials, plan.budget
    assert stopping is not None
    assert expected is not None
    fixed = f"{stopping.fixed_trials:,}"
    rows = [
        ["Design", "With looks", "Without"],
        ["Size at most", f"{plan.trials_per_arm:,}", fixed],
    ]
    null = "on the threshold" if expected.at_threshold else "no effect"
    cases = {"on average, as planned": "planned", f"on average, {null}": "no_effect"}
    for case, field in cases.items():
        if (mean := getattr(expected, field)) is not None:
            rows.append([f"Size {case}", f"{mean:,.1f}", fixed])
    if budget and budget.expected_hours and budget.fixed_hours:
        hours = {"at most": budget.hours}
        hours |= {case: getattr(budget.expected_hours, field) for case, field in cases.items()}
        rows += [
            [f"Robot-hours {case}", f"{value:,.2f}", f"{budget.fixed_hours:,.2f}"]
            for case, value in hours.items()
            if value is not None
        ]
    chances = {
        "Power": (plan.power, stopping.fixed_power),
        "False positives": (plan.false_positive, stopping.fixed_false_positive),
    }
    for name, (own, other) in chances.items():
        if own is not None and other is not None:
            rows.append([name, chance(own, plan.target_power), chance(other, plan.target_power)])
    return rows


def looks_text(stopping: StoppingPlan) -> str:
    first, last = stopping.looks[0], stopping.looks[-1]
    if first is last:
        return "only the last, as the cap leaves no room for an earlier one"
    return (
        f"{counted(len(stopping.looks), 'look')}, from {first.resets:,} to {last.resets:,} resets; "
        f"support takes z over {first.support_z:.2f} at the first and {last.support_z:.2f} at the "
        "last"
    )


def protocol_lines(plan: Plan) -> str:
    """The lines of protocol.toml that give a study this plan's looks."""
    assert plan.stopping is not None
    enough = (plan.power or 0) >= plan.target_power
    size = (plan.trials_per_arm if enough else plan.trials_needed) or 0
    tables = [
        f'[setup]\nresets = "1000-{999 + size}"',
        f"[stopping]\nevery = {plan.stopping.every}",
    ]
    if plan.target_power != Planning().power:
        tables.append(f"[plan]\npower = {plan.target_power}")
    if plan.confidence != Analysis().confidence:
        tables.append(f"[analysis]\nconfidence = {plan.confidence}")
    return "\n\n".join(tables)
