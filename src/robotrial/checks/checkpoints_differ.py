"""Different checkpoints that take the very same actions have most likely never been loaded."""

from collections import defaultdict
from collections.abc import Hashable

from robotrial.checks.measurement import NOT_OBSERVED, Finding, Flaw, Measurement
from robotrial.errors import counted, listing
from robotrial.evidence.scoring import NON_FINITE_ACTION

FEWEST_TRIED = 5  # resets; on fewer, two good policies may well agree


def check(measurement: Measurement, fewest: int = FEWEST_TRIED) -> Finding | None:
    conditions, digests = measurement.conditions, measurement.checkpoints
    if len(set(digests.values())) < 2 or not conditions[0].setup.env:
        return None
    if not any(row.observed for row in measurement.rows):
        return NOT_OBSERVED
    acted: defaultdict[tuple[int, str], dict[int, str]] = defaultdict(dict)
    for position, rows in measurement.episodes.items():
        for row in rows:
            path = conditions[position].checkpoints[row.trial.run]
            if path and path in digests and row.observed and row.reason != NON_FINITE_ACTION:
                acted[position, path][row.trial.reset] = row.observed.actions
    alike: defaultdict[Hashable, list[tuple[int, str]]] = defaultdict(list)
    for (position, path), actions in acted.items():
        if len(actions) >= fewest and not conditions[position].setup.acts_alike:
            alike[conditions[position].task, frozenset(actions.items())].append((position, path))
    flaws = [
        Flaw(
            f"The checkpoints {listing(dict.fromkeys(path for _, path in group), 4)} differ, but "
            f"took the very same actions on all {counted(len(acted[group[0]]), 'reset')}. Check "
            "that the policy loads and applies its checkpoint. If they really do act alike, add "
            "acts_alike = true to [setup] or to their level.",
            frozenset(position for position, _ in group),
        )
        for group in alike.values()
        if len({digests[path] for _, path in group}) > 1
    ]
    return Finding("No two checkpoints took the same actions throughout, unless declared.", flaws)
