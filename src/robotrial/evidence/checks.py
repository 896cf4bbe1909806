"""What one check of the evidence found, as `verify` lists it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MOST_FAULTS = 10


@dataclass(frozen=True)
class EvidenceCheck:
    """One line of `verify`: what was checked, and what was found."""

    name: str
    status: Literal["pass", "fail", "not checked"]
    detail: str


def check_from(name: str, faults: Sequence[str], passed: str) -> EvidenceCheck:
    """A failed check that lists the faults or, with none, a passed one that says `passed`."""
    if not faults:
        return EvidenceCheck(name, "pass", passed)
    return EvidenceCheck(name, "fail", first_lines(faults))


def first_lines(faults: Sequence[str]) -> str:
    """The first few faults, a line each, and how many more there are."""
    lines = list(faults[:MOST_FAULTS])
    if len(faults) > MOST_FAULTS:
        lines.append(f"And {len(faults) - MOST_FAULTS:,} more.")
    return "\n".join(lines)
