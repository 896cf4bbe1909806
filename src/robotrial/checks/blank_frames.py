"""A camera that gives blank frames is a fault of the apparatus, and no failure of the policy."""

from robotrial.checks.measurement import NOT_OBSERVED, Finding, Flaw, Measurement, TrialRow
from robotrial.errors import counted
from robotrial.evidence.starts import is_ignored

FEWEST_FRAMES = 3  # in an episode. Some simulators give one or two while they start.
MEND = "Mend the camera or its renderer"


def is_blind(blank_frames: int, frames: int) -> bool:
    """Whether a camera with so many blank frames in one episode counts as failed."""
    return blank_frames >= FEWEST_FRAMES or (frames > 0 and blank_frames == frames)


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw in the conditions with a blind camera that `blank_frames` does not declare."""
    if not measurement.conditions[0].setup.env:
        return None
    if not any(row.observed for row in measurement.rows):
        return NOT_OBSERVED
    blind, allowed = [], set()
    for position, rows in measurement.episodes.items():
        declared = measurement.conditions[position].setup.blank_frames
        for row in rows:
            for camera in _blind_cameras(row):
                if is_ignored(camera, declared):
                    allowed.add(position)
                else:
                    blind.append((row.trial, camera))
    if blind:
        trials = {trial for trial, _ in blind}
        positions = {trial.condition for trial in trials}
        cameras = {camera for _, camera in blind}
        line = ", ".join(f'"{name}"' for name in sorted(cameras))
        detail = (
            f"A camera gave frames of one flat colour in {counted(len(trials), 'episode')} of "
            f"{measurement.names(positions)}, so the policy could not see. {MEND} or, if such "
            f"frames belong to the study, add blank_frames = [{line}] to [setup] or to their level."
        )
        return Finding("", [Flaw(detail, frozenset(positions))])
    if allowed:
        where = measurement.names(allowed)
        return Finding(f"Frames were blank in {where}, as the protocol allows.")
    return Finding("No camera went blank.")


def _blind_cameras(row: TrialRow) -> list[str]:
    if row.observed is None:
        return []
    return [name for name, blank in row.observed.blank_frames.items() if is_blind(blank, row.steps)]
