"""Replay gates, demonstrations and trainings: what comes before a learned policy's trials."""

import json
from collections.abc import Iterator, Sequence

from robotrial.analysis.results import Prerequisite
from robotrial.errors import counted, joined
from robotrial.report.document import Block, Column, Paragraph, Table, table
from robotrial.report.dossier import Dossier, TrainingRecord

SHOWN_DIGITS = 12  # of a hash that the provenance tables give in full


def prerequisite_tables(gates: Sequence[Prerequisite]) -> Iterator[Table]:
    if gates:
        yield table(
            "prerequisites",
            "Replay gate",
            Column("Demonstrations", tuple(gate.demonstrations for gate in gates), "name"),
            Column("Status", tuple(gate.status for gate in gates), "status"),
            Column("Replays that succeeded", tuple(map(replay_counts, gates)), "text"),
            notes=(
                "Recorded commands, replayed open loop through each interface on their own resets. "
                "All must succeed before anything is trained or run. This is no policy's result.",
            ),
        )


def replay_counts(gate: Prerequisite) -> str:
    counts = (f"{name} {n}/{gate.episodes}" for name, n in gate.successes.items())
    return ", ".join(counts) or f"{gate.episodes} to replay in each interface"


def training_blocks(dossier: Dossier) -> Iterator[Block]:
    yield from _demonstrations(dossier)
    if dossier.trainings:
        yield from recipes(dossier.trainings)
        yield _trainings(dossier.trainings)


def recipes(trainings: Sequence[TrainingRecord]) -> Iterator[Paragraph]:
    """A paragraph of training settings for each family and setting, over all tasks and seeds."""
    groups: dict[tuple[str, str], list[TrainingRecord]] = {}
    for training in trainings:
        args = training.settings.get("args")
        values = {"windows": training.windows, **(args if isinstance(args, dict) else {})}
        text = "; ".join(f"{k} = {json.dumps(v)}" for k, v in values.items() if k != "family")
        groups.setdefault((training.family, text), []).append(training)
    for (family, text), members in groups.items():
        seeds = joined(map(str, dict.fromkeys(training.seed for training in members)))
        yield Paragraph(
            f"{counted(len(members), 'training')}, seeded {seeds}; {text}.", f"{family}:"
        )


def _demonstrations(dossier: Dossier) -> Iterator[Table]:
    if folders := dossier.demonstrations.values():
        yield table(
            "demonstrations",
            "Demonstrations",
            Column("Folder", tuple(dossier.demonstrations), "name"),
            Column("Resets tried", tuple(f"{d.tried:,}" for d in folders)),
            Column("Trained on", tuple(f"{d.episodes - d.validation:,}" for d in folders)),
            Column("Held out", tuple(f"{d.validation:,}" for d in folders)),
            Column("Steps", tuple(f"{d.steps:,}" for d in folders)),
            Column("Interfaces", tuple(", ".join(d.interfaces) for d in folders), "text"),
            Column("Digest", tuple(d.digest[:SHOWN_DIGITS] for d in folders), "code"),
            notes=("The first successes in the order of the resets, split by whole episode.",),
        )


def _trainings(trainings: Sequence[TrainingRecord]) -> Table:
    done = [training for training in trainings if training.sha256]
    minutes = sum(training.cpu_seconds or 0 for training in done) / 60
    devices = joined(dict.fromkeys(str(training.device) for training in done))

    def numbers(header: str, field: str, form: str, missing: str = "") -> Column:
        values = ((getattr(t, field), missing if t.sha256 else "") for t in trainings)
        return Column(header, tuple(no if v is None else format(v, form) for v, no in values))

    return table(
        "trainings",
        f"Trainings: {len(done):,} of {len(trainings):,} in the ledger",
        Column("Checkpoint", tuple(training.checkpoint for training in trainings), "name"),
        numbers("Parameters", "parameters", ","),
        numbers("Training loss", "training_loss", "#.3g", "diverged"),
        numbers("Held-out error", "validation_loss", "#.3g"),
        numbers("CPU s", "cpu_seconds", ",.0f"),
        Column("SHA-256", tuple((t.sha256 or "pending")[:SHOWN_DIGITS] for t in trainings), "code"),
        notes=(
            "Each is the checkpoint at the end of its budget, and its hash entered the ledger "
            "before its first trial.",
            "The training loss is the family's own, so it does not compare between families. The "
            "held-out error is the mean absolute error of the predicted actions."
            if done
            else "",
            f"They took {minutes:,.1f} CPU-minutes in all, on {devices}." if done else "",
        ),
    )
