"""A small study on a simulated robot, which the page draws, for trying the console at once."""

import random
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Literal

from robotrial.errors import InputError
from robotrial.evidence.access import is_frozen
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.tickets import Ticket
from robotrial.protocol.schedule import stream_seed
from robotrial.study import Study

DEFAULT_FOLDER = "robotrial-rehearsal"
RATES = {"baseline": 0.25, "candidate": 0.9}
FAULT_RATE = 0.08  # so that most rehearsals meet an exclusion

Ending = Literal["placed", "missed", "toppled", "fault"]


@dataclass(frozen=True)
class RehearsalScene:
    """What the page draws of the simulated robot."""

    ending: Ending | None
    """What the drawn robot does. It is not told before the start."""


def rehearsal_study(path: Path | None = None) -> Path:
    """Make and freeze the study, or take up the one that `path` holds."""
    names = (Path(DEFAULT_FOLDER + (f"-{n}" if n > 1 else "")) for n in count(1))
    folder = Folder(path or next(name for name in names if not name.exists()))
    if not folder.protocol.exists() and not is_frozen(folder):
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.protocol.write_text(_protocol(), encoding="utf-8")
    if (
        not folder.protocol.is_file()
        or folder.protocol.read_text("utf-8", "replace") != _protocol()
    ):
        raise InputError(
            f"{folder.path} holds another study. Name a new folder, or leave out --rehearsal."
        )
    if not is_frozen(folder):
        Study(folder.path).freeze()
    return folder.path


def scene(history: History, ticket: Ticket, *, has_run: bool) -> RehearsalScene | None:
    """A trial's scene in the console's own rehearsal study. None in any other study."""
    frozen = history.current
    if frozen.lock.protocol != _protocol():
        return None
    if not has_run:
        return RehearsalScene(None)
    policy = frozen.conditions[frozen.trials[ticket.trial].condition].levels["policy"]
    draws = random.Random(stream_seed("rehearsal", history.digest, ticket.code))
    if draws.random() < FAULT_RATE:
        return RehearsalScene("fault")
    if draws.random() < RATES[policy]:
        return RehearsalScene("placed")
    return RehearsalScene("missed" if draws.random() < 0.5 else "toppled")


@cache
def _protocol() -> str:
    return (files("robotrial.console") / "rehearsal.toml").read_text(encoding="utf-8")
