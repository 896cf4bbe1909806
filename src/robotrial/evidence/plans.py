"""What a lock fixes of the checkpoints that are still to be trained."""

import json
from collections.abc import Mapping, Sequence

from pydantic import JsonValue, NonNegativeInt, PositiveInt

from robotrial.evidence.hashing import text_digest
from robotrial.evidence.records import Digest, Record
from robotrial.protocol.conditions import Condition
from robotrial.protocol.learning import Training, recordings, trainings


class Demonstrations(Record):
    """What a lock holds of one folder of recorded demonstrations."""

    digest: Digest
    tried: PositiveInt
    episodes: PositiveInt
    validation: NonNegativeInt
    steps: PositiveInt
    interfaces: tuple[str, ...]
    gate: tuple[int, ...]
    """The resets of the episodes that the replay gate replays. Empty without a gate."""


class TrainingPlan(Record):
    """The data and settings from which one checkpoint is to be trained."""

    demonstrations: str
    """Their folder."""
    data: Digest
    settings: dict[str, JsonValue]
    """Family, budget, seed and interface, with every default filled in."""

    @property
    def settings_text(self) -> str:
        return json.dumps(self.settings, sort_keys=True)

    @property
    def settings_digest(self) -> str:
        return text_digest(self.settings_text)

    @property
    def identity(self) -> str:
        """Stands for the checkpoint until it has a hash."""
        return text_digest(f"{self.data} {self.settings_digest}")


def contradiction(
    conditions: Sequence[Condition],
    recorded: Mapping[str, Demonstrations],
    plans: Mapping[str, TrainingPlan],
) -> str | None:
    """The part of a lock that says something else than its protocol."""
    sizes = {
        name: (r.demos.episodes, r.demos.validation, r.demos.replay_gate)
        for name, r in recordings(conditions).items()
    }
    if sizes != {name: (d.episodes, d.validation, len(d.gate)) for name, d in recorded.items()}:
        return "the list of demonstrations"
    written = trainings(conditions)
    if written.keys() != plans.keys():
        return "the list of trainings"
    for path, training in written.items():
        if (
            not _follows(plans[path], training)
            or plans[path].data != recorded[training.demos].digest
        ):
            return f"the training of {path}"
    return None


def _follows(plan: TrainingPlan, training: Training) -> bool:
    stated = {"windows": training.windows, "seed": training.seed}
    stated_args = {**training.args, "family": training.family}
    args = plan.settings.get("args")
    return (
        plan.demonstrations == training.demos
        and stated.items() <= plan.settings.items()
        and training.interface in (None, plan.settings.get("interface"))
        and isinstance(args, dict)
        and stated_args.items() <= args.items()
    )
