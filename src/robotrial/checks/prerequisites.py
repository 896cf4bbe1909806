"""What the lock and the ledger say of replay gates and trainings, which come before any trial."""

from collections.abc import Iterator

from robotrial.analysis.results import Prerequisite
from robotrial.errors import listing
from robotrial.evidence.access import command
from robotrial.evidence.entries import GateEntry
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen


def prerequisite(entry: GateEntry) -> Prerequisite:
    """The result of a replay gate, from its entry in the ledger."""
    return Prerequisite(
        demonstrations=entry.demonstrations,
        status="pass" if entry.passed else "fail",
        episodes=len(entry.resets),
        successes=entry.successes,
    )


def prerequisites(history: History, frozen: Frozen) -> tuple[Prerequisite, ...]:
    """The result of each replay gate that the lock asks for, pending if it has no entry yet."""
    gates = history.learning.gates(frozen.lock)
    return tuple(
        prerequisite(entry) if entry else _pending(name, frozen) for name, entry in gates.items()
    )


def _pending(name: str, frozen: Frozen) -> Prerequisite:
    episodes = len(frozen.lock.demonstrations[name].gate)
    return Prerequisite(demonstrations=name, status="pending", episodes=episodes, successes={})


def gate_text(entry: GateEntry) -> str:
    """One sentence that gives a replay gate's result through each interface."""
    counts = []
    for name, lost in entry.failed.items():
        count = f"{entry.successes[name]} of {len(entry.resets)} through {name}"
        counts.append(f"{count} (not reset {listing(lost, 4)})" if lost else count)
    word = "passed" if entry.passed else "failed"
    return f"The replay gate of {entry.demonstrations} {word}: {', '.join(counts)}."


def failed_gates(history: History) -> list[str]:
    """A sentence for each replay gate of the present lock that failed."""
    entries = history.learning.gates(history.current.lock).values()
    return [gate_text(entry) for entry in entries if entry and not entry.passed]


def failure_of(history: History) -> str | None:
    """The error message for a study that a failed replay gate stops, or None."""
    if not (failed := failed_gates(history)):
        return None
    mend = (
        "It is a prerequisite, so nothing is trained or run, and the study stays incomplete. Mend "
        f"the interface or the recording, and run `{command('amend', history.folder)} "
        "--reason TEXT`."
    )
    return "\n".join([*failed, mend])


def learning_caveats(history: History, frozen: Frozen) -> Iterator[str]:
    """Caveats on gates that once failed, trainings that diverged, and code amended midway."""
    learning = history.learning
    standing = learning.gates(history.current.lock).values()
    for entry in learning.replays:
        if not entry.passed and not any(entry is other for other in standing):
            yield f"{gate_text(entry)} The study was amended after that."
    own = [entry for name, entry in learning.trained.items() if name in frozen.lock.trainings]
    if diverged := [entry.checkpoint for entry in own if entry.training_loss is None]:
        yield f"Trainings that diverged, and count like any other: {listing(diverged, 4)}."
    if not own:
        return
    locks = [history.stages[learning.stages[entry.checkpoint]].lock for entry in own]
    stages = {outcome.stage for n, outcome in history.outcomes.items() if n in frozen.trials}
    locks += [history.stages[stage].lock for stage in stages]
    if len({repr((lock.sources, lock.versions)) for lock in locks}) > 1:
        yield (
            "An amendment changed code or package versions after a training, so the checkpoints "
            "were not all trained and evaluated with the same code."
        )
