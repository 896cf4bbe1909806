"""The order of a report: the verdict, a picture, the tables, the trials, what to do next, the
record."""

from collections.abc import Iterator
from dataclasses import replace

from robotrial.analysis.results import Results, Verdict
from robotrial.report.advice import advice
from robotrial.report.cell_tables import cell_tables
from robotrial.report.checks import check_blocks
from robotrial.report.choices import selection_blocks
from robotrial.report.document import (
    Block,
    Bullets,
    Document,
    Paragraph,
    Section,
    Table,
    marked,
    printable,
)
from robotrial.report.dossier import Dossier
from robotrial.report.estimate_tables import (
    claim_tables,
    contrast_tables,
    diagnostic_tables,
    rule_table,
)
from robotrial.report.facts import facts, failed_verification
from robotrial.report.figures import claim_figure, condition_figure, forest_plot
from robotrial.report.funnel import funnel_figure, funnel_tables
from robotrial.report.learning import prerequisite_tables, training_blocks
from robotrial.report.mechanism import mechanism, timeline_figure, without_mechanism
from robotrial.report.methods import methods
from robotrial.report.notes import among_caveats, sentences
from robotrial.report.operation import operation_sections
from robotrial.report.preregistration import preregistration
from robotrial.report.ranking import ranking_tables
from robotrial.report.record import disagreement_table, record
from robotrial.report.second_judge import second_judge_section
from robotrial.report.standing import MARKS, decides, mark_of, mode_of
from robotrial.report.stopping import stopping_blocks
from robotrial.report.summary import summary, timestamps

MOST_GRID_LINES = 24  # A longer grid is folded.


def outline(results: Results, dossier: Dossier) -> Document:
    """The whole report as a document, which any of the formats can render."""
    if dossier.preregistration:
        return preregistration(dossier.preregistration, dossier, results)
    mark = mark_of(results)
    caveats = among_caveats(results.caveats)
    paragraph, plain = methods(results, dossier), without_mechanism(results)
    is_invalid = results.verdict is Verdict.INVALID
    verdict, *qualifiers = summary(plain)
    checks = Section("Checks", tuple(check_blocks(results)), folded=not is_invalid)
    sections = (
        # The reader of an invalid study needs the failed check before any number.
        *[checks] * is_invalid,
        *_result_sections(plain, dossier),
        *[checks] * (not is_invalid),
        *_folded(
            Section("Choice of checkpoints", tuple(selection_blocks(results.selection))),
            Section("Prerequisites", tuple(prerequisite_tables(results.prerequisites))),
            Section("Mechanism", (*mechanism(results), *timeline_figure(dossier.trial))),
        ),
        _variant(results, results.without_errors, "Without errors", "without-errors"),
        _variant(results, results.amended, "As amended", "amended"),
        Section("Caveats", (Bullets(caveats),) if caveats else ()),
        second_judge_section(dossier.second_judging, results),
        *_folded(*operation_sections(results, dossier.operation)),
        Section("What to do next", tuple(advice(results, dossier))),
        *_folded(
            Section("Methods", (Paragraph(paragraph), *rule_table(results)), in_terminal=False),
            Section("Training", tuple(training_blocks(dossier)), in_terminal=False),
            *record(dossier),
        ),
    )
    document = Document(
        title=dossier.title,
        digest=dossier.digest or "",
        facts=tuple(facts(dossier)),
        mark=mark,
        summary=(verdict, *failed_verification(dossier), *qualifiers, *timestamps(dossier.stamps)),
        sections=tuple(marked(s, mark) for s in sections if s.blocks or s.exhibit),
        methods=paragraph,
    )
    return printable(document)


def _folded(*sections: Section) -> Iterator[Section]:
    return (replace(section, folded=True) for section in sections)


def _result_sections(results: Results, dossier: Dossier) -> Iterator[Section]:
    if not results.cells:
        return
    yield Section("Claims", (*claim_figure(results), *claim_tables(results)))
    yield Section("Stopping", tuple(stopping_blocks(results)))
    yield Section("Ranking", tuple(ranking_tables(results)))
    yield Section("Conditions", (*condition_figure(results), *cell_tables(results)))
    yield Section("Where trials fail", (*funnel_figure(results), *funnel_tables(results)))
    yield from _trial_sections(dossier)
    forest = forest_plot(results, results.contrasts, "contrasts", "Contrasts")
    is_answered = bool(results.claims or results.ranking)
    yield Section("Contrasts", (*forest, *contrast_tables(results)), folded=is_answered)
    forest = forest_plot(results, results.diagnostics, "diagnostics", "Diagnostics")
    yield Section("Diagnostics", (*forest, *diagnostic_tables(results)), folded=True)


def _trial_sections(dossier: Dossier) -> Iterator[Section]:
    yield Section("Episodes", (), in_terminal=False, exhibit=dossier.episodes)
    if grid := dossier.grid:
        is_long = sum(len(band.rows) + 1 for band in grid.bands) > MOST_GRID_LINES
        yield Section(f"By {grid.start.lower()}", (), False, folded=is_long, exhibit=grid)
    yield Section("Disagreements", tuple(disagreement_table(dossier)), False, folded=True)
    yield Section("Trials", (), in_terminal=False, folded=True, exhibit=dossier.trials)


def _tables(results: Results) -> Iterator[Table]:
    for tables in (claim_tables, rule_table, cell_tables, contrast_tables, diagnostic_tables):
        yield from tables(results)
    yield from funnel_tables(results)
    yield from ranking_tables(results)


def _variant(results: Results, other: Results | None, title: str, prefix: str) -> Section:
    """The tables of a second analysis, as far as they differ from those of the first."""
    if other is None:
        return Section(title, ())
    if not decides(results):
        other = replace(other, mode=results.mode, verdict=results.verdict)
    same = set(_tables(results))
    blocks: list[Block] = [
        replace(table, name=f"{prefix}-{table.name}", title=f"{table.title}, {title.lower()}")
        for table in _tables(other)
        if table not in same
    ]
    said = sentences(results.caveats)
    if notes := tuple(note for note in sentences(other.caveats) if note not in said):
        blocks.append(Bullets(notes))
    # An amendment can add trials, which are then still running after the first verdict.
    unfinished = mode_of(other) != mode_of(results)
    return marked(Section(title, tuple(blocks)), MARKS["progress"] if unfinished else "")
