"""From sources and flags to one trial table. Counts alone need no table, and never load Polars."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial.analysis.table import Cell, TrialStatus, TrialTable
from robotrial.errors import InputError, listing, suggest
from robotrial.importers.options import POLICY_FACTOR, Options
from robotrial.importers.sources import Count, Source
from robotrial.importers.spelling import label_key, name_key, quoted, tidy
from robotrial.protocol.metrics import MOST_STAGES, PROGRESS
from robotrial.protocol.selection import label

_ONLY_FOR = {
    "sheet": (
        "a table of an xlsx or Markdown file",
        (".xlsx", ".xlsm", ".md", ".markdown", ".txt"),
    ),
    "records": ("a list in a .json file", (".json",)),
}


def read_table(sources: Sequence[Source], options: Options) -> TrialTable:
    _check_options(sources, options)
    runs = _runs_of_counts(sources)
    counts = [source.content for source in sources if isinstance(source.content, Count)]
    if len(counts) == len(sources):
        table, across_tasks = _table_of_counts(sources, counts, runs), False
    else:
        from robotrial.importers.cells import build_table
        from robotrial.importers.trials import read_trials

        parts = [read_trials(s, options, run) for s, run in zip(sources, runs, strict=True)]
        table = build_table(parts, options)
        across_tasks = all(part.sheet.one_checkpoint for part in parts)
    names = (source.title for source, run in zip(sources, runs, strict=True) if run == "1")
    notes = (f"Each count named {quoted(name)} is taken as one training run." for name in names)
    cells = _with_run_keys(table, options, across_tasks)
    return replace(table, cells=cells, notes=(*notes, *table.notes))


def _check_options(sources: Sequence[Source], options: Options) -> None:
    """A flag that can have no effect is a mistake, and is not passed over."""
    counts = [isinstance(source.content, Count) for source in sources]
    if all(counts) and replace(options, same_runs=()) != Options():
        raise InputError(
            "Counts such as 17/20 have no columns. Leave out the flags that name them."
        )
    if options.metrics and any(counts):
        raise InputError("Counts such as 17/20 have no metrics. Leave out --metric.")
    if options.grades and any(counts):
        raise InputError("Counts such as 17/20 have no stages or scores. Leave out those flags.")
    _check_grades(options)
    given = {s.content.suffix.lower() for s in sources if isinstance(s.content, Path)}
    for flag, (what, suffixes) in _ONLY_FOR.items():
        if getattr(options, flag) is not None and given.isdisjoint(suffixes):
            raise InputError(f"--{flag} chooses {what}, and none is given. Leave it out.")
    if options.success_value and options.trials:
        raise InputError(
            "--success-value is for rows that are single trials, and --trials for counts or "
            "rates. Leave one out."
        )


def _check_grades(options: Options) -> None:
    stages = options.stages
    if options.progress and stages:
        raise InputError("--stage gives the progress, and so does --progress. Leave one out.")
    if options.last_stage and not stages:
        raise InputError("--last-stage needs the stages' names. Give --stage for each, in order.")
    if options.out_of and not options.progress:
        raise InputError("--out-of is the full score of --progress. Give that too, or neither.")
    if len({label_key(tidy(stage)) for stage in stages}) < len(stages) or len(stages) > MOST_STAGES:
        raise InputError(f"Give --stage once for each stage, and at most {MOST_STAGES} times.")
    if (stages or options.progress) and PROGRESS in map(name_key, options.metrics):
        raise InputError(f"--metric {PROGRESS} has the name of the partial credit. Leave it out.")


def _runs_of_counts(sources: Sequence[Source]) -> list[str | None]:
    """Counts that share a name are its runs 1, 2 and so on. Any other source has None."""
    names = Counter(label_key(source.name) for source in sources if source.name)
    seen: Counter[str] = Counter()
    runs: list[str | None] = []
    for source in sources:
        name = label_key(source.name or "") if isinstance(source.content, Count) else ""
        seen[name] += 1
        runs.append(str(seen[name]) if names[name] > 1 else None)
    return runs


def _table_of_counts(
    sources: Sequence[Source], counts: Sequence[Count], runs: Sequence[str | None]
) -> TrialTable:
    names = [source.name or source.label for source in sources]
    members: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        members.setdefault(label_key(name), []).append(index)
    tallies = np.zeros((len(counts), len(TrialStatus)), dtype=np.int64)
    tallies[:, TrialStatus.SUCCESS] = [count.successes for count in counts]
    tallies[:, TrialStatus.FAILURE] = [count.trials - count.successes for count in counts]
    cells = []
    for own in members.values():
        if len(own) > 1 and not all(runs[index] for index in own):
            raise InputError(f"A count without a name is {names[own[0]]} too. Name every count.")
        labels = tuple(runs[index] for index in own)
        cells.append(Cell({POLICY_FACTOR: names[own[0]]}, labels, ("",) * len(own), tallies[own]))
    return TrialTable(factors=(POLICY_FACTOR,), cells=tuple(cells))


def _with_run_keys(table: TrialTable, options: Options, across_tasks: bool) -> tuple[Cell, ...]:
    """Without a hash or --same-runs, one run label under two policies is two trainings."""
    factors = {name_key(name): name for name in table.factors} | {n: n for n in table.factors}
    same = set()
    for name in options.same_runs:
        if (factor := factors.get(name, factors.get(name_key(name)))) is None:
            raise InputError(
                f"--same-runs names {quoted(name)}, which is not a factor. "
                + suggest(name, table.factors)
            )
        same.add(factor)
    shared = same | {table.task_factor} if across_tasks else same
    seen: dict[tuple[str, ...], Cell] = {}
    cells = []
    for cell in table.cells:
        first = seen.setdefault(tuple(v for n, v in cell.levels.items() if n not in same), cell)
        if set(first.runs) != set(cell.runs):
            raise InputError(
                f"--same-runs says that {quoted(label(first.levels))} and "
                f"{quoted(label(cell.levels))} are the same checkpoints, but their runs are "
                f"{listing(first.runs)} and {listing(cell.runs)}. Add the missing rows, blank "
                "if they are pending, or leave the flag out."
            )
        own = [level for name, level in cell.levels.items() if name not in shared]
        keys = (
            key or repr((*own, run or ""))
            for key, run in zip(cell.run_keys, cell.runs, strict=True)
        )
        cells.append(replace(cell, run_keys=tuple(keys)))
    return tuple(cells)
