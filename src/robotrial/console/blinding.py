"""Keep from the operator the errors that could name a condition: paths, diffs and tracebacks."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robotrial.errors import EvidenceError, RobotrialError
from robotrial.evidence.folder import Folder
from robotrial.evidence.records import now

LOG = "console.log"
ASK = f"Ask someone who may know the conditions to read .robotrial/{LOG} in the study folder."


class BlindError(RobotrialError):
    """Stands for an error whose own message has gone to the log."""


class BlindEvidenceError(BlindError, EvidenceError):
    """The same, with the exit code of failed evidence."""


def log_path(folder: Folder) -> Path:
    return folder.scratch / LOG


def log(folder: Folder, text: str) -> None:
    """Add to the console's log, which may name conditions and so is not shown to the operator."""
    with (
        suppress(OSError),  # A full disk may be the very fault that is being reported.
        log_path(folder).open("a", encoding="utf-8", errors="replace") as file,
    ):
        file.write(f"\n[{now()}] {text}\n")


@contextmanager
def concealed(folder: Folder, *passing: type[Exception]) -> Iterator[None]:
    """Log any error but those `passing`, and raise in its place one that tells nothing."""
    try:
        yield
    except BlindError:
        raise
    except passing:
        raise
    except EvidenceError as error:
        log(folder, str(error))
        raise BlindEvidenceError(f"The study's files are not as they were frozen. {ASK}") from None
    except Exception as error:
        log(folder, traceback.format_exc())
        cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
        raise BlindError(f"The console could not do that{cause}. {ASK}") from None
