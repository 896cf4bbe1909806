"""Actions beyond the action space come from a missing conversion, or give a policy more force."""

from collections.abc import Sequence

from robotrial.checks.measurement import NOT_OBSERVED, Finding, Flaw, Measurement, TrialRow

# Beyond rounding noise, a learned policy may still overshoot a little and seldom.
MOST_STEPS = 0.05  # as a share of all
FURTHEST = 0.1  # widths of the action space
_MEND_BEFORE_FREEZE = (
    'add out_of_range = "clip" to [setup], or out_of_range = "pass" to leave them as they are.'
)
_MEND_AFTER_FREEZE = (
    'add out_of_range = "pass" to [setup] and amend. To clip them takes a new study.'
)


def share_outside(rows: Sequence[TrialRow]) -> float | None:
    """The share of steps with an action out of range. None unless every episode was observed."""
    counts = [row.observed.out_of_range for row in rows if row.observed]
    steps = sum(row.steps for row in rows)
    return sum(counts) / steps if steps and len(counts) == len(rows) else None


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw in each condition that leaves the action space often or far, undeclared."""
    if not measurement.conditions[0].setup.env:
        return None
    if not any(row.observed for row in measurement.rows):
        return NOT_OBSERVED
    flaws, outside = [], []
    for position, episodes in measurement.episodes.items():
        rows = [row for row in episodes if row.observed]
        share = share_outside(rows)
        if not share:
            continue
        outside.append(position)
        furthest = max(row.observed.overshoot for row in rows if row.observed)
        is_declared = measurement.conditions[position].setup.out_of_range is not None
        if not is_declared and (share > MOST_STEPS or furthest > FURTHEST):
            detail = (
                f"The actions of {measurement.names([position])} lay outside the action space on "
                f"{100 * share:.3g}% of the steps, by up to {furthest:.2g} times its width. Check "
                "that the policy converts them to the environment's units. If it does, "
                + (_MEND_AFTER_FREEZE if measurement.history else _MEND_BEFORE_FREEZE)
            )
            flaws.append(Flaw(detail, frozenset([position])))
    if outside:
        where = measurement.names(outside)
        return Finding(f"Actions lay outside the action space in {where}.", flaws)
    return Finding("Every action lay inside the action space, but for rounding.")
