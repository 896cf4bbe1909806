"""A camera that gives blank frames is a fault of the apparatus, and no failure of the policy."""

from robotrial.checks.measurement import NOT_OBSERVED, Finding, Flaw, Measurement
from robotrial.errors import counted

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
        position: count
        for position, rows in measurement.episodes.items()
        if (count := sum(is_blind(r.observed.blank_frames, r.steps) for r in rows if r.observed))
    }
    if faulty := {p for p in blind if not measurement.conditions[p].setup.blank_frames}:
        detail = (
            f"A camera gave frames of one flat colour in "
            f"{counted(sum(blind[p] for p in faulty), 'episode')} of {measurement.names(faulty)}, "
            f"so the policy could not see. {MEND} or, if such frames belong to the study, add "
            "blank_frames = true to [setup] or to their level."
        )
        return Finding("", [Flaw(detail, frozenset(faulty))])
    if blind:
        return Finding(f"Frames were blank in {measurement.names(blind)}, as the protocol allows.")
    return Finding("No camera went blank.")
