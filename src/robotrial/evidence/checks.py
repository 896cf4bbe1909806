"""What one check of the evidence found, as `verify` lists it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MOST_FAULTS = 10


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["pass", "fail", "not checked"]
    detail: str


def check_from(name: str, faults: Sequence[str], passed: str) -> Check:
    if not faults:
        return Check(name, "pass", passed)
    more = [f"And {len(faults) - MOST_FAULTS:,} more."] * (len(faults) > MOST_FAULTS)
    return Check(name, "fail", "\n".join([*faults[:MOST_FAULTS], *more]))
