"""What the lock and the ledger say of replay gates and trainings, which come before any trial."""

from collections.abc import Iterator

from robotrial.analysis.results import Prerequisite
from robotrial.errors import listing
from robotrial.evidence.access import command
from robotrial.evidence.entries import GateEntry
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen


def prerequisite(entry: GateEntry) -> Prerequisite:
    return Prerequisite(
        demonstrations=entry.demonstrations,
        status="pass" if entry.passed else "fail",
        episodes=len(entry.resets),
        successes=entry.successes,
    )


def prerequisites(history: History, frozen: Frozen) -> tuple[Prerequisite, ...]:
    sizes = {name: len(recorded.gate) for name, recorded in frozen.lock.demonstrations.items()}
    return tuple(
        prerequisite(entry)
        if entry
        else Prerequisite(demonstrations=name, status="pending", episodes=sizes[name], successes={})
        for name, entry in history.learning.gates(frozen.lock).items()
    )


def gate_text(entry: GateEntry) -> str:
    counts = ", ".join(
        f"{entry.successes[name]} of {len(entry.resets)} through {name}"
        + f" (not reset {listing(lost, 4)})" * bool(lost)
        for name, lost in entry.failed.items()
    )
    word = "passed" if entry.passed else "failed"
    return f"The replay gate of {entry.demonstrations} {word}: {counts}."


def failed_gates(history: History) -> list[str]:
    entries = history.learning.gates(history.current.lock).values()
    return [gate_text(entry) for entry in entries if entry and not entry.passed]


def failure_of(history: History) -> str | None:
    if not (failed := failed_gates(history)):
        return None
    mend = (
        "It is a prerequisite, so nothing is trained or run, and the study stays incomplete. Mend "
        f"the interface or the recording, and run `{command('amend', history.folder)} "
        "--reason TEXT`."
    )
    return "\n".join([*failed, mend])


def learning_caveats(history: History, frozen: Frozen) -> Iterator[str]:
    learning, standing = history.learning, history.learning.gates(history.current.lock).values()
    for entry in learning.replays:
        if not entry.passed and not any(entry is other for other in standing):
            yield f"{gate_text(entry)} The study was amended after that."
    own = [entry for name, entry in learning.trained.items() if name in frozen.lock.trainings]
    if diverged := [entry.checkpoint for entry in own if entry.training_loss is None]:
        yield f"Trainings that diverged, and count like any other: {listing(diverged, 4)}."
    locks = [history.stages[learning.stages[entry.checkpoint]].lock for entry in own]
    stages = {outcome.stage for n, outcome in history.outcomes.items() if n in frozen.trials}
    locks += [history.stages[stage].lock for stage in stages] if own else []
    if len({repr((lock.sources, lock.versions)) for lock in locks}) > 1:
        yield (
            "An amendment changed code or package versions after a training, so the checkpoints "
            "were not all trained and evaluated with the same code."
        )
