"""What the lock and the ledger's entries have in common."""

from datetime import UTC, datetime
from typing import Annotated, Final

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from robotrial.errors import EvidenceError
from robotrial.protocol.places import dotted

FORMAT: Final = 2  # of the study folders that this release writes

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Record(BaseModel):
    """Part of a lock or ledger. It is immutable, with no unknown key or non-finite number."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def unreadable(where: str, error: ValidationError) -> EvidenceError:
    """The error for a record that fails validation: too new a format, or damage."""
    details = error.errors(include_url=False)
    for detail in details:
        if detail["loc"][-1:] == ("format",) and isinstance(detail["input"], int):
            return EvidenceError(
                f"{where} has format {detail['input']}, and this robotrial reads up to "
                f"format {FORMAT}. Upgrade robotrial."
            )
    place = dotted(details[0]["loc"])
    return EvidenceError(
        f"{where} is damaged{f' at {place}' if place else ''}: {details[0]['msg']}. Restore it "
        "from a copy."
    )
