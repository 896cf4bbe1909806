"""Guided inpainting: sample a chunk that agrees with the one being executed.

Black, Galliker and Levine, "Real-Time Execution of Action Chunking Flow Policies", 2025.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Actions = NDArray[np.floating[Any]]
"""(H, D): row i is the action for i control steps after the observation."""


class Flow(Protocol):
    """One inference of a flow policy, as `policy.flow(observation)` returns it."""

    @property
    def noise(self) -> Actions:
        """Where the flow starts, in the model's units."""

    @property
    def steps(self) -> int:
        """The number of Euler steps from noise to a chunk."""

    def velocity(self, x: Actions, tau: float) -> tuple[Actions, Callable[[Actions], Actions]]:
        """v at flow time tau (0 is noise, 1 is data), and the function from c to c^T dv/dx."""

    def encode(self, actions: Actions) -> Actions:
        """From the environment's units to the model's."""

    def decode(self, x: Actions) -> Actions:
        """From the model's units to the environment's."""


@dataclass(frozen=True, eq=False)
class Guidance:
    """The actions that a new chunk should agree with, and how closely."""

    target: Actions
    """What is planned for the new chunk's steps. Rows of weight zero may hold anything finite."""
    weights: NDArray[np.float64]
    """(H,): how strongly each step is pulled towards its target, from 0 to 1."""
    beta: float
    """The largest strength of the correction."""


def soft_mask(horizon: int, frozen: int, overlap: int) -> NDArray[np.float64]:
    """The weights of a `Guidance`, one for each of `horizon` steps.

    They are 1 on the `frozen` steps that pass during inference, and 0 from `overlap` (H - s) on,
    where the old chunk has ended. They decay exponentially between.
    """
    c = np.clip((overlap - np.arange(horizon)) / (overlap - min(frozen, overlap) + 1), 0, 1)
    mask: NDArray[np.float64] = c * np.expm1(c) / np.expm1(1.0)
    return mask


def guided_velocity(flow: Flow, x: Actions, tau: float, target: Actions, by: Guidance) -> Actions:
    """v plus the gradient that moves the predicted chunk towards `target`, in the model's units."""
    v, pullback = flow.velocity(x, tau)
    error = (by.weights[:, None] * (target - (x + (1 - tau) * v))).astype(v.dtype)
    spread = tau * (1 - tau)
    strength = min(by.beta, (tau**2 + (1 - tau) ** 2) / spread) if spread else by.beta
    guided: Actions = v + strength * (error + (1 - tau) * pullback(error))
    return guided


def sample(flow: Flow, guidance: Guidance | None = None) -> Actions:
    """Integrate the flow from its noise to a chunk of actions."""
    x = flow.noise
    target = x if guidance is None else flow.encode(guidance.target)
    for step in range(flow.steps):
        tau = step / flow.steps
        if guidance is None:
            v, _ = flow.velocity(x, tau)
        else:
            v = guided_velocity(flow, x, tau, target, guidance)
        x = x + v / flow.steps
    return flow.decode(x)


def is_guidable(policy: object) -> bool:
    return callable(getattr(policy, "flow", None))


def infer(policy: Any, observation: Any, guidance: Guidance | None) -> Any:
    """The chunk that a request asks for."""
    return policy(observation) if guidance is None else sample(policy.flow(observation), guidance)
