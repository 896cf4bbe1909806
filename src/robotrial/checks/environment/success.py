"""The check that no episode starts out solved."""

from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, idle_actions, play
from robotrial.errors import listing

FLAGS = ("is_success", "success")


def check_success(subject: Subject) -> StatusAndDetail:
    with subject.built() as env:
        # Many environments first compute the flag in step. Only a Box has an action for "stay".
        moments = ["at reset"]
        if isinstance(env.action_space, spaces.Box):
            moments.append("after one zero action")
        steps = len(moments) - 1
        infos = {
            seed: [dict(row.info) for row in play(env, seed, idle_actions(env, steps))]
            for seed in SEEDS
        }
    looked = []
    for index, moment in enumerate(moments):
        flags = {seed: flag(rows[index]) for seed, rows in infos.items()}
        if solved := [seed for seed, is_set in flags.items() if is_set]:
            return "fail", (
                f"Success is already true {moment} for {len(solved)} of {len(SEEDS)} seeds "
                f"({listing(solved, 5)}). Draw only starts from which the task remains to be done."
            )
        if None not in flags.values():
            looked.append(moment)
    if looked:
        return "pass", f"Success is false {' and '.join(looked)} for {len(SEEDS)} seeds."
    keys = sorted({str(key) for rows in infos.values() for info in rows for key in info})
    return "skipped", (
        f"info does not report success at the start (keys seen: {listing(keys)}). "
        'Put "is_success" in the info of reset and step.'
    )


def flag(info: dict[str, Any]) -> bool | None:
    """Whether `info` reports a success. None if it has no such key."""
    flags = [bool(np.any(info[key])) for key in FLAGS if key in info]
    return any(flags) if flags else None
