"""The cells of a table by their levels, and the cells that a claim or contrast selects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from robotrial.analysis.table import Cell, TrialTable
from robotrial.errors import InputError, suggest
from robotrial.protocol.fields import Interval
from robotrial.protocol.schema import SUCCESS, Contrast
from robotrial.protocol.selection import Levels, repeated, weights


@dataclass(frozen=True, eq=False)
class Member:
    cell: Cell
    weight: Fraction
    side: tuple[str, ...]
    """Its levels of the compared factors."""
    stratum: tuple[str, ...]
    """Its levels of the others."""


@dataclass(frozen=True, eq=False)
class Selection:
    contrast: Contrast
    members: tuple[Member, ...]
    levels: Mapping[str, tuple[str, ...]]
    """Of each factor, the levels that the estimate ranges over."""
    present: bool
    """Whether the table has every cell that the levels call for."""
    whole: bool
    """Whether each of those is a member. An average over the rest would be another estimate."""
    task_factor: str | None = None

    @property
    def obstacle(self) -> str | None:
        """Why no estimate can be formed, whatever the outcomes."""
        if not self.present:
            return "a cell that it needs has no trials"
        return None if self.whole else "it would average a reference or post hoc cell with others"

    @property
    def averaged_over(self) -> tuple[str, ...]:
        several = (factor for factor, levels in self.levels.items() if len(levels) > 1)
        return tuple(factor for factor in several if factor not in self.contrast.compared)

    @property
    def averages_tasks(self) -> bool:
        return self.task_factor in self.averaged_over

    @property
    def sides(self) -> list[tuple[str, ...]]:
        """From the first level of every compared factor to the second of every one."""
        return self.contrast.sides

    def levels_of(self, side: Sequence[str]) -> Levels:
        """The levels of one side, without the factors that are averaged over."""
        compared, fixed = dict(zip(self.contrast.compared, side, strict=True)), self.contrast.fixed
        return {
            factor: compared.get(factor) or " + ".join(levels)
            for factor, levels in self.levels.items()
            if factor in compared or factor in fixed or len(levels) == 1
        }


class Grid:
    def __init__(self, table: TrialTable) -> None:
        self.table = table
        self._cells = {tuple(c.levels[f] for f in table.factors): c for c in table.cells}
        primary = [cell for cell in table.cells if cell.role == "primary"]
        self.levels = {factor: _levels(table.cells, factor) for factor in table.factors}
        self.primary = {factor: _levels(primary, factor) for factor in table.factors}
        """Levels with a primary cell. As `levels`, each with its rank in order of appearance."""

    def open_levels(self, factor: str) -> tuple[str, ...]:
        """What an average over the factor covers."""
        return tuple(self.primary[factor] or self.levels[factor])

    def select(self, contrast: Contrast) -> Selection:
        compared, sides = contrast.compared, contrast.sides
        named = {**contrast.fixed, **compared}
        self._check(named)
        levels = {f: named.get(f) or self.open_levels(f) for f in self.table.factors}
        around = self._find(list(levels.values()))
        found = [cell for cell in around if tuple(cell.levels[f] for f in compared) in sides]
        left_open = any(len(levels[factor]) > 1 for factor in levels if factor not in named)
        cells = [c for c in found if not left_open or self._averaged(c, named)] or found
        members = tuple(
            _member(cells[position], weight, contrast, self.table.factors)
            for position, weight in weights(contrast, [cell.levels for cell in cells]).items()
        )
        strata = math.prod(len(chosen) for f, chosen in levels.items() if f not in compared)
        needed = strata * len(sides)
        return Selection(
            contrast,
            members,
            levels,
            present=len(found) == needed,
            whole=len(members) == needed,
            task_factor=self.table.task_factor,
        )

    def repeat(self, contrasts: Sequence[Contrast]) -> list[Contrast]:
        """The contrasts, with one for every level of the factors that `each` names."""
        self._check({factor: () for contrast in contrasts for factor in contrast.each})
        return list(repeated(contrasts, self.levels))

    def _check(self, named: Mapping[str, Sequence[str]]) -> None:
        for factor, levels in named.items():
            if factor not in self.levels:
                raise InputError(f'"{factor}" is not a factor. {suggest(factor, self.levels)}')
            for level in levels:
                if level not in (known := self.levels[factor]):
                    raise InputError(f'{factor} has no level "{level}". {suggest(level, known)}')

    def _find(self, levels: Sequence[Sequence[str]]) -> list[Cell]:
        """The cells with these levels, by look-up where that is quicker than a scan."""
        if math.prod(map(len, levels)) <= len(self._cells):
            return [self._cells[key] for key in product(*levels) if key in self._cells]
        sets = [set(chosen) for chosen in levels]
        cells = self._cells.items()
        return [c for key, c in cells if all(x in s for x, s in zip(key, sets, strict=True))]

    def _averaged(self, cell: Cell, named: Mapping[str, Sequence[str]]) -> bool:
        """Whether the cell enters an average. One that is not primary must be named to enter."""
        return cell.role == "primary" or any(cell.levels[f] not in self.primary[f] for f in named)


def _levels(cells: Sequence[Cell], factor: str) -> dict[str, int]:
    distinct = dict.fromkeys(cell.levels[factor] for cell in cells)
    return {level: rank for rank, level in enumerate(distinct)}


def _member(cell: Cell, weight: Fraction, contrast: Contrast, factors: Sequence[str]) -> Member:
    compared = contrast.compared
    side = tuple(cell.levels[factor] for factor in compared)
    stratum = tuple(cell.levels[factor] for factor in factors if factor not in compared)
    return Member(cell, weight, side, stratum)


def selector(
    where: Levels,
    compare: Mapping[str, tuple[str, str]] | None = None,
    metric: str = SUCCESS,
    interval: Interval | None = None,
) -> Contrast:
    """A contrast over levels as a table spells them, free of the protocol's limits on labels."""
    fixed = {factor: (level,) for factor, level in where.items()}
    return Contrast.model_construct(
        where=fixed, compare=dict(compare or {}), metric=metric, interval=interval, among="all"
    )
