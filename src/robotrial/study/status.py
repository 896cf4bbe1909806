"""`status`: how far a study has come. It tells nothing of outcomes."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from robotrial.analysis.results import Prerequisite
from robotrial.checks.prerequisites import prerequisites
from robotrial.evidence.access import draft, is_absent, is_frozen, is_running, open_study
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.secrets import hider
from robotrial.evidence.tickets import blind_code
from robotrial.protocol.conditions import conditions
from robotrial.protocol.learning import recordings, trainings
from robotrial.protocol.schedule import Trial, slots


@dataclass(frozen=True)
class OpenError:
    """The last attempt at a trial or an audit that still has no outcome."""

    trial: int | None
    name: str
    """Of the condition or the audit."""
    reset: int | None
    attempts: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Status:
    """How far a study has come, with nothing of its outcomes."""

    title: str
    frozen: bool
    running: bool = False
    complete: bool = False
    trials: int
    done: int = 0
    errors: int = 0
    """Trials whose last attempt gave an error. With `done` and `pending`, all `trials`."""
    pending: int
    excluded: int = 0
    """Among `done`: trials that were excluded and not replaced."""
    operated: bool = False
    """Whether a person runs the trials, through `console` or on paper."""
    retried: int = 0
    """Trials that have an outcome after an error."""
    rehearsal: bool = False
    unrecorded: tuple[str, ...] = ()
    """Before the freeze: the folders of demonstrations that are still to be recorded."""
    prerequisites: tuple[Prerequisite, ...] = ()
    trainings: int = 0
    trained: int = 0
    open_audits: int = 0
    awaits_recheck: bool = False
    """Every trial has its outcome, and some are still to be played again."""
    may_stop: bool = False
    """A planned look may still end the study, so `trials` is the most that will run."""
    trials_saved: int = 0
    """The planned trials past the look that ended the study. `trials` leaves them out."""
    open_errors: tuple[OpenError, ...] = ()
    digest: str | None = None
    ledger_digest: str | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def status(folder: Folder) -> Status:
    """The status of a frozen study or of a draft."""
    if is_frozen(folder):
        return summarise(open_study(folder), running=is_running(folder))
    protocol, _ = draft(folder)
    resolved = conditions(protocol)
    planned = sum(1 for _ in slots(resolved))
    return Status(
        title=protocol.title,
        frozen=False,
        trials=planned,
        pending=planned,
        rehearsal=protocol.is_rehearsal,
        may_stop=protocol.stopping is not None,
        unrecorded=tuple(name for name in recordings(resolved) if is_absent(folder.path / name)),
        trainings=len(trainings(resolved)),
    )


def summarise(history: History, *, running: bool) -> Status:
    """The status of a frozen study."""
    current = history.counted
    answered = sum(number in history.outcomes for number in current.trials)
    waiting = history.completion.open_trials(current)
    audits = history.completion.open_audits(current)
    failing = [current.trials[number] for number in waiting if number in history.errors]
    errors = [_open_error(history, trial) for trial in failing]
    errors += [
        OpenError(None, name, None, 1, entry.error)
        for name, entry in history.audits.items()
        if name in audits and entry.error
    ]
    if errors:
        hidden = hider(history.stages)
        errors = [replace(error, reason=hidden(error.reason)) for error in errors]
    return Status(
        title=current.protocol.title,
        frozen=True,
        running=running,
        complete=history.is_complete(current),
        awaits_recheck=history.completion.awaits_recheck(current),
        trials=len(current.trials),
        done=len(current.trials) - len(waiting),
        errors=len(failing),
        pending=len(waiting) - len(failing),
        excluded=len(current.trials) - len(waiting) - answered,
        operated=not current.conditions[0].setup.env,
        retried=len(history.errors.keys() & history.outcomes.keys() & current.trials.keys()),
        rehearsal=history.is_rehearsal,
        prerequisites=prerequisites(history, current),
        trainings=len(current.lock.trainings),
        trained=len(current.lock.trainings) - len(history.learning.untrained(current.lock)),
        open_audits=len(audits),
        may_stop=current.protocol.stopping is not None and history.completion.stop is None,
        trials_saved=len(history.current.trials) - len(current.trials),
        open_errors=tuple(errors),
        digest=history.digest,
        ledger_digest=history.ledger.end.head,
    )


def _open_error(history: History, trial: Trial) -> OpenError:
    attempts = history.errors[trial.number]
    name, reason = history.current.conditions[trial.condition].name, attempts[-1]
    if history.current.protocol.operator:  # Both would tell an operator the condition.
        name = blind_code(history, trial.number, history.judgements.next_attempt(trial.number))
        reason = "an error, which the ledger describes."
    return OpenError(trial.number, name, trial.reset, len(attempts), reason)
