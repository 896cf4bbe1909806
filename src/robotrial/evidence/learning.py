"""The replay gates and trainings of a study, as its ledger entries build them up."""

from robotrial.evidence.entries import GateEntry, TrainingEntry
from robotrial.evidence.lock import Lock


class Learning:
    """The gates and trainings so far. Gates come first, then a training, then its trials."""

    def __init__(self) -> None:
        self.trained: dict[str, TrainingEntry] = {}
        """By checkpoint path, in the ledger's order."""
        self.stages: dict[str, int] = {}
        """How many amendments came before each training."""
        self.replays: list[GateEntry] = []
        self._standing: list[GateEntry] = []

    def gates(self, lock: Lock) -> dict[str, GateEntry | None]:
        """By folder of demonstrations. None while the replay is still to come."""
        standing = {(e.demonstrations, e.data, e.resets): e for e in self._standing}
        return {
            name: standing.get((name, recorded.digest, recorded.gate))
            for name, recorded in lock.demonstrations.items()
            if recorded.gate
        }

    def barred_by(self, lock: Lock) -> list[str]:
        """The folders whose gate is open or has failed."""
        return [name for name, entry in self.gates(lock).items() if not (entry and entry.passed)]

    def untrained(self, lock: Lock) -> list[str]:
        return [path for path in lock.trainings if path not in self.trained]

    def checkpoints(self, lock: Lock) -> dict[str, str]:
        """The hash of every checkpoint that has one, by path."""
        trained = (self.trained[path] for path in lock.trainings if path in self.trained)
        return lock.checkpoints | {entry.checkpoint: entry.sha256 for entry in trained}

    def run_keys(self, lock: Lock) -> dict[str, str]:
        """Equal for checkpoints that are the same, or will be."""
        return {p: plan.identity for p, plan in lock.trainings.items()} | self.checkpoints(lock)

    def too_early(self, lock: Lock, checkpoint: str | None = None) -> str | None:
        """Why a training, or a trial of the checkpoint, cannot be in the ledger yet."""
        if barred := self.barred_by(lock):
            return f"comes before the replay gate of {barred[0]} has passed"
        if checkpoint in lock.trainings and checkpoint not in self.trained:
            return f"tries {checkpoint} before its training is in the ledger"
        return None

    def objection(self, entry: GateEntry | TrainingEntry, lock: Lock) -> str | None:
        """Why the entry cannot follow. It reads on from "The entry ..."."""
        if isinstance(entry, GateEntry):
            return self._gate_objection(entry, lock)
        path, plan = entry.checkpoint, lock.trainings.get(entry.checkpoint)
        if plan is None:
            return f"trains {path}, which is not planned"
        if path in self.trained:
            return f"trains {path} a second time"
        if (entry.data, entry.settings) != (plan.data, plan.settings_digest):
            return f"trains {path} on other demonstrations or settings than were frozen"
        for other, digest in self.checkpoints(lock).items():
            if (
                digest == entry.sha256
                and other in lock.trainings
                and lock.trainings[other].identity != plan.identity
            ):
                return f"gives {path} the hash of {other}, which is another training"
        return self.too_early(lock)

    def take(self, entry: GateEntry | TrainingEntry, stage: int) -> None:
        if isinstance(entry, GateEntry):
            self.replays.append(entry)
            self._standing.append(entry)
        else:
            self.trained[entry.checkpoint], self.stages[entry.checkpoint] = entry, stage

    def reopen_failed_gates(self) -> None:
        """An amendment may have mended the cause. The failure stays on record."""
        self._standing = [entry for entry in self._standing if entry.passed]

    def _gate_objection(self, entry: GateEntry, lock: Lock) -> str | None:
        name = entry.demonstrations
        if self.gates(lock).get(name, entry) is not None:
            return f"has a replay gate for {name}, which is not planned or not open"
        recorded = lock.demonstrations[name]
        if (entry.data, entry.resets) != (recorded.digest, recorded.gate):
            return f"replays other episodes of {name} than were frozen"
        if set(entry.failed) != set(recorded.interfaces):
            return f"does not replay {name} through each of its interfaces"
        return None
