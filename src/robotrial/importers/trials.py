"""Rows whose meaning is settled: what every kind of source is turned into."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from robotrial.analysis.table import Role, Status
from robotrial.importers.column import Column, Indices, Mask

Counts = NDArray[np.int64]

POLICY_FACTOR = "policy"
KEY_SEPARATOR = "\x1f"  # Between the parts of a reset key. No tidied text holds it.


@dataclass(frozen=True, eq=False, kw_only=True)
class Trials:
    origin: str
    """The file, as messages name it."""
    place: Callable[[int], str]
    """Where a row is in that file: "row 14"."""
    counts: Counts
    """(rows, len(Status)). A row of zeros stands for a run that has no trials."""
    summed: bool = False
    """Whether a row is a count of trials, and not one trial."""
    factors: Mapping[str, Column] = field(default_factory=dict)
    task_factor: str | None = None
    run: Column
    """This and the other keys are blank where the source has none."""
    reset: Column
    reset_name: str = "reset"
    checkpoint: Column
    start: Column
    metrics: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    roles: Mapping[Role, Mask] = field(default_factory=dict)
    """The rows that are not primary. A cell has the first role that all its rows have."""
    exact: bool = False
    """Whether a program wrote the labels, so that other spellings are other labels."""
    unused: tuple[str, ...] = ()
    """Columns that might tell repeated rows apart."""

    def __len__(self) -> int:
        return len(self.counts)


def finished(counts: Counts) -> Indices:
    """Each row's denominator as other tools take it, in which errors count as failures."""
    trials: Indices = counts[:, [Status.FAILURE, Status.SUCCESS, Status.ERROR]].sum(axis=1)
    return trials
