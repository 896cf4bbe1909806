"""The tables of a plan."""

from collections.abc import Iterator, Sequence

from robotrial.analysis.planning.results import Plan, VerdictChances
from robotrial.report.document import Column, Table
from robotrial.report.planning.sentences import (
    cap_text,
    chance,
    effect_text,
    percent,
    rates_text,
)
from robotrial.report.planning.stopping import beside_fixed, looks_text


def plan_tables(plan: Plan, prefix: str) -> Iterator[Table]:
    """The tables that apply. `prefix` keeps their names apart from those of other claims."""
    yield _settings(plan, f"{prefix}-settings")
    if plan.stopping and plan.stopping.fixed_trials and plan.power is not None:
        yield _table(f"{prefix}-stopping", "With and without looks", beside_fixed(plan))
    if plan.outcomes and plan.trials_per_arm:
        title = f"Verdicts with {cap_text(plan, plan.trials_per_arm)}"
        yield _table(f"{prefix}-verdicts", title, _outcomes(plan))
    if plan.sensitivity and plan.trials_per_arm:
        title = f"Power with {cap_text(plan, plan.trials_per_arm)}, at other rates"
        yield _table(f"{prefix}-rates", title, _sensitivity(plan))
    if plan.runs_by_resets:
        title = "Power with other numbers of runs and resets" + ", without looks" * bool(
            plan.stopping
        )
        yield _table(f"{prefix}-sizes", title, _runs_by_resets(plan))


def _settings(plan: Plan, name: str) -> Table:
    rows = [("Supported if", plan.supported_if)]
    if plan.refuted_if:
        rows.append(("Refuted if", plan.refuted_if))
    rows.append(("Interval", f"{percent(plan.confidence)} {plan.interval}, {_design(plan)}"))
    if plan.stopping:
        rows.append(("Looks", looks_text(plan.stopping)))
    if plan.simulations is None:
        rows.append(("Computed", "exactly, over all outcomes"))
    else:
        error = "; +/- is one Monte Carlo standard error" if plan.power_error else ""
        rows.append(("Computed", f"from {plan.simulations:,} simulated studies{error}"))
    keys, values = zip(*rows, strict=True)
    columns = Column("Setting", keys, "name"), Column("Value", values, "text")
    return Table(name, "Rules and method", columns)


def _outcomes(plan: Plan) -> list[list[str]]:
    compares = plan.kind != "rate"
    header = ["If the truth is", *(["Effect"] if compares else []), "Supported"]
    header += ["Refuted", "Inconclusive"] if plan.refuted_if else []
    header += ["Mean size"] if plan.stopping else []
    rows = []
    for outcome in plan.outcomes:
        effect = [effect_text(plan, outcome.effect).removesuffix(" points")] if compares else []
        size = [] if outcome.mean_trials is None else [f"{outcome.mean_trials:,.1f}"]
        truth = rates_text(plan, outcome.rates)
        rows.append([truth, *effect, *_chances(outcome, plan.target_power), *size])
    return [header, *rows]


def _sensitivity(plan: Plan) -> list[list[str]]:
    powers = {(o.rates[1:], o.effect): o.supported for o in plan.sensitivity}
    effects = sorted({effect for _, effect in powers})
    corner = {"rate": "True rate", "difference": "Baseline"}.get(plan.kind, "Other cells")
    rows = [[corner, *(effect_text(plan, effect) for effect in effects)]]
    for others in sorted({others for others, _ in powers}):
        found = (powers.get((others, effect)) for effect in effects)
        texts = ("-" if power is None else chance(power, plan.target_power) for power in found)
        rows.append([", ".join(map(percent, others)) or "Power", *texts])
    return rows


def _runs_by_resets(plan: Plan) -> list[list[str]]:
    powers = {(point.runs, point.trials): point.power for point in plan.runs_by_resets}
    sizes = sorted({trials for _, trials in powers})
    rows = [["Runs", *(f"{size:,} resets" for size in sizes)]]
    rows += [
        [str(runs), *(chance(powers[runs, size], plan.target_power) for size in sizes)]
        for runs in sorted({runs for runs, _ in powers})
    ]
    return rows


def _design(plan: Plan) -> str:
    parts = [f"{plan.runs} runs" if plan.runs > 1 else "one checkpoint"]
    if plan.kind != "rate":
        parts = [
            f"{parts[0]} a {'cell' if plan.tasks > 1 else 'side'}",
            "paired" if plan.paired else "unpaired",
        ]
    if plan.sd is not None:
        parts.append(f"SD {plan.sd:.3g}")
    if plan.task_sd is not None:
        parts.append(f"{plan.tasks} sampled tasks with SD {plan.task_sd:.3g}")
    if plan.correlation:
        parts.append(f"correlation {plan.correlation:.3g}")
    if plan.run_sd is not None:
        parts.append(f"run SD {plan.run_sd:.3g}")
    return ", ".join(parts)


def _chances(outcome: VerdictChances, target: float) -> list[str]:
    rest = (outcome.refuted, outcome.inconclusive)
    return [chance(outcome.supported, target), *(chance(p) for p in rest if p is not None)]


def _table(name: str, title: str, rows: Sequence[Sequence[str]]) -> Table:
    """From rows of text, of which the first is the header. The first column names each row."""
    names, *numbers = zip(*rows, strict=True)
    columns = (Column(names[0], names[1:], "name"), *(Column(c[0], c[1:]) for c in numbers))
    return Table(name, title, columns)
