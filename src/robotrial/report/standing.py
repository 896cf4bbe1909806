"""How much a set of results may be said to show, and the marks that say so."""

from robotrial.analysis.results import (
    Results,
    Verdict,
)

MARKS = {
    "progress": "Progress report, no verdict",
    "pilot": "Pilot, not evidence",
    "exploratory": "Exploratory, not preregistered",
}
REHEARSAL = "Rehearsal, not evidence"
INVALID = "Invalid, a check failed"


def mode_of(results: Results) -> str:
    """The results' mode, which is "progress" for any incomplete study."""
    return "progress" if results.verdict is Verdict.INCOMPLETE else results.mode


def mark_of(results: Results) -> str:
    """The warning for every page, table and figure. Empty for a sound, finished study."""
    is_invalid = results.verdict is Verdict.INVALID
    marks = (
        REHEARSAL if results.rehearsal else "",
        INVALID if is_invalid else "",
        MARKS.get(mode_of(results)),
    )
    return ". ".join(filter(None, marks))


def decides(results: Results) -> bool:
    """Whether a reader may be shown what the rules make of these results."""
    return mode_of(results) == "confirmatory"


def verdict_words(verdict: Verdict) -> str:
    if verdict in (Verdict.REFUTED, Verdict.INCONCLUSIVE):
        return f"not supported ({verdict})"
    return str(verdict)
