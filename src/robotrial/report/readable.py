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

    def _repr_html_(self) -> str:
        from robotrial.report.dossier import Dossier
        from robotrial.report.formats.notebook import notebook_html
        from robotrial.report.outline import outline

        document = outline(self, Dossier(title=""))
        shown = tuple(section for section in document.sections if section.in_terminal)
        return notebook_html(replace(document, sections=shown))


def readable(results: Results) -> Results:
    """The results as users get them: with their notes in words, and printing as a report."""
    return replace(
        ReadableResults(**vars(results)),
        notes=sentences(results.caveats),
        without_errors=results.without_errors and readable(results.without_errors),
        amended=results.amended and readable(results.amended),
    )
