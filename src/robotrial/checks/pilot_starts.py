"""A start on which a policy was tuned cannot test it, whatever id it has."""

from collections.abc import Mapping

from robotrial.checks.measurement import Finding, Measurement

MEND = "If every start is a test start, as in a benchmark of stored starts, set pilot_resets = []."


def shared(piloted: Mapping[int, str], tested: Mapping[int, str]) -> set[str]:
    """The starts that the pilot and the test both have, given the start key of each reset.

    A test with a single start shares none: its trials differ in their noise alone, and the reset
    ids keep that apart.
    """
    test_starts = set(tested.values()) - {""}
    return test_starts & set(piloted.values()) if len(test_starts) > 1 else set()


def check(measurement: Measurement) -> Finding | None:
    """Says whether the pilot resets give test starts. It never finds a flaw.

    `pilot` shows no test start, and `freeze` refuses one that a pilot has shown. That leaves
    whatever was tuned on the pilot resets elsewhere, which no check can see.
    """
    history = measurement.history
    if history is None or not any(a.pilot_scenes for a in measurement.apparatus):
        return None
    overlapping = []
    for position, rows in measurement.episodes.items():
        scenes = {history.outcomes[row.trial.number].scene for row in rows}
        tried = set(measurement.apparatus[position].pilot_scenes)
        scenes_are_the_starts = len(scenes) == len({row.start for row in rows})
        if tried and tried <= scenes and len(scenes) > 1 and scenes_are_the_starts:
            overlapping.append(position)
    if overlapping:
        return Finding(
            f"The pilot's starts are test starts in {measurement.names(overlapping)}. No pilot in "
            "this folder showed their outcomes, but whatever was tuned on those resets elsewhere "
            "was tuned on the test.",
            checked=False,
        )
    return Finding("No pilot in this folder showed the outcome of a test start.")
