"""The check that no camera goes blank."""

from robotrial.checks.blank_frames import MEND, is_blind
from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, play, random_actions
from robotrial.running.frames import Cameras

STEPS = 100


def check_frames(subject: Subject) -> StatusAndDetail:
    with subject.built() as env:
        for seed in SEEDS[:2]:
            rows = play(env, seed, random_actions(env, seed, STEPS))
            first = _rendered(next(rows).observation)
            cameras = Cameras(first)
            if not cameras:
                return "pass", "The observation has no picture that could go blank."
            cameras.look(first)
            frames = 1
            for row in rows:
                cameras.look(_rendered(row.observation))
                frames += 1
            for name, blank in cameras.blank_frames.items():
                if is_blind(blank, frames):
                    return "fail", (
                        f"With seed {seed}, {blank} of {frames} frames of {name} have one flat "
                        f"colour. {MEND}."
                    )
    return "pass", f"No camera goes blank in two episodes of up to {STEPS} steps."


def _rendered(observation: object) -> object:
    """The observation with every part made, also those that a lazy one makes only when read."""
    return dict(observation) if isinstance(observation, dict) else observation
