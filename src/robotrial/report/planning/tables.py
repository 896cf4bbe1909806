"""The tables of a plan, as aligned text. A table that does not apply is empty."""

from collections.abc import Sequence

from robotrial.analysis.planning.results import Plan, VerdictChances
from robotrial.analysis.planning.wording import (
    chance,
    effect_text,
    percent,
    points,
    rates_text,
    size_text,
)


def settings(plan: Plan) -> str:
    rows = [("Supported if", plan.supported_if)]
    if plan.refuted_if:
        rows.append(("Refuted if", plan.refuted_if))
    rows.append(("Interval", f"{percent(plan.confidence)} {plan.interval}, {_design(plan)}"))
    if plan.simulations is None:
        rows.append(("Computed", "exactly, over all outcomes"))
    else:
        error = "; +/- is one Monte Carlo standard error" if plan.power_error else ""
        rows.append(("Computed", f"from {plan.simulations:,} simulated studies{error}"))
    return "\n".join(f"  {name:<14}{value}" for name, value in rows)


def outcomes(plan: Plan) -> str:
    if not plan.outcomes or plan.trials_per_arm is None:
        return ""
    effects = plan.kind != "rate"
    header = ["If the truth is", *["effect"] * effects, "supported"]
    header += ["refuted", "inconclusive"] if plan.refuted_if else []
    rows = [
        [rates_text(o.rates), *[points(o.effect)] * effects, *_chances(o, plan.target_power)]
        for o in plan.outcomes
    ]
    return _table(f"Verdicts with {size_text(plan, plan.trials_per_arm)}", [header, *rows])


def sensitivity(plan: Plan) -> str:
    if not plan.sensitivity or plan.trials_per_arm is None:
        return ""
    powers = {(o.rates[1:], o.effect): o.supported for o in plan.sensitivity}
    effects = sorted({effect for _, effect in powers})
    corner = {"rate": "True rate", "difference": "Baseline"}.get(plan.kind, "Other cells")
    rows = [[corner, *(effect_text(plan, effect) for effect in effects)]]
    for others in sorted({others for others, _ in powers}):
        found = (powers.get((others, effect)) for effect in effects)
        texts = ("-" if power is None else chance(power, plan.target_power) for power in found)
        rows.append([", ".join(map(percent, others)) or "Power", *texts])
    return _table(f"Power with {size_text(plan, plan.trials_per_arm)}, at other rates", rows)


def runs_by_resets(plan: Plan) -> str:
    if not plan.runs_by_resets:
        return ""
    powers = {(point.runs, point.trials): point.power for point in plan.runs_by_resets}
    sizes = sorted({trials for _, trials in powers})
    rows = [["Runs", *(f"{size:,} resets" for size in sizes)]]
    rows += [
        [str(runs), *(chance(powers[runs, size], plan.target_power) for size in sizes)]
        for runs in sorted({runs for runs, _ in powers})
    ]
    return _table("Power with other numbers of runs and resets", rows)


def _design(plan: Plan) -> str:
    parts = [f"{plan.runs} runs" if plan.runs > 1 else "one checkpoint"]
    if plan.kind != "rate":
        parts = [
            f"{parts[0]} a {'cell' if plan.tasks > 1 else 'side'}",
            "paired" if plan.paired else "unpaired",
        ]
    if plan.correlation:
        parts.append(f"correlation {plan.correlation:.3g}")
    if plan.run_sd is not None:
        parts.append(f"run SD {plan.run_sd:.3g}")
    return ", ".join(parts)


def _chances(outcome: VerdictChances, target: float) -> list[str]:
    rest = (outcome.refuted, outcome.inconclusive)
    return [chance(outcome.supported, target), *(chance(p) for p in rest if p is not None)]


def _table(title: str, rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in rows
    )
    return "\n".join((title, *lines))
