"""From sources and flags to one trial table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial.analysis.table import Status, TrialTable
from robotrial.errors import InputError, listing, suggest
from robotrial.importers.cells import build_table
from robotrial.importers.column import Column
from robotrial.importers.naming import Reading, named_parts
from robotrial.importers.options import Options
from robotrial.importers.sources import WORKBOOKS, Count, Source
from robotrial.importers.spelling import label_key, name_key, quoted
from robotrial.importers.trials import KEY_SEPARATOR, Trials


def read_table(sources: Sequence[Source], options: Options) -> TrialTable:
    _check_options(sources, options)
    readings = _apart_by_seed(_read_all(sources, options))
    parts = named_parts(readings)
    if options.success_value and not any(part.counts[:, Status.SUCCESS].any() for part in parts):
        seen = " ".join(
            note for reading in readings for note in reading.notes if "failures" in note
        )
        raise InputError(
            f"No outcome is {listing(map(quoted, options.success_value))}, so every trial would "
            f"fail. Check --success-value. {seen}".strip()
        )
    table = build_table(
        parts,
        _same_runs(parts[0], options),
        across_tasks=all(reading.one_checkpoint for reading in readings),
    )
    notes = dict.fromkeys(note for reading in readings for note in reading.notes)
    return replace(table, notes=(*notes, *table.notes))


def _check_options(sources: Sequence[Source], options: Options) -> None:
    """A flag that can have no effect is a mistake, and is not passed over."""
    contents = [source.content for source in sources]
    about_columns = replace(options, same_runs=()) != Options()
    if about_columns and all(isinstance(content, Count) for content in contents):
        raise InputError(
            "Counts such as 17/20 have no columns. Leave out the flags that name them."
        )
    if options.metrics and any(isinstance(content, Count) for content in contents):
        raise InputError("Counts such as 17/20 have no metrics. Leave out --metric.")
    suffixes = {content.suffix.lower() for content in contents if isinstance(content, Path)}
    if options.sheet is not None and suffixes.isdisjoint(WORKBOOKS):
        raise InputError(
            "--sheet chooses a sheet of an xlsx file, and none is given. Leave it out."
        )
    if options.success_value and options.trials:
        raise InputError(
            "--success-value is for rows that are single trials, and --trials for counts or "
            "rates. Leave one out."
        )


def _read_all(sources: Sequence[Source], options: Options) -> list[Reading]:
    names = Counter(label_key(source.name) for source in sources if source.name)
    runs: Counter[str] = Counter()
    readings = []
    for source in sources:
        if isinstance(source.content, Count):
            name = label_key(source.name or "")
            runs[name] += 1
            readings.append(
                _read_count(source, source.content, runs[name] if names[name] > 1 else None)
            )
        else:
            from robotrial.importers.tables import read_sheet

            readings.append(read_sheet(source, source.content, options))
    return readings


def _read_count(source: Source, count: Count, run: int | None) -> Reading:
    counts = np.zeros((1, len(Status)), dtype=np.int64)
    counts[0, [Status.SUCCESS, Status.FAILURE]] = count.successes, count.trials - count.successes
    blank = Column.constant("", 1)
    trials = Trials(
        origin=f"{count.successes}/{count.trials}",
        place=lambda _: "the count",
        counts=counts,
        summed=True,
        run=Column.constant(str(run or ""), 1),
        reset=blank,
        checkpoint=blank,
        start=blank,
    )
    note = f"Each count named {quoted(source.name or '')} is taken as one training run."
    return Reading(source, [trials], [note] if run else [])


def _apart_by_seed(readings: list[Reading]) -> list[Reading]:
    """Episode 3 under one benchmark seed need not be the start of episode 3 under another."""
    seeds = {reading.benchmark_seed for reading in readings} - {None}
    if len(seeds) < 2:
        return readings
    note = "The files have different benchmark seeds. Episodes are paired only under the same seed."
    return [
        replace(
            reading,
            parts=[_with_seed(part, reading.benchmark_seed) for part in reading.parts],
            notes=[*reading.notes, note],
        )
        for reading in readings
    ]


def _with_seed(part: Trials, seed: int | None) -> Trials:
    return replace(part, reset=part.reset.map(lambda key: key and f"{key}{KEY_SEPARATOR}{seed}"))


def _same_runs(first: Trials, options: Options) -> set[str]:
    factors = {name_key(name): name for name in first.factors}
    for name in options.same_runs:
        if name not in first.factors and name_key(name) not in factors:
            raise InputError(
                f"--same-runs names {quoted(name)}, which is not a factor. "
                + suggest(name, first.factors)
            )
    return {
        name if name in first.factors else factors[name_key(name)] for name in options.same_runs
    }
