"""Results that read as a report when they are printed, or shown in a notebook."""

from typing import Any

from robotrial.analysis.results import Results


class ReadableResults(Results):
    def __str__(self) -> str:
        from robotrial.report import results_text

        return results_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def readable(results: Results) -> Results:
    return ReadableResults(**vars(results))
