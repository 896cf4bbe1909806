"""robotrial's own export, whose columns have fixed places and need no flags."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from robotrial.analysis.table import Role
from robotrial.errors import InputError, counted
from robotrial.importers.column import Mask
from robotrial.importers.key_columns import Columns, Keys
from robotrial.importers.outcome_columns import Outcome, Outcomes
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import FORMULA_GUARD
from robotrial.protocol.schema import TASK

_AFTER_FACTORS = ("run", "reset", "status", "steps")


def _run_column(sheet: Sheet) -> int | None:
    names = tuple(name.casefold() for name in sheet.header)
    if names[:1] != ("trial",) or "policy_seed" not in names:
        return None
    width = len(_AFTER_FACTORS)
    return next((i for i in range(len(names)) if names[i : i + width] == _AFTER_FACTORS), None)


def _tail(sheet: Sheet) -> dict[str, int]:
    """The columns after the metrics, whose names are the study's own and may be any."""
    names = [name.casefold() for name in sheet.header]
    last = max(column for column, name in enumerate(names) if name == "policy_seed")
    return {name: column for column, name in enumerate(names) if column > last}


def _marked(sheet: Sheet, name: str) -> Mask:
    column = _tail(sheet).get(name)
    if column is None:
        return np.zeros(len(sheet), dtype=bool)
    return sheet.labels(column).matches(("true", "1").__contains__)


def export_roles(sheet: Sheet) -> dict[Role, Mask]:
    """The rows of conditions that the study keeps out of its averages."""
    marks: dict[Role, str] = {"post hoc": "post_hoc", "reference": "is_reference"}
    return {role: _marked(sheet, name) for role, name in marks.items()}


def export_notes(sheet: Sheet) -> list[str]:
    added = int(_marked(sheet, "post_hoc").sum())
    note = f"an amendment added {counted(added, 'trial')}; --where post_hoc=false leaves them out."
    return [note] if added else []


def is_export(sheet: Sheet) -> bool:
    return _run_column(sheet) is not None


def unguarded(sheet: Sheet) -> Sheet:
    return replace(
        sheet,
        header=tuple(re.sub(FORMULA_GUARD, r"\1", name) for name in sheet.header),
        frame=sheet.frame.with_columns(
            pl.col(name).str.replace(FORMULA_GUARD, "${1}")
            for name, dtype in sheet.frame.schema.items()
            if dtype == pl.String and sheet.frame[name].str.starts_with("'").any()
        ),
    )


def export_layout(sheet: Sheet, declared: Keys) -> tuple[Keys, Outcomes]:
    """All factors stay whatever the flags say, since leaving one out would pool its levels."""
    run = _run_column(sheet) or 0
    factors: dict[str, Columns] = {sheet.header[column]: (column,) for column in range(1, run)}
    if len(factors) < run - 1:
        raise InputError(f"{sheet.origin}: two factors have the same name. Export the study again.")
    factors |= {name: c for name, c in declared.factors.items() if c not in factors.values()}
    task = declared.factors[declared.task_factor] if declared.task_factor else factors.get(TASK)
    tail = _tail(sheet)
    keys = Keys(
        factors=factors,
        task_factor=next((name for name, columns in factors.items() if columns == task), None),
        run=declared.run or (run,),
        reset=declared.reset or (run + 1,),
        checkpoint=tail.get("checkpoint_sha256", tail.get("checkpoint")),
        start=None if declared.reset else tail.get("start_sha256", tail.get("start")),
    )
    return keys, Outcomes((Outcome(run + 2, "trial"),))
