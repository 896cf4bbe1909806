"""`export`: one row a trial. Nothing in it depends on when or how the trials were run."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from robotrial.errors import InputError
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.protocol.schedule import Trial, policy_seed
from robotrial.study.checking import sound_evidence
from robotrial.study.deciding import record_look

_MARKS = ("post_hoc", "is_reference")  # A column only where it is true of some trial.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def trials(folder: Folder) -> pl.DataFrame:
    history = sound_evidence(folder).history
    record_look(history, "export")
    return _frame(history)


def export(folder: Folder, output: Path) -> Path:
    kind = output.suffix.lower()
    if kind not in (".csv", ".parquet"):
        raise InputError(f'"{output}" must end in .csv or .parquet.')
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")
    history = sound_evidence(folder).history
    lock = history.current.lock
    if output.resolve() in {(folder.path / n).resolve() for n in lock.sources | lock.checkpoints}:
        raise InputError(f"{output} is a frozen file of the study. Choose another name.")
    record_look(history, "export")
    frame, buffer = _frame(history), io.BytesIO()
    if kind == ".csv":
        _as_text(frame).write_csv(buffer)
    else:
        frame.write_parquet(buffer)
    write_whole(output, buffer.getvalue())
    return output


def _frame(history: History) -> pl.DataFrame:
    """Trials that an amendment dropped stay in, as pending. Those that it added are marked."""
    planned = {n: (f, t) for f in (history.primary, history.current) for n, t in f.trials.items()}
    factors = history.primary.protocol.factors
    metrics = dict.fromkeys(name for stage in history.stages for name in stage.protocol.metrics)
    rows = [_row(history, *planned[number]) for number in sorted(planned)]
    schema: dict[str, Any] = {
        "trial": pl.Int64,
        **dict.fromkeys(factors, pl.String),
        "run": pl.String,
        "reset": pl.Int64,
        "status": pl.String,
        "steps": pl.Int64,
        **dict.fromkeys(("return", *metrics), pl.Float64),
        "reason": pl.String,
        "policy_seed": pl.Int64,
        **dict.fromkeys(("checkpoint_sha256", "start_sha256"), pl.String),
        **{mark: pl.Boolean for mark in _MARKS if any(row[mark] for row in rows)},
    }
    return pl.from_dicts(rows, schema=schema)


def _row(history: History, frozen: Frozen, trial: Trial) -> dict[str, Any]:
    first = history.primary if trial.number in history.primary.trials else frozen
    row = {
        "trial": trial.number,
        **frozen.conditions[trial.condition].levels,
        "run": trial.run,
        "reset": trial.reset,
        "policy_seed": policy_seed(trial.reset, frozen.protocol.seed),
        "checkpoint_sha256": frozen.checkpoint_digest(trial),
        "post_hoc": trial.number not in history.primary.trials,
        "is_reference": first.conditions[first.trials[trial.number].condition].setup.reference,
    }
    if outcome := history.outcomes.get(trial.number):
        status = "success" if outcome.success else "failure"
        found = {"steps": outcome.steps, "reason": outcome.reason, "start_sha256": outcome.start}
        return row | {"status": status} | found | outcome.metrics
    errors = history.errors.get(trial.number)
    return row | ({"status": "error", "reason": errors[-1]} if errors else {"status": "pending"})


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from taking text for a formula."""

    def guarded(text: pl.Series) -> pl.Series:
        risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        return ("'" + text).zip_with(risky.fill_null(False), text)

    names = guarded(pl.Series(frame.columns))
    columns = (guarded(c) if c.dtype == pl.String else c for c in frame.iter_columns())
    return pl.DataFrame(dict(zip(names, columns, strict=True)))
