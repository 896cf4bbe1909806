"""Results that read as a report when they are printed, or shown in a notebook."""

from dataclasses import replace
from typing import Any

from robotrial.analysis.results import Results
from robotrial.report.notes import sentences


class ReadableResults(Results):
    def __str__(self) -> str:
        from robotrial.report import results_text

        return results_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def readable(results: Results) -> Results:
    """The results as users get them: with their notes in words, and printing as a report."""
    return replace(
        ReadableResults(**vars(results)),
        notes=sentences(results.caveats),
        without_errors=results.without_errors and readable(results.without_errors),
        amended=results.amended and readable(results.amended),
    )
