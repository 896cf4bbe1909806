"""A claim's cells and interval, found by asking the analysis about a table without outcomes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from robotrial.analysis.clustering import tasks_share_ids
from robotrial.analysis.grid import Grid
from robotrial.analysis.methods import choose
from robotrial.analysis.pairing import Term, describe
from robotrial.analysis.planning.design import PlannedCell, PlannedDesign
from robotrial.analysis.planning.truths import KINDS
from robotrial.analysis.samples import ResetSet, Sample
from robotrial.analysis.table import Cell, TrialStatus, TrialTable, role_of
from robotrial.errors import InputError
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schema import TASK, Claim, Protocol
from robotrial.protocol.selection import Levels


@dataclass(frozen=True)
class ClaimDesign:
    design: PlannedDesign
    levels: tuple[Levels, ...]
    """Of each of the design's cells."""
    resets: int
    """Of the largest of them."""


def blank_grid(
    protocol: Protocol, resolved: Sequence[Condition], post_hoc: Collection[int] = ()
) -> Grid:
    cells = (_blank_cell(condition, i in post_hoc) for i, condition in enumerate(resolved))
    return Grid(TrialTable(tuple(protocol.factors), tuple(cells)))


def lay_out(protocol: Protocol, claim: Claim, grid: Grid) -> ClaimDesign:
    selection = grid.select(claim)
    if not selection.whole:
        raise InputError(
            f'claim "{claim.name}": it would average reference or post hoc conditions with others. '
            'Name the levels to average over in "where".'
        )
    members, sides = selection.members, selection.sides
    terms = [Term(_blank_sample(member.cell), member.weight, member.stratum) for member in members]
    scale = KINDS[len(sides)] if claim.metric in protocol.rates else "numeric"
    interval, _ = choose(describe(terms), scale, claim.interval, claim.name)
    sizes = [int(term.sample.trials[0]) for term in terms]
    id_sets = _id_sets([resets for term in terms if (resets := term.sample.resets)])
    cells = tuple(
        PlannedCell(
            side=sides.index(member.side),
            weight=member.weight,
            runs=len(term.sample.runs),
            run_set=term.sample.run_set,
            reset_set=term.sample.resets,
            id_set=id_sets.get(term.sample.resets),
            size=Fraction(size, max(sizes)),
        )
        for member, term, size in zip(members, terms, sizes, strict=True)
    )
    settings = protocol.analysis
    tasks = len({member.cell.task for member in members})
    averaged = tasks > 1 and TASK not in claim.compared
    design = PlannedDesign(
        cells=cells,
        interval=interval,
        tasks=tasks,
        samples_tasks=averaged and settings.tasks == "sample",
        numeric=claim.metric not in protocol.rates,
        bounded=claim.metric in protocol.fractions,
        confidence=settings.confidence,
        seed=settings.seed,
    )
    return ClaimDesign(design, tuple(member.cell.levels for member in members), max(sizes))


def _id_sets(sets: Sequence[ResetSet]) -> dict[ResetSet | None, int]:
    """Numbers the groups of sets with ids in common. A plan takes a part in common as all."""
    if not tasks_share_ids(sets):
        return {}
    groups: list[list[ResetSet]] = []
    for resets in dict.fromkeys(sets):
        met = [g for g in groups if any(np.isin(resets.keys, other.keys).any() for other in g)]
        groups = [group for group in groups if group not in met]
        groups.append([resets, *(other for group in met for other in group)])
    return {resets: number for number, group in enumerate(groups) for resets in group}


def _blank_cell(condition: Condition, post_hoc: bool) -> Cell:
    """A condition's cell with no outcomes. Paths stand for the checkpoints' hashes."""
    return Cell(
        levels=condition.levels,
        runs=tuple(condition.checkpoints),
        run_keys=tuple(path or condition.name for path in condition.checkpoints.values()),
        counts=np.zeros((len(condition.checkpoints), len(TrialStatus)), dtype=np.int64),
        task=condition.task,
        resets=np.array(condition.setup.resets, dtype=np.int64),
        role=role_of(reference=condition.setup.reference, post_hoc=post_hoc),
    )


def _blank_sample(cell: Cell) -> Sample:
    resets = 0 if cell.resets is None else len(cell.resets)
    return Sample.of_values(cell, np.zeros((len(cell.runs), resets)))
