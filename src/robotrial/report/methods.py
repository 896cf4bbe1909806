"""A paper's methods paragraph, from only what applies to these results."""

import math
from collections.abc import Iterable, Iterator

from robotrial.analysis.results import Estimate, Results, Verdict
from robotrial.errors import counted, joined
from robotrial.extensions import interval_method
from robotrial.protocol.metrics import PROGRESS, mode_metric
from robotrial.protocol.schema import SUCCESS
from robotrial.report.columns import label_notes
from robotrial.report.dossier import Dossier, Operation
from robotrial.report.funnel import stage_methods
from robotrial.report.operator_rules import blocking, exclusion_rule
from robotrial.report.ranking import is_adjusted, ranking_methods
from robotrial.report.rivals import WholeClaim, as_one
from robotrial.report.rounding import percent
from robotrial.report.standing import mode_of
from robotrial.report.stopping import stopping_methods
from robotrial.report.titles import measured_claims, title_of

CLUSTERS = {
    "start": "Trials that began from the same start were counted as one cluster.",
    "reset id": "In averages over tasks, trials with one reset id were counted as one cluster.",
    "task": "Averages over tasks took the tasks as a sample, with a t interval across them.",
}
STANDING = {
    "exploratory": "This analysis is exploratory: it followed no preregistered protocol.",
    "pilot": "These are pilot results, which are not evidence for any claim.",
    "progress": "This is a progress report on an unfinished study, and gives no verdict.",
}


def methods(results: Results, dossier: Dossier) -> str:
    parts = (
        _standing(results, dossier),
        _design(results),
        stage_methods(results),
        [f"The tasks came from the suite {dossier.suite}."] if dossier.suite else [],
        _operation(dossier.operation),
        _intervals(results),
        stopping_methods(results),
        _rules(results),
        _gaps(results),
        _additions(results),
    )
    version = f" {dossier.versions['robotrial']}" if "robotrial" in dossier.versions else ""
    sentences = [sentence for part in parts for sentence in part]
    return " ".join([*sentences, f"The analysis was made with robotrial{version}."])


def _standing(results: Results, dossier: Dossier) -> Iterator[str]:
    mode = mode_of(results)
    if results.rehearsal:
        yield "This is a rehearsal, and is not evidence for any claim."
    if mode in STANDING:
        yield STANDING[mode]
    if results.verdict is Verdict.INVALID:
        failed = joined(check.name for check in results.checks if check.status == "fail")
        yield f"The study is invalid, as the measurement failed a check ({failed})."
    if dossier.digest and mode in ("confirmatory", "progress"):
        yield f"The protocol was frozen before the trials were recorded (digest {dossier.digest})."
    if results.amendments:
        yield f"The record holds {counted(results.amendments, 'amendment')} to the protocol."
    if results.amended:
        yield (
            "The analysis was amended after outcomes existed; the result as first frozen is "
            "primary, and the amended one is reported beside it."
        )
    if results.early_looks:
        looks = counted(results.early_looks, "unplanned look" if results.stopping else "early look")
        yield f"The record holds {looks} at the results, for which no interval is adjusted."


def _design(results: Results) -> Iterator[str]:
    cells = results.cells
    if not cells:
        return
    trials = counted(sum(cell.trials for cell in cells), "trial")
    sizes = [(factor, len({c.levels[factor] for c in cells})) for factor in results.factors]
    factors = "; ".join(f"{factor}: {counted(size, 'level')}" for factor, size in sizes)
    detail = f" ({factors})" if len(sizes) > 1 else ""
    if len(cells) < (combinations := math.prod(size for _, size in sizes)):
        detail += f", of the {combinations:,} that these levels could form"
    yield f"We analysed {trials} in {counted(len(cells), 'condition')}{detail}."
    each = _range((run.trials for cell in cells for run in cell.runs), "trial")
    if any(len(cell.runs) > 1 for cell in cells):
        trained = [cell for cell in cells if cell.role != "reference" or len(cell.runs) > 1]
        runs = _range((len(cell.runs) for cell in trained), "training run")
        which = "Each condition" + (" that is not a reference" if len(trained) < len(cells) else "")
        yield (
            f"{which} had {runs}, with {each} a run. A condition's rate is the mean over "
            "its runs, and episodes were not pooled across runs."
        )
    elif len(cells) > 1:
        yield (
            f"Each condition had {each}. Variation between training runs was not estimated, so "
            "the results hold for the policies as tested, not for the methods behind them."
        )
    estimates = (*results.claims, *results.contrasts)
    averaged = [factor for estimate in estimates for factor in estimate.averaged_over]
    if results.averages and results.task_factor:
        averaged.append(results.task_factor)
    if averaged:
        yield f"Averages over {joined(dict.fromkeys(averaged))} weight the levels equally."
    formed = [e for e in estimates if e.method and e.second is not None]
    if paired := [e for e in formed if e.paired]:
        which = "Comparisons" if paired == formed else f"{len(paired)} of {len(formed)} comparisons"
        basis = {
            "starts": "reset, and the recorded start states were checked to match",
            "keys": "declared keys alone; start states were not checked",
        }
        yield f"{which} used trials paired by {basis[results.pairing]}."


def _operation(operation: Operation | None) -> Iterator[str]:
    if operation is None:
        return
    operator = operation.operator
    yield f"An operator judged each trial by version {operator.rubric_version} of the rubric."
    yield blocking(operator, operation.conditions)
    yield exclusion_rule(operator)
    excluded = sum(attempt.status == "excluded" for attempt in operation.attempts)
    if excluded and operator.replace_excluded:
        yield f"We excluded and replaced {counted(excluded, 'attempt')}."


def _range(values: Iterable[int], noun: str) -> str:
    numbers = sorted(set(values)) or [0]
    return (f"{numbers[0]:,} to " if len(numbers) > 1 else "") + counted(numbers[-1], noun)


def _intervals(results: Results) -> Iterator[str]:
    claims = measured_claims(results)
    levels = tuple(claim for claim in claims if claim.kind == "level")
    differences = tuple(claim for claim in claims if claim.kind != "level")
    groups: dict[str, tuple[Estimate, ...]] = {
        "claims without a comparison" if differences else "claims": levels,
        "claims about a difference": differences,
        "each condition's rate": results.cells,
        "averages over tasks": results.averages,
        "numeric metrics": tuple(cell for metric in results.metrics for cell in metric.cells),
        "contrasts": results.contrasts,
        "diagnostics": results.diagnostics,
    }
    uses: dict[str, dict[str, None]] = {}
    for group, estimates in groups.items():
        used = dict.fromkeys(estimate.method for estimate in estimates if estimate.method)
        for method in used:
            part = "some conditions' rates" if estimates is results.cells else f"some {group}"
            uses.setdefault(method, {})[part if len(used) > 1 else group] = None
    if any(len(cell.runs) > 1 for cell in results.cells):
        uses.setdefault("clopper-pearson", {})["each run's rate"] = None
    if uses:
        choices = "; ".join(
            f"{interval_method(method).citation} for {joined(where)}"
            for method, where in uses.items()
        )
        yield f"Intervals are two-sided at {percent(results.confidence)}: {choices}."
    clustered = {by for estimates in groups.values() for e in estimates for by in e.clustered_by}
    yield from (sentence for by, sentence in CLUSTERS.items() if by in clustered)
    if "crossed-t" in uses:
        yield "The crossed t interval is approximate, with no guarantee of its coverage."
    if is_adjusted(results):
        yield from ranking_methods(results)
    elif len((*claims, *results.contrasts, *results.diagnostics)) > 1:
        yield "No interval is adjusted for multiple comparisons."
    if any(estimate.bootstrap for estimates in groups.values() for estimate in estimates):
        yield (
            f"Percentile bootstrap intervals ({results.bootstrap_draws:,} draws, seed "
            f"{results.bootstrap_seed}) are descriptive and decide nothing."
        )


def _rules(results: Results) -> Iterator[str]:
    if mode_of(results) != "confirmatory":
        return
    claims = measured_claims(results)
    for claim in as_one(claims):
        if isinstance(claim, WholeClaim):
            yield (
                f'The claim "{claim.name}" was to be supported if {claim.supported_if} against '
                f"each of {len(claim.parts):,} rivals, which needs no adjustment for their number "
                f"(Berger 1982), and refuted if {claim.refuted_if} against any."
            )
            continue
        yield (
            f'The claim "{title_of(claim)}" was to be supported if {claim.supported_if}, and '
            f"refuted if {claim.refuted_if}."
        )
    if claims:
        yield "In these rules, lower and upper are the interval's ends, and rates are fractions."
    if metrics := {claim.metric for claim in claims} - {SUCCESS}:
        shares = [s for funnel in results.funnel for s in (*funnel.stages, *funnel.failure_modes)]
        whole = {PROGRESS, *(name for s in shares for name in (s.name, mode_metric(s.name)))}
        broke_off = "" if shares and metrics <= whole else "broke off, or "
        yield (
            f"Support for a claim on a metric had to hold with any episode that {broke_off}had "
            f"no finite value{',' if broke_off else ''} counted at its worst."
        )
    if audits := len(results.claims) - len(measured_claims(results)):
        yield f"Support also required {counted(audits, 'environment audit')} with no failed check."


def _gaps(results: Results) -> Iterator[str]:
    cells = results.cells
    if errors := sum(cell.errors for cell in cells):
        if results.without_errors:
            handling = "counted as failures; the analysis without them is reported alongside"
        else:
            handling = "listed apart in the table of conditions"
        yield f"Trials that ended in an error ({errors:,}) are {handling}."
    if excluded := sum(cell.excluded for cell in cells):
        yield f"We excluded {counted(excluded, 'trial')}."
    if missing := sum(cell.mean is None for cell in cells):
        yield f"We report the rate of {counted(missing, 'condition')} as missing."
    if partial := sum(cell.mean is not None and not cell.complete for cell in cells):
        yield f"For {counted(partial, 'incomplete condition')}, the rate covers the trials so far."


def _additions(results: Results) -> Iterator[str]:
    if results.diagnostics:
        yield (
            "Diagnostics compare each pair of episodes on the initial samples in which both were "
            "active; a pair with no such sample is missing."
        )
    yield from label_notes((*results.claims, *results.contrasts, *results.diagnostics))
    roles = {cell.role for cell in results.cells}
    if "reference" in roles:
        yield (
            "Privileged reference conditions were neither ranked nor averaged with the others. "
            "They are evidence that a task is feasible, and neither baselines nor upper bounds."
        )
    estimates = (*results.claims, *results.contrasts, *results.diagnostics)
    if "post hoc" in roles or any(estimate.post_hoc for estimate in estimates):
        yield "What was added after the freeze is labelled post hoc."
