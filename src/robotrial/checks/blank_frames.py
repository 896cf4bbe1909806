"""A camera that gives blank frames is a fault of the apparatus, and no failure of the policy."""

from robotrial.checks.measurement import NOT_OBSERVED, Finding, Flaw, Measurement
from robotrial.errors import counted
from robotrial.evidence.starts import is_ignored

FEWEST_FRAMES = 3  # in an episode. Some simulators give one or two while they start.
MEND = "Mend the camera or its renderer"


def is_blind(blank_frames: int, frames: int) -> bool:
    return blank_frames >= FEWEST_FRAMES or blank_frames == frames > 0


def check(measurement: Measurement) -> Finding | None:
    if not measurement.conditions[0].setup.env:
        return None
    if not any(row.observed for row in measurement.rows):
        return NOT_OBSERVED
    blind = {
        (position, row.trial, name)
        for position, rows in measurement.episodes.items()
        for row in rows
        for name, blank in (row.observed.blank_frames.items() if row.observed else ())
        if is_blind(blank, row.steps)
    }
    declared = [condition.setup.blank_frames for condition in measurement.conditions]
    if faulty := {b for b in blind if not is_ignored(b[2], declared[b[0]])}:
        positions, trials, names = map(set, zip(*faulty, strict=True))
        line = ", ".join(f'"{name}"' for name in sorted(names))
        detail = (
            f"A camera gave frames of one flat colour in {counted(len(trials), 'episode')} of "
            f"{measurement.names(positions)}, so the policy could not see. {MEND} or, if such "
            f"frames belong to the study, add blank_frames = [{line}] to [setup] or to their level."
        )
        return Finding("", [Flaw(detail, frozenset(positions))])
    if blind:
        where = measurement.names({position for position, _, _ in blind})
        return Finding(f"Frames were blank in {where}, as the protocol allows.")
    return Finding("No camera went blank.")
