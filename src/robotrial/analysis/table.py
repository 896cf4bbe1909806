"""The trial table: what a study's ledger or an imported file hands to the analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Role = Literal["primary", "reference", "post hoc"]


class Status(IntEnum):
    FAILURE = 0
    SUCCESS = 1
    ERROR = 2
    EXCLUDED = 3
    PENDING = 4


@dataclass(frozen=True, eq=False)
class Cell:
    """All trials of one condition: R runs by N resets, or only counts for each run.

    Two cells share resets when their `task` agrees and their `resets` hold the same keys. They
    share runs when their `run_keys` are the same. Neither depends on order.
    """

    levels: Mapping[str, str]
    runs: tuple[str | None, ...]
    """Labels of the R runs; `(None,)` for one checkpoint that has no name."""
    run_keys: tuple[str, ...]
    """What identifies each run across cells: in a study, its checkpoint's hash."""
    counts: NDArray[np.int64]
    """(R, len(Status)): trials of each status. A run with no trials at all is missing."""
    task: str | None = None
    resets: NDArray[np.int64] | None = None
    """(N,) keys, comparable between cells. None, with `status`, when only counts are known."""
    status: NDArray[np.int8] | None = None
    """(R, N) values of Status."""
    metrics: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """(R, N) for each numeric metric; NaN where a trial has no value."""
    distinct_starts: int | None = None
    role: Role = "primary"
    """Only primary cells enter rankings, or an average over a factor that a claim leaves open."""


def count_statuses(status: NDArray[np.int8]) -> NDArray[np.int64]:
    """(R, N) statuses to the (R, len(Status)) counts of `Cell.counts`."""
    return np.stack([(status == value).sum(axis=1) for value in Status], axis=1)


@dataclass(frozen=True, eq=False)
class TrialTable:
    factors: tuple[str, ...]
    cells: tuple[Cell, ...]
    """In the order of the protocol or the file. Every cell has a level of every factor."""
    task_factor: str | None = None
    pairing: Literal["starts", "keys"] = "keys"
    """What pairing rests on: recorded start states, or the declared keys alone."""
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What the source has to tell the reader, such as rows that were set aside. Whole sentences."""
