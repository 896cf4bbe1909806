"""Anchors: the part of each action that merely restates the robot's state.

An absolute target lies close to the state. Predicted as an offset from there, the same relative
error is a much smaller error in metres. Nothing tells us which numbers belong together, so the
demonstrations do: a target is where the state will soon be.
"""

import torch
from torch import Tensor

AHEAD = 4
"""In steps: about how long a servo takes to reach a target."""
SHARE = 0.92
"""Of the fitted slope. With a little too much, a target runs ahead of its state without end."""
FAST = 0.4  # of an action's range, within one chunk
WORTH = 0.5  # A number of the state must cut the unexplained variance by this factor,
ENOUGH = 0.05  # and none is added once so small a share is left.
_RIDGE = 1e-6


def anchor_slopes(later: Tensor, chunks: Tensor) -> Tensor:
    """(state size, action size), from the normalised state `AHEAD` steps after each chunk began.

    A fast action, such as a gripper's or a delta, gets no anchor. It has no need of one, and a
    gripper that stops on an object would get too steep a slope, on which it shuts by itself.
    """
    later, actions = later - later.mean(0), chunks[:, 0] - chunks[:, 0].mean(0)
    ranges = chunks.amax((0, 1)) - chunks.amin((0, 1))
    slow = (chunks - chunks[:, :1]).abs().amax((0, 1)) <= FAST * ranges
    gram = later.T @ later / len(later) + _RIDGE * torch.eye(later.shape[1])
    slopes = later.new_zeros(later.shape[1], actions.shape[1])
    for index in slow.nonzero().flatten().tolist():
        action = actions[:, index]
        slopes[:, index] = _sparse_fit(gram, later.T @ action / len(later), action.square().mean())
    return SHARE * slopes


def _sparse_fit(gram: Tensor, moments: Tensor, variance: Tensor) -> Tensor:
    """Least squares by forward selection. A fit on every number would lean on chance
    correlations, which fail as soon as the policy leaves the demonstrated paths."""
    slopes, chosen, left = torch.zeros_like(moments), list[int](), variance
    while left > ENOUGH * variance and len(chosen) < len(moments):
        # What each number would explain, beyond what the chosen ones do.
        through = torch.linalg.solve(gram[chosen][:, chosen], gram[chosen])
        own = gram.diagonal() - (gram[chosen] * through).sum(0)
        gains = (moments - gram @ slopes).square() / own.clamp(min=_RIDGE)
        best = int(gains.argmax())
        if left - gains[best] >= WORTH * left:
            break
        chosen, left = [*chosen, best], left - gains[best]
        slopes[chosen] = torch.linalg.solve(gram[chosen][:, chosen], moments[chosen])
    return slopes
