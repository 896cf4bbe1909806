"""The last line of report.html, which binds the page to the evidence that it was made from."""

import re
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from robotrial.errors import EvidenceError
from robotrial.evidence.hashing import digest, text_digest
from robotrial.evidence.records import FORMAT, Digest, Record, unreadable

LARGEST_REPORT = 200_000_000  # bytes

_SEALED = re.compile(rb"(.*)<!-- robotrial seal (\{[^\n]*\}) ([0-9a-f]{64}) -->\n?", re.DOTALL)
# A seal of format 1 does not say whether its page lacked the traces. The page has this caveat then.
_LACKED_TRACES_IN_FORMAT_1 = b"<li>The traces were not shipped with the folder"


class Seal(Record):
    """The digests of the lock and the ledger that a report was made from, and its verdict."""

    format: Literal[1, 2] = FORMAT
    lock: Digest
    ledger: Digest
    """The ledger's digest covers the lock, the code, every outcome and every trace."""
    verdict: str | None
    lacked_traces: bool = False
    """Whether the page leaves out results, because its copy of the study could not compute them."""
    offers_films: bool = False
    """Whether the page lacks films that `report --film` could add."""


def sealed(page: str, seal: Seal) -> bytes:
    """The page with its seal as a last line, which also holds a hash of the page."""
    text, fields = page.replace("\r\n", "\n").rstrip() + "\n", seal.model_dump_json()
    return f"{text}<!-- robotrial seal {fields} {text_digest(text + fields)} -->\n".encode()


def seal_of(page: Path) -> Seal | None:
    """The seal of a report, or None if there is no such page. Raises if the page was edited."""
    if not page.is_file() or page.stat().st_size > LARGEST_REPORT:
        return None
    name, match = page.name, _SEALED.fullmatch(page.read_bytes().replace(b"\r\n", b"\n"))
    if match is None or digest(match[1] + match[2]) != match[3].decode():
        raise EvidenceError(f"{name} was edited after it was made. Run `robotrial report` again.")
    try:
        seal = Seal.model_validate_json(match[2])
    except ValidationError as error:
        raise unreadable(f"the seal of {name}", error) from None
    if seal.format == 1:
        return seal.model_copy(update={"lacked_traces": _LACKED_TRACES_IN_FORMAT_1 in match[1]})
    return seal
