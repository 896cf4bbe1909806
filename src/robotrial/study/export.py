"""`export`: one row a trial. Nothing in it depends on when or how the trials were run."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from robotrial.arguments import require_output
from robotrial.evidence.access import record_look, require_unfrozen
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.history import History
from robotrial.evidence.secrets import hider
from robotrial.importers.spelling import FORMULA
from robotrial.operator.desk import Desk
from robotrial.protocol.conditions import Condition
from robotrial.protocol.metrics import FAILURE_MODE, PROGRESS, STAGE_COLUMN, stage_values
from robotrial.protocol.schedule import Trial, policy_seed
from robotrial.trials.evidence import Evidence, sound_evidence
from robotrial.trials.looks import is_stopped_early
from robotrial.trials.rows import amended_rows, is_rescored, recorded_rows

# Each is a column only where it is true of some trial.
_MARKS = ("post_hoc", "is_reference", "rehearsal", "stopped_early")
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def trials(folder: Folder) -> pl.DataFrame:
    """The table of all trials. In an incomplete study, asking for it is recorded as a look."""
    evidence = sound_evidence(folder)
    record_look(evidence.history, "export")
    return _frame(evidence)


def export(folder: Folder, output: Path) -> Path:
    """Write the table of all trials as CSV or Parquet."""
    kind = require_output(output, (".csv", ".parquet"))
    evidence = sound_evidence(folder)
    history = evidence.history
    require_unfrozen(history, [output])
    record_look(history, "export")
    frame, buffer = _frame(evidence), io.BytesIO()
    if kind == ".csv":
        _as_text(frame).write_csv(buffer)
    else:
        frame.write_parquet(buffer)
    write_whole(output, buffer.getvalue())
    return output


def _frame(evidence: Evidence) -> pl.DataFrame:
    history = evidence.history
    original, current = history.primary.protocol, history.counted
    bases = [history.basis(condition)[1] for condition in current.conditions]
    checkpoints = history.learning.checkpoints(current.lock)
    rows = [
        _row(history, trial, bases[trial.condition], checkpoints)
        for _, trial in sorted(current.trials.items())
    ]
    recorded = recorded_rows(history, current)
    if original.operator and original.stages:
        progress = {row.trial.number: row.metrics.get(PROGRESS) for row in recorded}
        rows = [row | {PROGRESS: progress[row["trial"]]} for row in rows]
    for row in rows if original.stages else ():
        completed = stage_values(original.stages, row.get(PROGRESS))
        row.update((STAGE_COLUMN + name, int(value)) for name, value in completed.items())
    # Resets that the verdict counts as one start, though their `info` differs, get one fingerprint.
    keys = {r.trial.number: (r.trial.condition, r.start) for r in recorded}
    first: dict[tuple[int, str], str] = {}
    for row in sorted((row for row in rows if keys[row["trial"]][1]), key=lambda row: row["reset"]):
        row["start_sha256"] = first.setdefault(keys[row["trial"]], row["start_sha256"])
    if failed := [row for row in rows if row["status"] == "error"]:
        hidden = hider(history.stages)
        for row in failed:
            row["reason"] = hidden(row["reason"])
    schema: dict[str, Any] = {
        "trial": pl.Int64,
        **dict.fromkeys(original.factors, pl.String),
        "run": pl.String,
        "reset": pl.Int64,
        "status": pl.String,
        "steps": pl.Int64,
        **dict.fromkeys(("return", *original.all_metrics), pl.Float64),
        **({PROGRESS: pl.Float64} if original.stages else {}),
        "reason": pl.String,
        "policy_seed": pl.Int64,
        **dict.fromkeys(("checkpoint_sha256", "start_sha256"), pl.String),
        **{STAGE_COLUMN + name: pl.Int64 for name in original.stages},
        **{mark: pl.Boolean for mark in _MARKS if any(row[mark] for row in rows)},
    }
    if original.operator:
        schema |= dict.fromkeys(("code", "block", *original.operator.blocked_by), pl.String)
        schema |= {"time": pl.String, "seconds": pl.Float64, "note": pl.String}
        schema |= {FAILURE_MODE: pl.String} if original.operator.failure_modes else {}
        schema |= dict.fromkeys(original.operator.counters, pl.Int64)
        desk = Desk(history)
        rows = [row | _operators_columns(desk, row["trial"]) for row in rows]
    frame = pl.from_dicts(rows, schema=schema)
    if history.amendments and evidence.has_traces and _is_rescored(history):
        return frame.hstack(_amended(history))
    return frame


def _row(
    history: History, trial: Trial, basis: Condition, checkpoints: dict[str, str]
) -> dict[str, Any]:
    current = history.current
    # Not the basis's: it can be amended until the condition's first outcome, and never after.
    noise_seed = current.conditions[trial.condition].setup.noise_seed
    row = {
        "trial": trial.number,
        **basis.levels,
        "run": trial.run,
        "reset": trial.reset,
        "policy_seed": policy_seed(
            trial.reset, current.protocol.seed if noise_seed is None else noise_seed
        ),
        "checkpoint_sha256": checkpoints.get(current.checkpoint(trial) or ""),
        "post_hoc": trial.number not in history.primary.trials,
        "rehearsal": history.is_rehearsal,
        "stopped_early": is_stopped_early(history, current),
        "is_reference": basis.setup.reference,
    }
    outcome = history.outcomes.get(trial.number)
    if outcome is None:
        errors = history.errors.get(trial.number)
        return row | (
            {"status": "error", "reason": errors[-1]} if errors else {"status": "pending"}
        )
    row |= {"steps": outcome.steps, "reason": outcome.reason, "start_sha256": outcome.start}
    row["status"] = "success" if outcome.success else "failure"
    # A condition that came with a redefined metric has no value by the column's definition.
    redefined = (
        row["post_hoc"]
        and history.basis(basis)[0].protocol.all_metrics != history.primary.protocol.all_metrics
    )
    return row | ({"return": outcome.metrics.get("return")} if redefined else outcome.metrics)


def _operators_columns(desk: Desk, trial: int) -> dict[str, Any]:
    judged = desk.history.judgements
    entry = judged.settled(trial)
    ticket = desk.ticket(trial, entry.attempt if entry else judged.next_attempt(trial))
    columns = {"code": ticket.code, "block": str(ticket.block), **ticket.nuisances}
    if entry is None:
        return columns
    found = entry.model_dump(include={"status", "time", "seconds", "note"})
    found["start_sha256"] = None
    if entry.status == "excluded" or entry.episode is None:
        found |= {"steps": None, "reason": entry.reason}
    if entry.failure_mode:
        found[FAILURE_MODE] = entry.failure_mode
    return columns | found | (entry.counters or {})


def _is_rescored(history: History) -> bool:
    changed = history.current.protocol.metrics != history.primary.protocol.metrics
    return changed or is_rescored(history)


def _amended(history: History) -> pl.DataFrame:
    rows = sorted(amended_rows(history), key=lambda row: row.trial.number)
    columns = [pl.Series("amended_status", [row.status.name.lower() for row in rows])]
    protocol = history.current.protocol
    for name in (*protocol.metrics, *([PROGRESS] if protocol.stages else [])):
        columns.append(
            pl.Series(f"amended_{name}", [r.metrics.get(name) for r in rows], pl.Float64)
        )
    return pl.DataFrame(columns)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from taking text for a formula."""

    def guarded(text: pl.Series) -> pl.Series:
        risky = text.str.contains(FORMULA) & ~text.str.contains(_NUMBER)
        return ("'" + text).zip_with(risky.fill_null(False), text)

    names = guarded(pl.Series(frame.columns))
    columns = (guarded(c) if c.dtype == pl.String else c for c in frame.iter_columns())
    return pl.DataFrame(dict(zip(names, columns, strict=True)))
