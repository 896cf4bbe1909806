"""Which columns say what condition, training run and reset a row belongs to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from robotrial.errors import InputError
from robotrial.importers import vocabulary as words
from robotrial.importers.column import differs_within
from robotrial.importers.options import AmbiguousColumnError, Choice, Options
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import name_key, quoted
from robotrial.protocol.schema import TASK

Columns = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Keys:
    factors: Mapping[str, Columns] = field(default_factory=dict)
    task_factor: str | None = None
    run: Columns = ()
    reset: Columns = ()
    checkpoint: int | None = None
    start: int | None = None
    fixed: Columns = ()
    """Columns that --where holds at one value, so that nothing is pooled across them."""
    chosen: Columns = ()
    """Columns whose values --where names, so that none of them is a total."""

    @property
    def cell(self) -> Columns:
        return tuple(column for columns in self.factors.values() for column in columns)

    @property
    def columns(self) -> Columns:
        return (*self.cell, *self.run, *self.reset)


def declared_keys(sheet: Sheet, options: Options, fixed: Columns) -> Keys:
    """The roles that the flags give."""
    named = [
        *([(options.task, "--task")] if options.task else []),
        *((n, "--by") for n in options.by),
    ]
    factors = {name: (sheet.find(name, flag),) for name, flag in named}
    plain_tasks = (name for name, (c,) in factors.items() if sheet.plain_names[c] in words.TASK)
    keys = Keys(
        factors=factors,
        task_factor=options.task or next(plain_tasks, None),
        run=(sheet.find(options.run, "--run"),) if options.run else (),
        reset=tuple(sheet.find(name, "--reset") for name in options.reset),
        fixed=fixed,
    )
    for column in keys.columns:
        if keys.columns.count(column) > 1:
            raise InputError(
                f"{sheet.origin}: column {sheet.name(column)} is named more than once among "
                "--by, --task, --run and --reset. Give it one meaning."
            )
    return keys


def complete_keys(sheet: Sheet, declared: Keys, taken: set[int], summed: bool) -> Keys:
    """Add every plainly named column across which trials would otherwise be pooled."""
    plain = _PlainColumns(sheet, taken | set(declared.columns))
    keys = _with_policies(plain, _with_task(plain, declared))
    runs = plain.splitting(keys, words.RUN, keys.run, first_always=not keys.run)
    keys = replace(keys, run=(*keys.run, *runs))
    if not keys.reset and not summed:
        keys = replace(keys, reset=tuple(plain.named(words.RESET)[:1]))
    keys = _with_bare_run(plain, keys, declared, summed)
    checkpoints = plain.splitting(keys, words.CHECKPOINT, keys.run)
    keys = replace(keys, factors={**keys.factors, **plain.as_factors(checkpoints)})
    return _with_seed(plain, keys, declared, summed)


@dataclass(frozen=True)
class _PlainColumns:
    sheet: Sheet
    taken: set[int]

    def named(self, names: Sequence[str]) -> list[int]:
        found = (c for c in self.sheet.plainly_named(names) if c not in self.taken)
        return [column for column in found if any(self.sheet.text(column).values)]

    def splits(self, column: int, others: Iterable[int]) -> bool:
        """Whether the column tells rows apart that agree in all the others."""
        codes = self.sheet.labels(column).codes
        return bool(differs_within(self.sheet.groups(others), codes).any())

    def splitting(
        self, keys: Keys, names: Sequence[str], also: Columns = (), first_always: bool = False
    ) -> Columns:
        chosen: list[int] = []
        for column in self.named(names):
            context = (*keys.fixed, *keys.cell, *also, *chosen)
            if (first_always and not chosen) or self.splits(column, context):
                chosen.append(column)
        return tuple(chosen)

    def mirrors(self, column: int, other: int) -> bool:
        return not (self.splits(column, [other]) or self.splits(other, [column]))

    def repeats(self, columns: Iterable[int]) -> bool:
        """Whether some rows agree in all the columns."""
        return int(self.sheet.groups(columns).max()) + 1 < len(self.sheet)

    def as_factors(self, columns: Iterable[int]) -> dict[str, Columns]:
        return {name_key(self.sheet.header[column]): (column,) for column in columns}


def _with_task(plain: _PlainColumns, keys: Keys) -> Keys:
    name = keys.task_factor or TASK
    own = keys.factors.get(name, ())
    # Other factors are left out here, as one that follows the task must not hide it.
    alone = replace(keys, factors={name: own})
    own += plain.splitting(alone, words.TASK, first_always=not own)
    wider = plain.splitting(keys, words.TASK_LIKE, own)
    if not wider + own:
        return keys
    others = {factor: columns for factor, columns in keys.factors.items() if factor != name}
    return replace(keys, factors={name: wider + own, **others}, task_factor=name)


def _with_policies(plain: _PlainColumns, keys: Keys) -> Keys:
    unnamed = set(keys.factors) <= {keys.task_factor}
    columns = plain.splitting(keys, words.POLICY, first_always=unnamed)
    return replace(keys, factors={**keys.factors, **plain.as_factors(columns)})


def _with_bare_run(plain: _PlainColumns, keys: Keys, declared: Keys, summed: bool) -> Keys:
    """A column called `run` is a training run, unless it only numbers trials or seeds."""
    for column in plain.named(words.BARE_RUN):
        cell = (*keys.fixed, *keys.cell, *keys.run)
        twins = (*declared.reset, *plain.named(words.SEED))
        if not plain.splits(column, cell) or any(plain.mirrors(column, twin) for twin in twins):
            continue
        if summed or plain.repeats((*cell, column)):
            keys = replace(keys, run=(*keys.run, column))
        elif not keys.reset or plain.repeats((*cell, *keys.reset)):
            raise _ambiguous(plain, column, keys, declared)
    return keys


def _with_seed(plain: _PlainColumns, keys: Keys, declared: Keys, summed: bool) -> Keys:
    for column in plain.splitting(keys, words.SEED, keys.run):
        if keys.run and (declared.reset or summed):
            continue
        if keys.run:
            keys = replace(keys, reset=_reset_with(plain, column, keys, declared))
        elif not declared.reset or _groups_trials(plain, column, keys):
            raise _ambiguous(plain, column, keys, declared)
    return keys


def _groups_trials(plain: _PlainColumns, column: int, keys: Keys) -> bool:
    cell = (*keys.fixed, *keys.cell)
    return plain.repeats((*cell, column)) or plain.repeats((*cell, *keys.reset))


def _reset_with(plain: _PlainColumns, column: int, keys: Keys, declared: Keys) -> Columns:
    """The reset key if the column is part of it. An episode's number adds to it only if needed."""
    if declared.reset:
        return (*declared.reset, column)
    alone = not plain.repeats((*keys.fixed, *keys.cell, *keys.run, column))
    return (column,) if alone else (column, *keys.reset)


def _ambiguous(plain: _PlainColumns, column: int, keys: Keys, declared: Keys) -> InputError:
    sheet = plain.sheet
    reset = _reset_with(plain, column, keys, declared)[len(declared.reset) :]
    choices = (
        Choice("If it chooses the start state", "reset", tuple(sheet.header[c] for c in reset)),
        Choice("If each value is a separate training", "run", (sheet.header[column],)),
    )
    question = (
        f"{sheet.origin}: column {quoted(sheet.header[column])} could be a reset or a training "
        "run, and the intervals differ."
    )
    if keys.reset and plain.repeats((*keys.fixed, *keys.cell, *keys.reset)):
        distinct = len(np.unique(sheet.groups((*keys.fixed, *keys.cell, *keys.reset))))
        question += (
            f" Without it, the reset key {sheet.names(keys.reset)} repeats: "
            f"{distinct} distinct keys in {len(sheet)} rows."
        )
    return AmbiguousColumnError(question, choices)
