"""What a supported claim across trainings does not cover: trainings that fail outright."""

from collections.abc import Iterator

from robotrial.analysis.results import ClaimResult, Results, Verdict
from robotrial.protocol.selection import label
from robotrial.report.document import Paragraph
from robotrial.report.rounding import Scale
from robotrial.report.standing import decides
from robotrial.report.titles import sides_of

_PERCENT = Scale(factor=100, symbol="%", decimals=0)
_SMALL = 0.01


def collapse_paragraph(results: Results) -> Iterator[Paragraph]:
    """The warning for the top of a report, about the supported claim that is most exposed."""
    exposed = [c for c in results.claims if c.collapse and c.verdict is Verdict.SUPPORTED]
    if exposed and decides(results):
        claim = max(exposed, key=lambda c: c.collapse.chance_missed if c.collapse else 0)
        which = f'"{claim.name}"' if len(results.claims) > 1 else "the claim"
        yield Paragraph(_sentences(claim, which), "Trainings can collapse:")


def collapse_cell(claim: ClaimResult) -> str:
    """The share and its chance, for the table of claims."""
    if not (collapse := claim.collapse) or claim.verdict is not Verdict.SUPPORTED:
        return ""
    return f"{_PERCENT.number(collapse.share)} (missed in {_chance(collapse.chance_missed)})"


def _sentences(claim: ClaimResult, which: str) -> str:
    collapse = claim.collapse
    assert collapse is not None
    side = label(collapse.levels) if collapse.levels else "the policy"
    if claim.second is not None:
        side = sides_of(claim)[collapse.levels != claim.first]
    text = (
        f"if {_PERCENT.number(collapse.share)} of the trainings of {side} failed outright, that "
        f"would erase {which}. Its {collapse.runs:,} trainings would show none of those in "
        f"{_chance(collapse.chance_missed)} of studies."
    )
    if collapse.runs_needed > collapse.runs:
        text += f" It takes {collapse.runs_needed:,} to bring that under 5%."
    return text


def _chance(chance: float) -> str:
    return "under 1%" if chance < _SMALL else _PERCENT.number(chance)
