"""What stands beside a verdict: when the study was frozen, what changed, and what was checked."""

from collections.abc import Iterator

from robotrial.errors import MOST_NAMED, counted, shortened
from robotrial.report.document import Column, Fact, Table, table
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
        passed, unchecked = (
            dict.fromkeys(check.name for check in dossier.evidence if check.status == status)
            for status in ("pass", "not checked")
        )
        named = (f"{name} (in part)" if name in unchecked else name for name in passed)
        yield Fact("Verified", ", ".join(named))
        named = (f"{name} (in part)" if name in passed else name for name in unchecked)
        yield Fact("Not verified", ", ".join(named), "Evidence")
    if dossier.digest and dossier.preregistration and amendments:
        yield Fact("First digest", dossier.digest, is_code=True)
        yield Fact("Amended digest", dossier.ledger_digest or "", is_code=True)
    elif dossier.digest:
        yield Fact("Digest", dossier.digest, is_code=True)


def evidence_table(dossier: Dossier) -> Iterator[Table]:
    if checks := dossier.evidence:
        yield table(
            "evidence",
            "Checks of the evidence, made as this report was written",
            Column("Check", tuple(check.name for check in checks), "name"),
            Column("Status", tuple(check.status for check in checks), "status"),
            Column("Detail", tuple(check.detail for check in checks), "text"),
            notes=(
                "These are the checks that report shares with verify, which also compares the "
                "recorded results, the looks and any stamps. A page cannot vouch for itself, so "
                "run verify on the study's folder.",
            ),
        )
