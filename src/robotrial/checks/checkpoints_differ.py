"""Different checkpoints that take the very same actions have most likely never been loaded."""

from collections import defaultdict
from collections.abc import Hashable

from robotrial.checks.measurement import NOT_OBSERVED, Finding, Flaw, Measurement
from robotrial.errors import counted, listing
from robotrial.evidence.scoring import NON_FINITE_ACTION
from robotrial.protocol.arguments import named_in

FEWEST_TRIED = 5  # resets; on fewer, two good policies may well agree

Slot = tuple[int, str | None]  # condition and run


def check(measurement: Measurement, fewest: int = FEWEST_TRIED) -> Finding | None:
    """Finds a flaw where different checkpoints acted alike on all of at least `fewest` resets."""
    conditions = measurement.conditions
    weights = _weights(measurement)
    hashes = {slot: frozenset(files.values()) for slot, files in weights.items()}
    if len(set(hashes.values())) < 2 or not conditions[0].setup.env:
        return None
    if not any(row.observed for row in measurement.rows):
        return NOT_OBSERVED
    acted: defaultdict[Slot, dict[int, str]] = defaultdict(dict)
    for row in measurement.rows:
        slot = row.trial.condition, row.trial.run
        if slot in weights and row.observed and row.reason != NON_FINITE_ACTION:
            acted[slot][row.trial.reset] = row.observed.actions
    alike: defaultdict[Hashable, list[Slot]] = defaultdict(list)
    for (position, run), actions in acted.items():
        condition = conditions[position]
        if len(actions) >= fewest and not condition.setup.acts_alike:
            alike[condition.task, frozenset(actions.items())].append((position, run))
    flaws = []
    for group in alike.values():
        if len({hashes[slot] for slot in group}) > 1:
            names = dict.fromkeys(
                name for slot in sorted(group, key=repr) for name in weights[slot]
            )
            detail = (
                f"The checkpoints {listing(names, 4)} differ, but took the very same actions on "
                f"all {counted(len(acted[group[0]]), 'reset')}. Check that the policy loads and "
                "applies its checkpoint. If they really do act alike, add acts_alike = true to "
                "[setup] or to their level."
            )
            flaws.append(Flaw(detail, frozenset(position for position, _ in group)))
    return Finding("No two checkpoints took the same actions throughout, unless declared.", flaws)


def _weights(measurement: Measurement) -> dict[Slot, dict[str, str]]:
    """For each run that has any, the hashes of its checkpoint and of the files in policy_args."""
    weights, digests = {}, measurement.checkpoints
    for position, condition in enumerate(measurement.conditions):
        arguments = named_in(condition.setup.policy_args, measurement.arguments)
        for run, path in condition.checkpoints.items():
            own = {path: digests[path]} if path and path in digests else {}
            if own or arguments:
                weights[position, run] = own | arguments
    return weights
