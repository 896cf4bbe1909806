"""pilot.json: which resets have been piloted, and what the last pilot gave."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import ValidationError

from robotrial.errors import InputError
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import text_digest
from robotrial.evidence.records import Record
from robotrial.protocol.conditions import Condition
from robotrial.protocol.resets import format_resets
from robotrial.protocol.schema import Setup

_SCORED = set(Setup.model_fields) - {"resets", "pilot_resets", "timeout_s", "reference"}


class Pilots(Record):
    format: Literal[1] = 1
    resets: tuple[int, ...] = ()
    """Of every pilot so far."""
    outcomes: dict[str, tuple[tuple[str | None, int, bool], ...]] = {}  # noqa: RUF012
    """Run, reset and success, by `setup_key`."""


def setup_key(condition: Condition) -> str:
    """Changes with whatever in the protocol would make a pilot's rate stale."""
    unused = {key for key in ("demos", "train") if getattr(condition.setup, key) is None}
    setup = condition.setup.model_dump_json(include=_SCORED - unused)
    return text_digest(f"{sorted(condition.levels.items())} {setup}")


def read_pilots(folder: Folder) -> Pilots:
    if not folder.pilot.is_file():
        return Pilots()
    try:
        return Pilots.model_validate_json(folder.pilot.read_bytes())
    except ValidationError:
        raise InputError(f"{folder.pilot} is damaged. Restore it, or delete it.") from None


def require_apart(tested: Sequence[Condition], piloted: Iterable[int], why: str) -> None:
    """`why` ends the sentence "These test resets ..."."""
    used = set(piloted)
    if shared := sorted({reset for c in tested for reset in c.setup.resets if reset in used}):
        raise InputError(
            f"Test resets {format_resets(shared)} {why}. Pilot and test resets may not overlap: "
            "choose other ids."
        )
