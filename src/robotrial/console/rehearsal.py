"""A small study on a simulated robot, which is a drawing, for trying the console at once."""

import random
from functools import cache
from importlib.resources import files
from itertools import count
from pathlib import Path

from robotrial.console.drawing import Fate, drawn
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
FAILURES: tuple[Fate, ...] = ("slipped", "missed", "toppled")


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


def is_own(history: History) -> bool:
    """Whether the study is the console's own rehearsal."""
    return history.current.lock.protocol == _protocol()


def film(history: History, ticket: Ticket) -> bytes | None:
    """An attempt as a GIF, which gives nothing away before its start. None in any other study."""
    if not is_own(history):
        return None
    has_run = (ticket.trial, ticket.attempt) in history.judgements.last_starts
    shown = fate(history, ticket) if has_run else None
    return drawn(ticket.placement, ticket.nuisances["mug"], shown)


def fate(history: History, ticket: Ticket) -> Fate:
    """What the simulated robot does in an attempt."""
    frozen = history.current
    policy = frozen.conditions[frozen.trials[ticket.trial].condition].levels["policy"]
    draws = random.Random(stream_seed("rehearsal", history.digest, ticket.code))
    if draws.random() < FAULT_RATE:
        return "fault"
    return "placed" if draws.random() < RATES[policy] else draws.choice(FAILURES)


@cache
def _protocol() -> str:
    return (files("robotrial.console") / "rehearsal.toml").read_text(encoding="utf-8")
