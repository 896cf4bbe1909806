"""What stands beside a verdict: when the study was frozen, what changed, and what was checked."""

from collections.abc import Container, Iterable, Iterator, Sequence

from robotrial.errors import MOST_NAMED, counted, shortened
from robotrial.evidence.checks import EvidenceCheck
from robotrial.report.document import Column, Fact, Paragraph, Table, table
from robotrial.report.dossier import Dossier
from robotrial.report.naming import clock

LONGEST_TEXT = 240  # characters; the sections below have the rest


def facts(dossier: Dossier) -> Iterator[Fact]:
    if dossier.hypothesis:
        yield Fact("Hypothesis", dossier.hypothesis)
    amendments = dossier.amendments
    if dossier.frozen_at and not dossier.preregistration:
        yield Fact("Frozen", f"{clock(dossier.frozen_at)} UTC")
        told = [
            f"{clock(event.time)} UTC. {shortened(event.text, LONGEST_TEXT)}"
            for event in amendments[-MOST_NAMED:]
        ]
        if earlier := len(amendments) - len(told):
            told.insert(0, f"{counted(earlier, 'earlier one')}, and then:")
        yield Fact("Amendments", " ".join(told) or "none", "Timeline" if told else "")
    if dossier.evidence and not dossier.preregistration:
        yield from _verification(dossier.evidence)
    if dossier.digest and dossier.preregistration and amendments:
        yield Fact("First digest", dossier.digest, is_code=True)
        yield Fact("Amended digest", dossier.ledger_digest or "", is_code=True)
    elif dossier.digest:
        yield Fact("Digest", dossier.digest, is_code=True)


def failed_verification(dossier: Dossier) -> Iterator[Paragraph]:
    """What stands under the verdict if a check of the evidence failed."""
    if failed := [check.detail for check in dossier.evidence if check.status == "fail"]:
        text = shortened(" ".join(" ".join(failed).split()), 2 * LONGEST_TEXT)
        yield Paragraph(text, "This study fails verify:", "bad")


def _verification(checks: Sequence[EvidenceCheck]) -> Iterator[Fact]:
    failed, passed, unchecked = (
        dict.fromkeys(check.name for check in checks if check.status == status)
        for status in ("fail", "pass", "not checked")
    )

    def named(names: Iterable[str], others: Container[str]) -> str:
        return ", ".join(f"{n} (in part)" if n in others else n for n in names if n not in failed)

    if failed:
        yield Fact("Failed", ", ".join(failed), "Evidence")
    yield Fact("Verified", named(passed, unchecked))
    yield Fact("Not verified", named(unchecked, passed), "Evidence")


def evidence_table(dossier: Dossier) -> Iterator[Table]:
    if checks := dossier.evidence:
        yield table(
            "evidence",
            "Checks of the evidence, made as this report was written",
            Column("Check", tuple(check.name for check in checks), "name"),
            Column("Status", tuple(check.status for check in checks), "status"),
            Column("Detail", tuple(check.detail for check in checks), "text"),
            notes=(
                "These are the checks of verify. A page cannot vouch for itself, so run verify on "
                "the study's folder.",
            ),
        )
