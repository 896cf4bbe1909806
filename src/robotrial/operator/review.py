"""`review`: a second judge's view of a study. It gives recordings, and takes judgements of them.

Nothing here tells a trial's condition, its code or its first judgement.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Literal

from robotrial.errors import EvidenceError, InputError
from robotrial.evidence.access import command, exclusively, open_study, require_frozen
from robotrial.evidence.entries import JudgementEntry, ReviewEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import has_digest
from robotrial.evidence.reviews import drawn_for_review
from robotrial.operator.desk import Desk
from robotrial.operator.grading import Grades, Grading

Finding = Literal["success", "failure", "unclear"]


@contextmanager
def open_review(folder: Folder) -> Iterator["Review"]:
    """The study's review, for one process at a time. It needs no checkpoint and runs no code."""
    require_frozen(folder)
    with exclusively(folder):
        yield Review(Desk(open_study(folder)))


class Review:
    """Hands out the drawn recordings one by one, and records the second judge's answers."""

    def __init__(self, desk: Desk) -> None:
        self.desk, history = desk, desk.history
        if not history.is_complete(history.primary):
            raise InputError(
                "The review begins when every trial is judged. "
                f"`{command('status', history.folder)}` shows what is left."
            )
        self.trials = [n for n in drawn_for_review(history) if self._first(n).recording]
        if not self.trials:
            raise InputError(
                "No trial that is drawn for review has a recording. To have them in the next "
                'study, put "{recording}" into its launch command, or attach videos in the console.'
            )
        self._answered: int | None = None
        self._reopened: int | None = None

    @property
    def done(self) -> int:
        return sum(self.desk.history.judgements.review(n) is not None for n in self.trials)

    @property
    def current(self) -> int | None:
        """The number of the trial to judge now, which the second judge is not told."""
        if self._reopened is not None:
            return self._reopened
        return next((n for n in self.trials if not self.desk.history.judgements.review(n)), None)

    @property
    def last(self) -> ReviewEntry | None:
        """The answer that can still be changed: the last one of this sitting."""
        answered = self._answered
        return None if answered is None else self.desk.history.judgements.review(answered)

    def recording(self) -> Path:
        """The current trial's. Raises unless it is the one that the ledger has."""
        name = self._first(self._require_current()).recording or ""
        path = self.desk.history.folder.path / name
        if not has_digest(path, PurePosixPath(name).stem):
            raise EvidenceError(f"{name} is missing or has changed. Restore it from a copy.")
        return path

    def judge(self, finding: Finding, stages: int | None = None) -> None:
        """Record the second judgement of the current trial."""
        first = self._first(self._require_current())
        self.recording()
        if finding != "unclear":
            grading = Grading(self.desk.grading.stages, (), ())
            stages = grading.checked("This recording", finding, Grades(stages)).stages
        entry = ReviewEntry(
            trial=first.trial,
            attempt=first.attempt,
            recording=first.recording or "",
            status=finding,
            stages=None if finding == "unclear" else stages,
        )
        self.desk.history.append([entry])
        self._answered, self._reopened = first.trial, None

    def go_back(self) -> None:
        """Show the last recording again, to mend a slip. Its answer stands until another comes."""
        if self._answered is None:
            raise InputError("Only the last answer of this sitting can be changed.")
        self._answered, self._reopened = None, self._answered

    def _require_current(self) -> int:
        if (trial := self.current) is None:
            raise InputError("Every recording is judged.")
        return trial

    def _first(self, trial: int) -> JudgementEntry:
        entry = self.desk.history.judgements.settled(trial)
        assert entry is not None
        return entry
