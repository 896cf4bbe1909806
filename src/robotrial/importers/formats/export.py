"""robotrial's own export, whose columns have fixed places and need no flags."""

import re
from dataclasses import replace

import polars as pl

from robotrial.analysis.table import Role
from robotrial.errors import InputError, counted
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet, StudyColumns
from robotrial.importers.spelling import FORMULA_GUARD

_AFTER_FACTORS = ["run", "reset", "status", "steps"]
_MARKS: dict[Role, str] = {"post hoc": "post_hoc", "reference": "is_reference"}


def read(sheet: Sheet, options: Options) -> Sheet | None:
    names = [name.casefold() for name in sheet.header]
    run = next((i for i in range(len(names)) if names[i : i + 4] == _AFTER_FACTORS), None)
    if run is None or names[0] != "trial" or "policy_seed" not in names:
        return None
    if len(set(sheet.header[1:run])) < run - 1:
        raise InputError(f"{sheet.origin}: two factors have the same name. Export the study again.")
    # Factors and metrics have the study's own names, which may be any. Fixed ones follow them.
    last = len(names) - 1 - names[::-1].index("policy_seed")
    tail = {name: column for column, name in enumerate(names) if column > last}
    study = StudyColumns(
        factors=tuple(range(1, run)),
        run=run,
        reset=run + 1,
        checkpoint=tail.get("checkpoint_sha256", tail.get("checkpoint")),
        start=tail.get("start_sha256", tail.get("start")),
        course=tuple(c for c in range(run + 2, last) if names[c] in ("status", "steps", "return")),
        marks={role: tail[name] for role, name in _MARKS.items() if name in tail},
    )
    sheet = replace(
        sheet,
        header=tuple(re.sub(FORMULA_GUARD, r"\1", name) for name in sheet.header),
        frame=sheet.frame.with_columns(
            pl.col(series.name).str.replace(FORMULA_GUARD, "${1}")
            for series in sheet.frame
            if series.str.starts_with("'").any()
        ),
        outcome=run + 2,
        study=study,
    )
    if "stopped_early" in tail:
        sheet = sheet.noting(
            "its study stopped early on these outcomes. The intervals here do not allow for that, "
            "so they are too narrow. Those of the study's own verdict do."
        )
    if "post_hoc" in tail and (added := sheet.labels(tail["post_hoc"]).is_in(["true", "1"]).sum()):
        trials = counted(int(added), "trial")
        return sheet.noting(f"an amendment added {trials}; --where post_hoc=false leaves them out.")
    return sheet
