"""Plan a claim from rates alone, without a protocol."""

from fractions import Fraction

from robotrial.analysis.methods import design_of, fitting_methods
from robotrial.analysis.planning import arguments
from robotrial.analysis.planning.assessment import assess
from robotrial.analysis.planning.boundaries import StoppingRule, WatchedClaim
from robotrial.analysis.planning.budget import Cost
from robotrial.analysis.planning.criteria import limit
from robotrial.analysis.planning.design import DEFAULT_SEED, PlannedCell, PlannedDesign
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.results import Plan
from robotrial.analysis.planning.truths import KINDS, Truth
from robotrial.errors import InputError, listing, refusal
from robotrial.protocol.planning import HIGHEST_POWER, LOWEST_POWER
from robotrial.protocol.resets import MOST_RESETS
from robotrial.protocol.rules import Rule
from robotrial.protocol.stopping import USUAL_EVERY
from robotrial.stats.checks import whole

MOST_RUNS = 100
MOST_CELLS = 10_000
USUAL_RUNS = 3


def plan(
    baseline: float | None = None,
    candidate: float | None = None,
    *,
    rate: float | None = None,
    trials: int | None = None,
    supported_if: str | Rule | None = None,
    refuted_if: str | Rule | None = None,
    power: float = 0.8,
    confidence: float = 0.95,
    interval: str | None = None,
    correlation: float | None = None,
    runs: int | None = None,
    run_sd: float | None = None,
    seconds_per_trial: float | None = None,
    cells: int | None = None,
    budget_hours: float | None = None,
    stop_early: bool = False,
    every: int | None = None,
    seed: int = DEFAULT_SEED,
    tables: bool = True,
) -> Plan:
    """The size that a claim needs under its own rule, and its risks at that size or at `trials`.

    The claim is about `candidate` minus `baseline`, or about one `rate`. `supported_if` defaults to
    an interval that excludes zero on the candidate's side. A `correlation`, even 0, makes the sides
    share resets. `run_sd` is the SD of the true rate across `runs` trainings a side (default 3),
    which all meet the same `trials` resets. `cells` counts the conditions of the whole study, for
    its robot time. `stop_early` plans a study with a look after `every` resets (default 5), whose
    size is the most that it runs. `tables=False` leaves out the sensitivity table
    and the curves.

        plan(0.55, 0.75, supported_if="lower > 0 and estimate >= 0.10").trials_per_arm  # 89
    """
    truth = _truth(baseline, candidate, rate)
    confidence = arguments.number("confidence", confidence, 0.5, 0.9999, 0.95)
    design = _design(truth, confidence, interval, correlation, runs, run_sd, seed)
    support = _support(supported_if, truth)
    kill = None if refuted_if is None else arguments.rule("refuted_if", refuted_if, truth)
    if kill:
        arguments.exclusive(support, kill, truth)
    power = arguments.number("power", power, LOWEST_POWER, HIGHEST_POWER, 0.8)
    if trials is None and budget_hours is None:
        _check_something_to_find(support, truth, confidence, power)
    question = PlanQuestion(
        design=design,
        truth=truth,
        source="assumed",
        supported_if=support,
        refuted_if=kill,
        target_power=power,
        trials=None if trials is None else whole("`trials`", trials, MOST_RESETS),
        cost=_cost(design, seconds_per_trial, cells, budget_hours),
        stopping=_stopping(stop_early, every, support, design, power),
    )
    return assess(question, tables=tables)


def _stopping(
    stop_early: bool, every: int | None, support: Rule, design: PlannedDesign, power: float
) -> StoppingRule | None:
    if not isinstance(stop_early, bool):
        raise refusal("`stop_early`", stop_early, "Give True or False.")
    if not stop_early:
        if every is not None:
            raise InputError("`every` needs `stop_early`: a fixed design has no looks.")
        return None
    every = USUAL_EVERY if every is None else whole("`every`", every, MOST_RESETS)
    return StoppingRule((WatchedClaim("", support, design),), every, power)


def _truth(baseline: float | None, candidate: float | None, rate: float | None) -> Truth:
    named = {"candidate": candidate, "baseline": baseline, "rate": rate}
    given = {name: value for name, value in named.items() if value is not None}
    if set(given) not in ({"candidate", "baseline"}, {"rate"}):
        got = " and ".join(f"`{name}`" for name in given) or "no rates"
        raise InputError(
            f"got {got}. Give `baseline` and `candidate` to compare two policies, or `rate` alone "
            "for a claim about one."
        )
    return Truth.of(*(arguments.number(name, value, 0, 1, 0.55) for name, value in given.items()))


def _support(written: str | Rule | None, truth: Truth) -> Rule:
    if written is not None:
        return arguments.rule("supported_if", written, truth)
    if len(truth.rates) == 1:
        raise InputError('a claim about one rate needs a rule. Give `supported_if` "lower > 0.8".')
    return Rule.parse("upper < 0" if truth.effect < 0 else "lower > 0")


def _check_something_to_find(support: Rule, truth: Truth, confidence: float, power: float) -> None:
    equal = len(truth.rates) == 2 and truth.effect == 0
    if equal and limit(support, Fraction(0), confidence) < power:
        raise InputError(
            f'baseline and candidate are both {truth.floats[0]:g}, so no size gives "{support}" '
            "power. Give the smallest candidate rate worth finding; or a margin, as in "
            '"lower > -0.10", to show that it is no worse; or `trials`, for false positives.'
        )


def _design(
    truth: Truth,
    confidence: float,
    interval: str | None,
    correlation: float | None,
    runs: int | None,
    run_sd: float | None,
    seed: int,
) -> PlannedDesign:
    runs, run_sd = _runs(truth, runs, run_sd)
    if not isinstance(interval, str | None):
        raise refusal("`interval`", interval, "Give a method's name, or leave it out.")
    if interval is not None:
        interval = interval.lower().replace("_", "-").replace(" ", "-")
    shared = correlation is not None or runs > 1 or design_of(interval) == "paired"
    cells = tuple(
        PlannedCell(
            side=side,
            weight=Fraction(sign),
            runs=runs,
            run_set=side,
            reset_set=0 if shared else side,
        )
        for side, sign in enumerate(truth.signs)
    )
    chosen = _interval(interval, len(cells), runs, shared)
    if correlation is not None:
        if len(cells) == 1 and runs == 1:
            raise InputError("one rate of one checkpoint has no pairs. Leave out `correlation`.")
        least = -1 if design_of(chosen) == "paired" else 0
        correlation = arguments.number("correlation", correlation, least, 1, 0.3)
        arguments.admitted_correlation(correlation, truth)
    return PlannedDesign(
        cells=cells,
        interval=chosen,
        confidence=confidence,
        correlation=correlation or 0.0,
        run_sd=run_sd,
        seed=whole("`seed`", seed, 2**63 - 1, least=0),
    )


def _runs(truth: Truth, runs: int | None, run_sd: float | None) -> tuple[int, float]:
    usual = 1 if run_sd is None else USUAL_RUNS
    runs = usual if runs is None else whole("`runs`", runs, MOST_RUNS)
    if run_sd is None:
        if runs > 1:
            raise InputError(
                f"{runs} runs need `run_sd`, the SD of the true success rate across trainings: "
                "0.10 for 10 points, or 0 for the best case."
            )
        return runs, 0.0
    if runs == 1:
        raise InputError("one run has no SD. Give 2 or more `runs`, or leave out `run_sd`.")
    run_sd = arguments.number("run_sd", run_sd, 0, 0.5, 0.1)
    arguments.admitted_run_sd(run_sd, truth.floats)
    return runs, run_sd


def _interval(chosen: str | None, sides: int, runs: int, shared: bool) -> str:
    fitting = fitting_methods(KINDS[sides], sides, runs, paired=shared)
    if chosen is not None and chosen not in fitting:
        raise InputError(f'`interval` "{chosen}" does not fit this design. Use {listing(fitting)}.')
    return chosen or fitting[0]


def _cost(
    design: PlannedDesign, seconds: float | None, cells: int | None, hours: float | None
) -> Cost | None:
    if seconds is None:
        if cells is not None or hours is not None:
            raise InputError(
                f"`{'cells' if hours is None else 'budget_hours'}` needs `seconds_per_trial`, the "
                "time of one trial with its reset."
            )
        return None
    least = len(design.cells)
    cells = least if cells is None else whole("`cells`", cells, MOST_CELLS, least=least)
    return Cost(
        cells=cells,
        trials_per_reset=Fraction(cells * design.runs),
        seconds_per_trial=arguments.number("seconds_per_trial", seconds, 1e-6, 1e9, 90),
        budget_hours=(
            None if hours is None else arguments.number("budget_hours", hours, 1e-6, 1e9, 9)
        ),
    )
