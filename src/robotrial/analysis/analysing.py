"""From a trial table to cells, contrasts, claims and a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, get_args

from robotrial.analysis import caveats, defaults
from robotrial.analysis.answers import answer, question_of
from robotrial.analysis.cells import average_result, cell_result, metric_cell
from robotrial.analysis.contrasts import claim_result, contrast_results, decides, study_verdict
from robotrial.analysis.diagnostics import diagnose
from robotrial.analysis.funnel import about_funnel, funnel
from robotrial.analysis.grid import Grid, Selection, selector
from robotrial.analysis.joints import Channels
from robotrial.analysis.notes import Caveat, Note
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.pairing import describe
from robotrial.analysis.ranking import Comparison, compare_all
from robotrial.analysis.results import ClaimResult, MetricResult, Mode, Results, Verdict
from robotrial.analysis.table import TrialStatus, TrialTable, check_table
from robotrial.errors import InputError, suggest
from robotrial.protocol.schema import SUCCESS, Analysis, Claim, Contrast

Errors = Literal["missing", "failures"]


@dataclass(frozen=True, eq=False)
class _Agenda:
    """Everything to estimate. It follows from the table's levels, never from its outcomes."""

    grid: Grid
    cells: dict[str, list[Selection]]
    """By metric, success first."""
    averages: list[Selection]
    claims: list[tuple[Claim, Selection]]
    contrasts: list[Selection]
    audits: Sequence[ClaimResult]
    notes: tuple[Note, ...]
    ranked: bool


def analyse(
    table: TrialTable,
    *,
    mode: Mode,
    claims: Sequence[Claim] = (),
    contrasts: Sequence[Contrast] = (),
    metrics: Sequence[str] = (),
    audits: Sequence[ClaimResult] = (),
    settings: Analysis | None = None,
    errors: Errors = "missing",
    first_minus_second: bool = False,
    channels: Channels | None = None,
    ranked: bool = True,
) -> Results:
    """Analyse any study, or any imported results.

    Args:
        mode: "confirmatory" gives a verdict, and nothing from an incomplete cell. The others
            show a one-run cell on its trials so far; "progress" and "pilot" decide no claim.
        claims: Estimates with rules.
        contrasts: Estimates without rules. Default ones are added when there are none, and always
            in exploratory mode.
        metrics: Numeric metrics that get a table of their own, and each comparison over again.
        audits: Claims that were decided elsewhere. They come first, and count in the verdict.
        settings: The confidence level, the bootstrap's draws and seed, and whether tasks are a
            sample; `Analysis()` if None.
        errors: "missing" leaves a cell with an error incomplete. "failures" counts errors as
            failures and, where there are any, puts the analysis without them in `without_errors`.
        first_minus_second: Default contrasts subtract the later level from the earlier one.
        channels: Per-step diagnostics, for each difference of two sides.
        ranked: False leaves out the ranking and the simultaneous intervals, which decide no claim.
            A progress report never has them.
    """
    for name, value, valid in (("mode", mode, Mode), ("errors", errors, Errors)):
        if value not in get_args(valid):
            raise InputError(f'{name} cannot be "{value}". {suggest(str(value), get_args(valid))}')
    check_table(table)
    settings, grid = settings or Analysis(), Grid(table)
    numeric = [metric for metric in dict.fromkeys(metrics) if metric != SUCCESS]
    claimed = [grid.select(claim) for claim in claims]
    compared = [grid.select(contrast) for contrast in grid.repeat(contrasts)]
    if mode == "exploratory" or not contrasts:
        obvious = defaults.default_contrasts(
            grid,
            (*claims, *contrasts),
            only_two_levels=bool(claims) and mode != "exploratory",
            first_minus_second=first_minus_second,
        )
        compared += defaults.unasked(_planned(map(grid.select, obvious), mode), claimed + compared)
    secondary = defaults.for_metrics(claimed + compared, numeric)
    averages = defaults.task_averages(grid)
    planned = _planned(averages, mode)
    unplanned = [average for average in averages if average not in planned]
    agenda = _Agenda(
        grid=grid,
        cells={metric: _cells(grid, metric, claimed + compared) for metric in (SUCCESS, *numeric)},
        averages=planned,
        claims=list(zip(claims, claimed, strict=True)),
        contrasts=compared + defaults.unasked(map(grid.select, secondary), claimed + compared),
        audits=audits,
        notes=(
            *table.notes,
            *caveats.about_skips(unplanned),
            *(
                [Caveat("no tasks to sample")]
                if settings.tasks == "sample" and not averages
                else []
            ),
        ),
        ranked=ranked and mode != "progress",
    )
    outcomes = Outcomes(table, mode, errors)
    results = _results(agenda, outcomes, settings)
    if channels is not None:
        diagnostics = tuple(diagnose(claimed + compared, outcomes, channels, settings))
        results = replace(results, diagnostics=diagnostics)
    if errors == "missing" or not any(
        cell.counts[:, TrialStatus.ERROR].any() for cell in table.cells
    ):
        return results
    without = _results(agenda, Outcomes(table, mode, "left out"), settings)
    note = caveats.about_errors(results, without)
    return replace(results, without_errors=without, caveats=(note, *results.caveats))


def claim_methods(table: TrialTable, claims: Sequence[Claim]) -> dict[str, str]:
    """The interval that each claim's design gets, by the claim's name. It needs no outcome.

    Given back as the claim's `interval`, it changes no result.
    """
    grid, outcomes = Grid(table), Outcomes(table, "progress", "missing")
    questions = {c.name: question_of(grid.select(c), outcomes, Analysis()) for c in claims}
    return {name: asked.method(describe(asked.terms))[0] for name, asked in questions.items()}


def _planned(selections: Iterable[Selection], mode: Mode) -> list[Selection]:
    """The selections to estimate.

    A study has every cell that it planned, so one that is absent was skipped, not lost.
    """
    return [s for s in selections if s.present or mode == "exploratory"]


def _cells(grid: Grid, metric: str, asked: Sequence[Selection]) -> list[Selection]:
    """A selection for each cell.

    A cell takes the interval that a claim about it chose, so that one rate has one interval.
    """
    formed = (s for s in reversed(asked) if s.whole and s.contrast.metric == metric)
    alone = (selection for selection in formed if len(selection.members) == 1)
    chosen = {selection.members[0].cell: selection.contrast.interval for selection in alone}
    return [
        grid.select(selector(cell.levels, metric=metric, interval=chosen.get(cell)))
        for cell in grid.table.cells
    ]


def _results(agenda: _Agenda, outcomes: Outcomes, settings: Analysis) -> Results:
    table, mode, confidence = outcomes.table, outcomes.mode, settings.confidence
    asked = [*(selection for _, selection in agenda.claims), *agenda.contrasts]
    answers = answer([*asked, *chain(*agenda.cells.values()), *agenda.averages], outcomes, settings)
    found = contrast_results([answers[s] for s in asked], table.units, confidence)
    families = {
        metric: compare_all(agenda.grid, outcomes, settings, metric, agenda.contrasts)
        if agenda.ranked
        else Comparison()
        for metric in dict.fromkeys((*agenda.cells, *(s.contrast.metric for s in agenda.contrasts)))
    }
    simultaneous = {s: ends for f in families.values() for s, ends in f.simultaneous.items()}
    compared = {
        s: replace(result, simultaneous=simultaneous.get(s))
        for s, result in zip(asked, found, strict=True)
    }
    adjusted = bool(simultaneous) or any(family.ranking for family in families.values())
    claims = (
        *(a if decides(mode) else replace(a, verdict=Verdict.INCOMPLETE) for a in agenda.audits),
        *(
            claim_result(claim, answers[s], compared[s], outcomes, confidence)
            for claim, s in agenda.claims
        ),
    )
    cells = tuple(cell_result(answers[s], outcomes, confidence) for s in agenda.cells[SUCCESS])
    funnels = funnel([*agenda.cells[SUCCESS], *agenda.averages], outcomes, settings)
    return Results(
        mode=mode,
        verdict=study_verdict(claims, mode, complete=all(cell.complete for cell in cells)),
        confidence=confidence,
        bootstrap_draws=settings.bootstrap_draws,
        bootstrap_seed=settings.seed,
        factors=table.factors,
        task_factor=table.task_factor,
        pairing=table.pairing,
        claims=claims,
        cells=cells,
        averages=tuple(average_result(answers[s]) for s in agenda.averages),
        contrasts=tuple(compared[s] for s in agenda.contrasts),
        ranking=families[SUCCESS].ranking,
        metrics=tuple(
            MetricResult(
                name=metric,
                unit=table.units.get(metric),
                cells=tuple(metric_cell(answers[s]) for s in selections),
                ranking=families[metric].ranking,
            )
            for metric, selections in agenda.cells.items()
            if metric != SUCCESS
        ),
        funnel=funnels,
        caveats=(
            *agenda.notes,
            *about_funnel(funnels),
            *caveats.about_metrics(table.cells, dict.fromkeys(s.contrast.metric for s in answers)),
            *caveats.about_design(
                outcomes, answers.values(), [answers[s] for s in asked], adjusted=adjusted
            ),
            *dict.fromkeys(note for family in families.values() for note in family.notes),
        ),
    )
