"""What the checks of the measurement found, beside the verdict and in a section of their own."""

from collections.abc import Iterator

from robotrial.analysis.results import CellResult, Results
from robotrial.errors import MOST_NAMED, counted, joined, listing
from robotrial.protocol.selection import label
from robotrial.report.document import Block, Bullets, Column, Paragraph, Table, table


def beside_verdict(results: Results, said: str | None) -> Iterator[Paragraph]:
    """What the checks found that bears on the verdict. `said` is a detail in the headline."""
    for check in results.checks:
        if check.status == "fail" and check.detail != said:
            yield Paragraph(check.detail, f"The check {check.name} failed:", "bad")
        elif check.name == "pilot_starts" and check.status != "pass":
            yield Paragraph(check.detail, tone="open")
    if lapsing := list(filter(_lapses, results.cells)):
        counts = (
            f"{cell.successes_any_step:,} and {cell.successes_last_step:,} of {cell.trials:,} for "
            f'"{label(cell.levels)}"'
            for cell in lapsing
        )
        text = f"{listing(counts, MOST_NAMED)}."
        yield Paragraph(text, "Successes at any step, and at the last step:")
    for found in (results, results.amended):
        if found and found.recorded:
            which = "results" if found is results else "amended results"
            lead = (
                f"The {which} that robotrial {found.recorded.robotrial} put into the ledger differ:"
            )
            yield Paragraph(" ".join(found.recorded.differences), lead, "open")


def check_blocks(results: Results) -> Iterator[Block]:
    """The section on checks: their tally and table, the runner's counts, and warnings."""
    if results.checks:
        yield Paragraph(_tally(results))
        yield Table(
            "checks",
            "Checks of the measurement",
            (
                Column("Check", tuple(check.name for check in results.checks), "name"),
                Column("Status", tuple(check.status for check in results.checks), "status"),
                Column("Detail", tuple(check.detail for check in results.checks), "text"),
            ),
            in_terminal=False,
        )
    yield from _observations(results)
    if results.warnings:
        yield Paragraph("The policies and environments raised these warnings:")
        yield Bullets(results.warnings)


def _tally(results: Results) -> str:
    statuses = ("pass", "fail", "not checked")
    passed, failed, unchecked = (
        [check.name for check in results.checks if check.status == status] for status in statuses
    )
    parts = [f"{len(passed)} passed"]
    parts += [f"{len(failed)} failed ({listing(failed)})"] if failed else []
    parts += [f"{len(unchecked)} could not be made ({listing(unchecked)})"] if unchecked else []
    return f"Of {counted(len(results.checks), 'check')} of the measurement, {joined(parts)}."


def _observations(results: Results) -> Iterator[Table]:
    cells, columns = results.cells, []
    if any(map(_lapses, cells)):
        for header, key in (
            ("Any step", "successes_any_step"),
            ("Last step", "successes_last_step"),
        ):
            counts = ((getattr(cell, key), cell.trials) for cell in cells)
            columns.append(
                Column(header, tuple("" if k is None else f"{k}/{n}" for k, n in counts))
            )
    if any(cell.out_of_range for cell in cells):
        shares = (cell.out_of_range for cell in cells)
        texts = ("" if share is None else f"{100 * share:.3g}%" for share in shares)
        columns.append(Column("Steps out of range", tuple(texts)))
    if columns:
        names = Column("Condition", tuple(label(cell.levels) for cell in cells), "name")
        yield table("observed", "What the runner observed", names, *columns)


def _lapses(cell: CellResult) -> bool:
    return cell.successes_any_step != cell.successes_last_step
