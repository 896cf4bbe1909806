"""The trial table: what a study's ledger or an imported file hands to the analysis."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from robotrial.errors import InputError, listing
from robotrial.protocol.metrics import PROGRESS, mode_metric
from robotrial.protocol.selection import label

Role = Literal["primary", "reference", "post hoc"]


class TrialStatus(IntEnum):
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
    """(R, len(TrialStatus)): trials of each status. A run with no trials at all is missing."""
    task: str | None = None
    resets: NDArray[np.int64] | None = None
    """(N,) keys, comparable between cells. None, with `status`, when only counts are known."""
    status: NDArray[np.int8] | None = None
    """(R, N) values of TrialStatus."""
    metrics: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """(R, N) for each numeric metric; NaN where a trial has no value."""
    distinct_starts: int | None = None
    starts: NDArray[np.int64] | None = None
    """(N,) keys, equal for resets that gave the same start, in any cell of the table, and
    negative where the start is not known. None where no starts were recorded."""
    noisy: bool = False
    """Whether trials of one run that began from the same start went different ways."""
    cut_short: NDArray[np.bool_] | None = None
    """(R, N): episodes that broke off, so that their metrics cover only a part."""
    retried: NDArray[np.bool_] | None = None
    """(R, N): outcomes that came after an attempt which failed, and could have gone otherwise."""
    role: Role = "primary"
    """Only primary cells enter rankings, or an average over a factor that a claim leaves open."""

    @property
    def repeats_starts(self) -> bool:
        """Whether it has fewer distinct starts than resets with an outcome."""
        if self.distinct_starts is None or self.status is None:
            return False
        started = np.isin(self.status, [TrialStatus.SUCCESS, TrialStatus.FAILURE]).any(axis=0)
        return self.distinct_starts < int(started.sum())


def natural_key(run: str) -> list[tuple[int, str]]:
    """Sorts seed9 before seed10."""
    pieces = re.split(r"([0-9]+)", run)
    return [(len(piece) if place % 2 else 0, piece) for place, piece in enumerate(pieces)]


def role_of(*, reference: bool, post_hoc: bool) -> Role:
    return "post hoc" if post_hoc else "reference" if reference else "primary"


def count_statuses(status: NDArray[np.int8]) -> NDArray[np.int64]:
    """(R, N) statuses to the (R, len(TrialStatus)) counts of `Cell.counts`."""
    return np.stack([(status == value).sum(axis=1) for value in TrialStatus], axis=1)


@dataclass(frozen=True, eq=False)
class TrialTable:
    factors: tuple[str, ...]
    cells: tuple[Cell, ...]
    """In the order of the protocol or the file. Every cell has a level of every factor."""
    task_factor: str | None = None
    pairing: Literal["starts", "keys"] = "keys"
    """What pairing rests on: recorded start states, or the declared keys alone."""
    units: Mapping[str, str] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The least and the most that a metric can be, where that is known."""
    methods: Mapping[str, str] | None = None
    """The default intervals that were frozen with a study. None takes today's."""
    graded: bool = False
    """Whether the metric `progress` is partial credit, from 0 to 1."""
    stages: tuple[str, ...] = ()
    """In their order. Where there are any, `progress` is the share that a trial completed."""
    failure_modes: tuple[str, ...] = ()
    """Each has a metric of 0 or 1, which `mode_metric` names."""
    notes: tuple[str, ...] = ()
    """What the source has to tell the reader, such as rows that were set aside. Whole sentences."""

    def is_rate(self, metric: str) -> bool:
        """Whether a metric is 0 or 1 by its nature, as a stage and a failure mode are."""
        return metric in self.stages or metric in map(mode_metric, self.failure_modes)

    def is_fraction(self, metric: str) -> bool:
        """Whether it is such a rate, or partial credit. Like success, these judge a whole trial,
        however early it broke off."""
        return self.is_rate(metric) or (self.graded and metric == PROGRESS)


def check_table(table: TrialTable) -> None:
    """Refuse a table that contradicts itself, as either reading could give a wrong number."""
    if not table.cells:
        raise InputError("there are no trials to analyse.")
    if table.task_factor not in (None, *table.factors):
        raise InputError(f'the task "{table.task_factor}" is not among {listing(table.factors)}.')
    seen = set()
    for cell in table.cells:
        if set(cell.levels) != set(table.factors):
            raise InputError(f'"{label(cell.levels)}" needs a level of {listing(table.factors)}.')
        if (condition := frozenset(cell.levels.items())) in seen:
            raise InputError(f'"{label(cell.levels)}" has two cells. Give each condition one.')
        seen.add(condition)
        if not _consistent(cell):
            raise InputError(
                f'the runs, resets, statuses, metrics and counts of "{label(cell.levels)}" '
                "disagree. Give one row a run, one column a reset, and counts of those statuses."
            )


def _consistent(cell: Cell) -> bool:
    runs = len(cell.runs)
    if not runs or len(cell.run_keys) != runs or cell.counts.shape != (runs, len(TrialStatus)):
        return False
    if cell.status is None or cell.resets is None:
        return cell.status is None and cell.resets is None and bool((cell.counts >= 0).all())
    shapes = {cell.status.shape, *(values.shape for values in cell.metrics.values())}
    shapes |= {mask.shape for mask in (cell.cut_short, cell.retried) if mask is not None}
    if cell.starts is not None:
        shapes.add((runs, *cell.starts.shape))
    if shapes != {(runs, len(cell.resets))}:
        return False
    # A missing run may be counted as no trials at all while its row holds pending ones.
    missing = ~cell.counts.any(axis=1) & (cell.status == TrialStatus.PENDING).all(axis=1)
    agrees = (cell.counts == count_statuses(cell.status)).all(axis=1)
    return bool((missing | agrees).all())
