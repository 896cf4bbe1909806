"""What a scheduler and a control loop say to each other. Time is counted in control steps."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from robotrial.errors import InputError
from robotrial.latency.guidance import Actions, Guidance, infer


class Lead(NamedTuple):
    """How far ahead of its observation a chunk should begin, and what the robot does until then."""

    steps: int
    actions: Actions
    """At most `steps` rows. The robot holds for the steps that are left."""


class Request(NamedTuple):
    """Start an inference on this step's observation."""

    guidance: Guidance | None = None
    predicted_s: float | None = None
    """The latency that the scheduler expects, if it predicts one."""
    lead: Lead | None = None
    """With it, the policy answers its own forecast of a later observation."""

    def answer(self, policy: Any, observation: Any) -> Actions:
        """The chunk that this request asks of the policy."""
        if self.lead is not None:
            if not callable(getattr(policy, "forecast", None)):
                raise InputError(
                    "the scheduler asks for a forecast, and this policy has no method "
                    "forecast(observation, actions, steps). Add one, or leave forecast out of "
                    "scheduler_args."
                )
            if self.lead.steps:
                observation = policy.forecast(observation, self.lead.actions, self.lead.steps)
        return np.array(infer(policy, observation, self.guidance))


@dataclass(frozen=True, eq=False)
class Chunk:
    """The policy's answer to one request."""

    step: int
    """The step on which it was requested."""
    actions: Actions
    latency_s: float
    held: int = 0
    """`actions[i]` runs on `step + held + i`. A scheduler sets it if the robot stood still, or
    if it asked for a `Lead`."""

    @property
    def start(self) -> int:
        return self.step + self.held

    def rest(self, step: int) -> Actions:
        """The actions from `step` on."""
        return self.actions[step - self.start :]


class Command(NamedTuple):
    """The action that a scheduler gives for one step, and where it came from."""

    action: NDArray[np.floating[Any]]
    source: int
    """The step of the newest chunk behind the action. A switch is a change in this."""
    observed: float | None = None
    """For a blend of chunks: the weighted mean of their steps."""
    row: int | None = None
    """The action's place in that chunk. By default, the steps since its request."""


class Scheduler(Protocol):
    """Decides when to request a chunk, and which action to execute on each step.

    On each control step a loop calls `receive` if a chunk has come, then `request` if no inference
    is running, then `act`. So a scheduler learns a latency only once it has passed. After a lost
    reply, `request` is called again with no `receive` between.
    """

    def reset(self, period_s: float, guidable: bool) -> None:
        """Begin an episode. `guidable` says whether the policy can follow a `Guidance`."""

    def receive(self, step: int, chunk: Chunk) -> None: ...

    def request(self, step: int) -> Request | None: ...

    def act(self, step: int) -> Command | None:
        """None when no action is ready, and the robot has to hold."""


def steps_until(latency_s: float, period_s: float) -> int:
    """A latency in control steps, rounded up. 0.25 s at 20 Hz is 5 steps."""
    return math.ceil(round(latency_s / period_s, 9))
