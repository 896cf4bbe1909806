"""What a study's stamps vouch for: as checks for `verify`, and as sentences for the report."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.errors import EvidenceError, InputError, counted, joined, require_extra
from robotrial.evidence.checks import EvidenceCheck
from robotrial.evidence.history import History, Mark
from robotrial.evidence.stamps import FOLDER, Token, read_token, stamp_files

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

CLOCK_TOLERANCE = timedelta(minutes=5)  # between the author's clock and the authority's
MOST_SHOWN = 4

_NOT_HERE = (
    "is for a digest that is not in the ledger: entries were cut or changed after it was made, or "
    "it is another study's"
)


def stamp_checks(history: History, trusted: Sequence["Certificate"]) -> Iterator[EvidenceCheck]:
    """A check for each stamp. Signatures are checked only against `trusted` certificates."""
    files = stamp_files(history.folder)
    if trusted and not files:
        yield EvidenceCheck(
            "stamp", "fail", f"--trust was given, and there is no stamp in {FOLDER}/."
        )
    for path, named in files.items():
        name = f"{FOLDER}/{path.name}"
        try:
            token, mark = _read_stamp(history, path, named)
        except EvidenceError as error:
            yield EvidenceCheck("stamp", "fail", f"{name} {error}.")
            continue
        except InputError as error:
            yield EvidenceCheck("stamp", "not checked", f"{name}: {error}")
            continue
        said = _sentence(history, token, mark)
        if not trusted:
            detail = f"{said} Anyone can write that: only --trust CERT checks the signature."
            yield EvidenceCheck("stamp", "not checked", detail)
            continue
        try:
            token.require_signed(trusted)
        except EvidenceError as error:
            detail = (
                f"{name} has no valid signature under the certificates of --trust: {error}. They "
                f'must include the root above "{token.authority}".'
            )
            yield EvidenceCheck("stamp", "fail", detail)
        else:
            is_doubted = contradiction(history, mark, token.time)
            detail = f"{said} The signature is valid."
            yield EvidenceCheck("stamp", "not checked" if is_doubted else "pass", detail)


def stamp_sentences(history: History) -> tuple[str, ...]:
    """Sentences on the earliest stamps and the last, then on any file that vouches for nothing."""
    sound, faults = [], []
    for path, named in stamp_files(history.folder).items():
        try:
            sound.append(_read_stamp(history, path, named))
        except EvidenceError as error:
            faults.append(f"{FOLDER}/{path.name} {error}.")
        except InputError:
            return ("The study has stamps, which were not read: that needs the stamp extra.",)
    sound.sort(key=lambda pair: (pair[0].time, pair[1].line))
    shown = sound if len(sound) <= MOST_SHOWN else [*sound[: MOST_SHOWN - 1], sound[-1]]
    said = [_sentence(history, *pair) for pair in shown]
    if rest := len(sound) - len(shown):
        said.append(f"The study has {counted(rest, 'more stamp')}.")
    if sound:
        said.append("This page has not checked who signed: robotrial verify --trust CERT does.")
    return (*said, *faults[:MOST_SHOWN])


def _read_stamp(history: History, path: Path, named: str | None) -> tuple[Token, Mark]:
    """A stamp's token, and the place in the ledger that it is for.

    `named` is the digest in the file's name. Raises EvidenceError with words that follow that name,
    or InputError if the extra is missing.
    """
    if named and not history.find(named):
        raise EvidenceError(_NOT_HERE)
    require_extra("stamp", "Reading a stamp")
    token = read_token(path)
    if (mark := history.find(token.digest)) is None:
        raise EvidenceError(_NOT_HERE)
    if named not in (None, token.digest):
        raise EvidenceError("is for another digest than its name says")
    return token, mark


def _sentence(history: History, token: Token, mark: Mark) -> str:
    """Who vouches for what and when, what that leaves out, and any doubt about it."""
    said = (
        f'"{token.authority}" vouches that by {token.time:%Y-%m-%d %H:%M:%S} UTC the study held '
        f"{covered(history, mark, token.time)}."
    )
    last = history.marks[-1]
    left_out = []
    if last.amendments != mark.amendments:
        left_out.append(counted(last.amendments - mark.amendments, "later amendment"))
    if last.corrections != mark.corrections:
        left_out.append(counted(last.corrections - mark.corrections, "later correction"))
    if left_out:
        said += f" That does not cover {joined(left_out)}."
    doubt = contradiction(history, mark, token.time)
    return f"{said} {doubt}" if doubt else said


def covered(history: History, mark: Mark, time: datetime) -> str:
    """A phrase for what the ledger held up to the mark, which was stamped at `time`."""
    parts = ["the freeze"]
    if mark.amendments:
        parts.append(counted(mark.amendments, "amendment"))
    if mark.has_begun:
        planned = len(history.stages[mark.amendments].trials)
        return joined([*parts, f"{mark.outcomes:,} of {counted(planned, 'outcome')}"])
    return joined(parts) + ("" if contradiction(history, mark, time) else ", before any outcome")


def contradiction(history: History, mark: Mark, time: datetime) -> str | None:
    """A sentence on the first line whose date cannot be true if the ledger ended at the mark at
    `time`. None if every date can."""
    state = mark.outcomes, mark.amendments, mark.has_begun
    for other in history.marks:
        is_covered = other.line <= mark.line
        if not is_covered and (other.outcomes, other.amendments, other.has_begun) == state:
            continue  # A run dates its first entry when it starts, and writes it much later.
        if _agrees(other.time, time, is_covered):
            continue
        said = f"The ledger contradicts this: its line {other.line:,} is dated {other.time:.40}"
        if is_covered:
            return f"{said}, after the stamp that covers it, so one of the two clocks was wrong."
        return (
            f"{said}, before the stamp, which does not cover it. So a clock was wrong, or an "
            "earlier state of the ledger was stamped."
        )
    return None


def _agrees(dated: str, stamped: datetime, is_covered: bool) -> bool:
    """Whether a line is dated before a stamp that covers it, or after one that does not."""
    try:
        ahead = datetime.fromisoformat(dated) - stamped
    except (ValueError, TypeError):  # A time that cannot be read agrees with nothing.
        return False
    return (ahead if is_covered else -ahead) <= CLOCK_TOLERANCE
