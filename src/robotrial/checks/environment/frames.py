"""No camera goes blank."""

from robotrial.checks.blank_frames import MEND, is_blind
from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, play, random_actions
from robotrial.running.frames import Cameras

STEPS = 100


def check_frames(subject: Subject) -> StatusAndDetail:
    with subject.built() as env:
        for seed in SEEDS[:2]:
            cameras, frames = None, 0
            for row in play(env, seed, random_actions(env, seed, STEPS)):
                seen = (
                    dict(row.observation) if isinstance(row.observation, dict) else row.observation
                )
                cameras, frames = cameras or Cameras(seen), frames + 1
                if not cameras:
                    return "pass", "The observation has no picture that could go blank."
                cameras.look(seen)
            for name, blank in cameras.blank_frames.items() if cameras else ():
                if is_blind(blank, frames):
                    return "fail", (
                        f"With seed {seed}, {blank} of {frames} frames of {name} have one flat "
                        f"colour. {MEND}."
                    )
    return "pass", f"No camera goes blank in two episodes of up to {STEPS} steps."
