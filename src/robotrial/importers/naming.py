"""The factor that tells the sources apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from robotrial.importers.column import Column, first_rows, groups
from robotrial.importers.options import FILE_COLUMN
from robotrial.importers.sources import Source
from robotrial.importers.spelling import label_key, name_key
from robotrial.importers.trials import POLICY_FACTOR, Trials
from robotrial.importers.vocabulary import POLICY


@dataclass(frozen=True)
class Reading:
    source: Source
    parts: Sequence[Trials]
    notes: Sequence[str] = ()
    by_file: bool = False
    """Whether a flag gave the file's name another role, as `--run file` does."""
    one_checkpoint: bool = False
    benchmark_seed: int | None = None


def named_parts(readings: Sequence[Reading]) -> list[Trials]:
    """All parts, with each source's name as a level unless its own columns tell it apart."""
    parts = [part for reading in readings for part in reading.parts]
    named = any(reading.source.name for reading in readings)
    if not named and (readings[0].by_file or _tell_themselves_apart(readings)):
        return parts
    own = [
        (n, c) for part in parts for n, c in part.factors.items() if name_key(n) == POLICY_FACTOR
    ]
    renames = named and all(_levels_of_policy(reading) <= 1 for reading in readings)
    factor = FILE_COLUMN if own and not renames else POLICY_FACTOR
    return [
        _with_level(part, factor, reading.source.name or reading.source.label)
        for reading in readings
        for part in reading.parts
    ]


def _with_level(part: Trials, factor: str, level: str) -> Trials:
    others = {name: column for name, column in part.factors.items() if name_key(name) != factor}
    if factor == FILE_COLUMN and len(others) < len(part.factors):
        others, factor = dict(part.factors), "source"
    return replace(part, factors={**others, factor: Column.constant(level, len(part))})


def _levels_of_policy(reading: Reading) -> int:
    columns = (
        c for p in reading.parts for n, c in p.factors.items() if name_key(n) == POLICY_FACTOR
    )
    return len({label_key(value) for column in columns for value in column.values})


def _tell_themselves_apart(readings: Sequence[Reading]) -> bool:
    if len(readings) == 1:
        return any(set(part.factors) - {part.task_factor} for part in readings[0].parts)
    names = ({name_key(name) for name in reading.parts[0].factors} for reading in readings)
    if any(own.isdisjoint(POLICY) for own in names):
        return False
    cells = [{cell for part in reading.parts for cell in _cells(part)} for reading in readings]
    return sum(map(len, cells)) == len(set().union(*cells))


def _cells(part: Trials) -> set[frozenset[tuple[str, str]]]:
    group = groups((column.codes for column in part.factors.values()), len(part))
    return {
        frozenset((name, label_key(column[row])) for name, column in part.factors.items())
        for row in first_rows(group).tolist()
    }
