"""The record of a study: its plan, audits, disagreements, timeline, hashes and protocol."""

from collections import Counter
from collections.abc import Iterator, Mapping

from robotrial.errors import counted, joined
from robotrial.protocol.selection import label
from robotrial.report.document import Block, Bullets, Column, Listing, Section, Table, table
from robotrial.report.dossier import AuditRecord, Dossier
from robotrial.report.facts import evidence_table
from robotrial.report.naming import clock

_OUTCOMES = {"pass": "passed", "fail": "failed", "skipped": "skipped"}


def record(dossier: Dossier) -> Iterator[Section]:
    parts = {
        "Plan": (Bullets(dossier.plan),) if dossier.plan else (),
        "Audits": tuple(_audit(audit, n) for n, audit in enumerate(dossier.audits, 1)),
        "Timeline": tuple(_timeline(dossier)),
        "Evidence": tuple(evidence_table(dossier)),
        "Provenance": tuple(_provenance(dossier)),
        "Protocol": (Listing("protocol.toml", dossier.protocol),) if dossier.protocol else (),
    }
    for title, blocks in parts.items():
        yield Section(title, blocks, in_terminal=False)


def _audit(audit: AuditRecord, number: int) -> Table:
    tally = Counter(status for _, status, _ in audit.checks)
    counts = joined(f"{n} {_OUTCOMES.get(status, status)}" for status, n in tally.items())
    return table(
        f"audit-{number}",
        f'Audit "{audit.name}": {counts or "no checks"}',
        Column("Check", tuple(name for name, _, _ in audit.checks), "name"),
        Column("Status", tuple(status for _, status, _ in audit.checks), "status"),
        Column("Detail", tuple(detail for _, _, detail in audit.checks), "text"),
        notes=("A skipped check was not made, and shows nothing." if tally["skipped"] else "",),
    )


def disagreement_table(dossier: Dossier) -> Iterator[Table]:
    if not (shown := sorted(dossier.disagreements, key=lambda item: item.reset)):
        return
    total = len(shown) + dossier.disagreements_left_out
    start = "Placement" if dossier.operation else "Reset"
    part = (
        f"Shows {len(shown):,} of {total:,}, from each comparison in turn and on the lowest "
        f"{start.lower()}s; robotrial export lists every trial."
    )
    yield table(
        "disagreements",
        f"{counted(total, 'disagreement')} between compared conditions, by {start.lower()}",
        Column(start, tuple(str(item.reset) for item in shown), "name"),
        Column("Run", tuple(item.run or "" for item in shown), "text"),
        Column("Succeeded", tuple(label(item.succeeded) for item in shown), "text"),
        Column("In trial", tuple(str(item.trials[0]) for item in shown), "trial"),
        Column("Failed", tuple(label(item.failed) for item in shown), "text"),
        Column("In trial", tuple(str(item.trials[1]) for item in shown), "trial"),
        notes=(part if total > len(shown) else "",),
    )


def _timeline(dossier: Dossier) -> Iterator[Block]:
    if events := dossier.timeline:
        yield table(
            "timeline",
            "Events in the ledger",
            Column("Time (UTC)", tuple(clock(event.time) for event in events), "name"),
            Column("Event", tuple(event.kind for event in events), "text"),
            Column("Detail", tuple(event.text for event in events), "text"),
        )
    for event in events:
        if event.diff:
            yield Listing(f"Changes made at {event.time}", event.diff, diff=True)


def _provenance(dossier: Dossier) -> Iterator[Table]:
    digests = {"Freeze": dossier.digest, "Ledger": dossier.ledger_digest}
    parts: tuple[tuple[str, str, str, str, Mapping[str, str | None]], ...] = (
        ("digests", "Digests", "Of", "Digest", digests),
        ("hashes", "Hashes", "File or model", "SHA-256", dossier.hashes),
        ("versions", "Versions", "Software", "Version", dossier.versions),
    )
    for name, title, key, value, entries in parts:
        if known := {entry: text for entry, text in entries.items() if text}:
            columns = (
                Column(key, tuple(known), "name"),
                Column(value, tuple(known.values()), "code"),
            )
            yield table(name, title, *columns)
