"""What the runner notes of an episode, beside its trace, for the checks of the measurement."""

import hashlib
from collections.abc import Callable
from typing import Any

from robotrial.evidence import scoring
from robotrial.evidence.entries import Observed
from robotrial.evidence.traces import Trace
from robotrial.protocol.schema import Setup
from robotrial.protocol.steps import StepRule
from robotrial.running.actions import Space, conformer
from robotrial.running.bounds import Bounds
from robotrial.running.frames import Cameras


class Observer:
    """For one episode. `conform` makes what the policy returns into what the environment gets."""

    def __init__(self, setup: Setup, space: Space, first_observation: Any) -> None:
        self.cameras = Cameras(first_observation)
        self._bounds = bounds = Bounds(space)
        conform = conformer(space)
        self.conform: Callable[[Any], Any] = conform
        if setup.out_of_range == "clip":
            self.conform = lambda action: bounds.clip(conform(action))

    def observed(
        self, trace: Trace, reason: str | None, rule: object, follows: str | None
    ) -> Observed:
        """`rule` is what judges the episode."""
        actions = hashlib.blake2b(digest_size=8)
        for name in trace.fields:
            if name.startswith("action"):
                actions.update(trace.table[name].tobytes())
        readings = scoring.readings(trace, rule, reason) if isinstance(rule, StepRule) else None
        any_step, last_step = readings or (None, None)
        out_of_range, overshoot = self._bounds.excess(trace)
        return Observed(
            actions=actions.hexdigest(),
            any_step=any_step,
            last_step=last_step,
            out_of_range=out_of_range,
            overshoot=overshoot,
            blank_frames=self.cameras.blank_frames,
            follows=follows,
        )
