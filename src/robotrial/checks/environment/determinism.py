"""The check that the same seed and actions give the same episode, whatever ran before."""

from itertools import zip_longest

from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, play, random_actions, when
from robotrial.checks.environment.values import Snapshot, differences, named, snapshot
from robotrial.evidence.models import find_mujoco
from robotrial.running.environments import Env

STEPS = 200
WALL_CLOCK = "info.episode.t"  # From Gymnasium's RecordEpisodeStatistics.
MEND = (
    "Call super().reset(seed=seed), draw all randomness from self.np_random, and have reset "
    "restore everything that an episode changes."
)


def check_determinism(subject: Subject) -> StatusAndDetail:
    one, other = SEEDS[:2]
    with subject.built() as env:
        first = _record(env, one)
        repeats = [(one, "straight after itself", first, _record(env, one))]
        second = _record(env, other)
        _record(env, SEEDS[2], steps=3)  # An episode that is cut short leaves other things behind.
        repeats.append((one, "after other episodes", first, _record(env, one)))
    with subject.built() as env:
        repeats.append((other, "as the first episode", second, _record(env, other)))
    for seed, occasion, before, again in repeats:
        for index, (expected, found) in enumerate(zip_longest(before, again)):
            if places := differences(expected or {}, found or {}):
                return "fail", (
                    f"Seed {seed}, repeated {occasion}, differs {when(index)} in "
                    f"{named(places)}. {MEND}"
                )
    return "pass", f"Seeds {one} and {other} repeat bit for bit, also after other episodes."


def _record(env: Env, seed: int, steps: int = STEPS) -> list[Snapshot]:
    """Copies of all that each call of a random episode returned, with MuJoCo's state if any."""
    rows = []
    for row in play(env, seed, random_actions(env, seed, steps)):
        values: Snapshot = {}
        for name, value in row._asdict().items():
            values |= snapshot(value, name)
        values.pop(WALL_CLOCK, None)
        if found := find_mujoco(env):  # The observation may not show the whole state.
            values |= snapshot({"qpos": found[1].qpos, "qvel": found[1].qvel}, "data")
        rows.append(values)
    return rows
