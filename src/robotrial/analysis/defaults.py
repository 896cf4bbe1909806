"""The estimates that nobody has to ask for: task averages, and the obvious contrasts."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations

from robotrial.analysis.grid import Grid, Selection, selector
from robotrial.protocol.schema import Contrast

MOST_LEVELS_FOR_ALL_PAIRS = 5


def task_averages(grid: Grid) -> list[Selection]:
    task = grid.table.task_factor
    if task is None or len(grid.open_levels(task)) < 2:
        return []
    others = [factor for factor in grid.table.factors if factor != task]
    conditions = dict.fromkeys(tuple(cell.levels[f] for f in others) for cell in grid.table.cells)
    selections = (grid.select(selector(dict(zip(others, c, strict=True)))) for c in conditions)
    return [selection for selection in selections if selection.members]


def default_contrasts(
    grid: Grid, asked: Sequence[Contrast], *, only_two_levels: bool, first_minus_second: bool
) -> Iterator[Contrast]:
    """Levels of one factor compared, the rest held fixed: in each task, then over all tasks.
    A reference is no baseline, so it is compared only where a contrast names it.

    Two levels come in the order of the first of `asked` that compares them, so that rows about
    one difference all have one sign."""
    orders = {
        (factor, frozenset(pair)): (pair[0], pair[1])
        for contrast in reversed(asked)
        for factor, pair in contrast.compared.items()
    }
    task = grid.table.task_factor
    several_tasks = task is not None and len(grid.open_levels(task)) > 1
    for factor in grid.table.factors:
        if factor == task or (only_two_levels and len(grid.primary[factor]) != 2):
            continue
        others = [other for other in grid.table.factors if other != factor]
        views = (
            [others, [other for other in others if other != task]] if several_tasks else [others]
        )
        for fixed in views:
            for where, levels in _slices(grid, factor, fixed, only_primary=only_two_levels):
                for earlier, later in _pairs(levels):
                    order = (earlier, later) if first_minus_second else (later, earlier)
                    yield selector(where, {factor: orders.get((factor, frozenset(order)), order)})


def for_metrics(selections: Sequence[Selection], metrics: Sequence[str]) -> Iterator[Contrast]:
    """Each comparison again, on each numeric metric."""
    for metric in metrics:
        for selection in selections:
            if (contrast := selection.contrast).order:
                sides = {key: getattr(contrast, key) for key in ("compare", "first", "second")}
                yield Contrast.model_construct(
                    **sides, where=contrast.where, metric=metric, interval=None, among="all"
                )


def unasked(candidates: Iterable[Selection], asked: Iterable[Selection]) -> list[Selection]:
    """The candidates that repeat neither an earlier estimate nor its mirror image."""
    seen = {identity(selection) for selection in asked}
    fresh = []
    for candidate in candidates:
        if candidate.members and (own := identity(candidate)) not in seen:
            seen.add(own)
            fresh.append(candidate)
    return fresh


def identity(selection: Selection) -> Hashable:
    """Equal for two selections of one estimate, or of its mirror image."""
    contrast, members = selection.contrast, selection.members
    cells = frozenset(member.cell for member in members)
    return contrast.metric, contrast.among, frozenset(contrast.compared), cells


def _slices(
    grid: Grid, factor: str, fixed: Sequence[str], *, only_primary: bool
) -> Iterator[tuple[dict[str, str], list[str]]]:
    """For each combination of the fixed factors, the levels of `factor` that it has."""
    slices: dict[tuple[str, ...], set[str]] = {}
    for cell in grid.table.cells:
        if cell.role == "primary" or (cell.role == "post hoc" and not only_primary):
            slices.setdefault(tuple(cell.levels[f] for f in fixed), set()).add(cell.levels[factor])
    for key, levels in slices.items():
        yield (
            dict(zip(fixed, key, strict=True)),
            sorted(levels, key=grid.levels[factor].__getitem__),
        )


def _pairs(levels: Sequence[str]) -> Iterable[tuple[str, ...]]:
    if len(levels) <= MOST_LEVELS_FOR_ALL_PAIRS:
        return combinations(levels, 2)
    return ((levels[0], level) for level in levels[1:])
