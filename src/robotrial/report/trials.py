"""A study's single trials, as the page lists them and lays them out in a grid."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from robotrial.errors import counted, shortened
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.protocol.metrics import PROGRESS
from robotrial.report.exhibits import Band, Grid, GridCell, ShownTrial, TrialList
from robotrial.report.naming import with_role

MOST_TRIALS = 3000  # in the table, and again in the grid
MOST_ACROSS = 30  # resets; as many as a phone has room for
LONGEST_DETAIL = 200  # characters


def start_word(history: History) -> str:
    return "Placement" if history.primary.protocol.operator else "Reset"


def shown_trials(history: History, *, amended: bool) -> dict[int, ShownTrial]:
    """The trials that were played, by number, with their outcomes as first recorded.

    Those that are pending stay out, as they would give away an operator's order. `amended` is
    whether the trials that an amendment added may be shown.
    """
    trials: dict[int, ShownTrial] = {}
    for frozen in (history.primary, history.counted) if amended else (history.primary,):
        for number in frozen.trials:
            if number not in trials and (trial := _shown(history, frozen, number)):
                trials[number] = trial
    return trials


def _shown(history: History, frozen: Frozen, number: int) -> ShownTrial | None:
    outcome, judged = history.outcomes.get(number), history.judgements.settled(number)
    if not (outcome or judged or number in history.errors):
        return None
    status = "excluded" if judged else "error"
    said = [judged.failure_mode, judged.reason, judged.note] if judged else []
    if outcome:
        status = "success" if outcome.success else "failure"
        said.insert(0, outcome.reason)
        stages, share = list(frozen.protocol.stages), outcome.metrics.get(PROGRESS)
        done = judged.stages if judged else None if share is None else round(share * len(stages))
        if done is not None and 0 <= done < len(stages):
            said.insert(0, f'did not complete "{stages[done]}"')
    trial = frozen.trials[number]
    role = "primary" if number in history.primary.trials else "post hoc"
    return ShownTrial(
        number=number,
        condition=with_role(frozen.conditions[trial.condition].name, role),
        run=trial.run or "",
        reset=trial.reset,
        status=status,
        steps=outcome.steps if outcome else 0,
        detail=shortened("; ".join(filter(None, said)), LONGEST_DETAIL),
        recording=(judged and judged.recording) or "",
    )


def by_interest(trials: Mapping[int, ShownTrial]) -> list[int]:
    """The order in which trials get room: successes last, and otherwise the lowest resets first."""
    return sorted(trials, key=lambda n: (trials[n].status == "success", trials[n].reset, n))


def trial_list(
    start: str, trials: Mapping[int, ShownTrial], listed: Sequence[int], notes: Sequence[str]
) -> TrialList:
    """The table of the `listed` trials, in which those of one reset stand together."""
    part = (
        f"The table lists {len(listed):,} of {len(trials):,} trials: successes only where there "
        f"is room, and the lowest {start.lower()}s first. robotrial export writes them all."
    )
    return TrialList(
        start=start,
        trials=tuple(sorted((trials[n] for n in listed), key=lambda t: (t.reset, t.number))),
        total=len(trials),
        failures=sum(trial.status == "failure" for trial in trials.values()),
        notes=(*[part] * (len(listed) < len(trials)), *notes),
    )


def grid(history: History, trials: Mapping[int, ShownTrial], listed: Sequence[int]) -> Grid:
    """A row for each condition and run, in the protocol's order. Those with the same resets share
    their columns."""
    start, linked = start_word(history), set(listed)
    rows: dict[str, dict[int, ShownTrial]] = {}
    planned: dict[str, tuple[int, ...]] = {}
    for frozen in (history.primary, history.counted):
        slots = [(n, run) for n, c in enumerate(frozen.conditions) for run in c.checkpoints]
        order = {slot: position for position, slot in enumerate(slots)}
        ours = (trial for number, trial in frozen.trials.items() if number in trials)
        for trial in sorted(ours, key=lambda trial: order[trial.condition, trial.run]):
            shown = trials[trial.number]
            rows.setdefault(shown.whose, {})[trial.reset] = shown
            planned[shown.whose] = frozen.conditions[trial.condition].setup.resets
    groups: dict[tuple[int, ...], dict[str, dict[int, ShownTrial]]] = {}
    for name in list(rows)[:MOST_TRIALS]:
        groups.setdefault(planned[name], {})[name] = rows[name]
    most = max(1, MOST_TRIALS // len(rows))
    bands = tuple(band for group in groups.values() for band in _bands(group, most, linked))
    drawn = Counter(bool(cell) for band in bands for _, cells in band.rows for cell in cells)[True]
    part = f"The grid shows {drawn:,} of {counted(len(trials), 'trial')}, on the lowest resets."
    return Grid(start=start, bands=bands, notes=(part,) * (drawn < len(trials)))


def _bands(
    rows: Mapping[str, Mapping[int, ShownTrial]], most: int, linked: set[int]
) -> Iterator[Band]:
    def cell(trial: ShownTrial | None) -> GridCell | None:
        return GridCell(trial.number, trial.status, trial.number in linked) if trial else None

    resets = sorted({reset for row in rows.values() for reset in row})[:most]
    across = math.ceil(len(resets) / math.ceil(len(resets) / MOST_ACROSS))
    for first in range(0, len(resets), across):
        part = tuple(resets[first : first + across])
        yield Band(
            part, tuple((n, tuple(cell(row.get(r)) for r in part)) for n, row in rows.items())
        )
