"""Each planned training beside its ledger entry, for `train` and the report."""

from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.protocol.learning import trainings
from robotrial.report.dossier import TrainingRecord


def training_records(history: History, frozen: Frozen) -> tuple[TrainingRecord, ...]:
    records = []
    for name, training in trainings(frozen.conditions).items():
        plan, entry = frozen.lock.trainings[name], history.learning.trained.get(name)
        left_out = {"kind", "time", "checkpoint", "data", "settings"}
        records.append(
            TrainingRecord(
                checkpoint=name,
                demonstrations=plan.demonstrations,
                family=training.family,
                windows=training.windows,
                seed=training.seed,
                settings=plan.settings,
                **(entry.model_dump(exclude=left_out) if entry else {}),
            )
        )
    return tuple(records)
