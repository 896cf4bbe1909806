"""Normalisation, fitted on the training episodes and kept in the checkpoint.

An action's anchor is the part of it that merely restates the robot's state. An absolute target lies
close to the state. Predicted as an offset from there, the same relative error is a much smaller
error in metres. Nothing tells us which numbers belong together, so the demonstrations do: a target
is where the state will soon be.
"""

import torch
from torch import Tensor, nn

from robotrial.learn.networks.inputs import InputLayout
from robotrial.learn.networks.windows import Windows

MOST_WINDOWS_FITTED = 20_000
MOST_FRAMES_FITTED = 256
_CONSTANT = 1e-6  # a spread under this is rounding
_LEAST_SPREAD = 0.02  # of the largest, so that an action which hardly varies weighs little
_PIXEL_NOISE = 8.0  # of 255; whitening does not magnify contrasts below it

AHEAD = 4
"""In steps: about how long a servo takes to reach a target."""
SHARE = 0.92
"""The share of the fitted slope that is used. With too much, a target runs away from its state."""
FAST = 0.4  # An action is fast if it moves by more than this share of its range within a chunk.
WORTH = 0.5  # A number of the state must cut the unexplained variance by this factor to be used.
ENOUGH = 0.05  # No more are added once so small a share of the variance is left.
_RIDGE = 1e-6


class Scales(nn.Module):
    """The statistics that normalise states, patches and chunks.

    The networks predict each action's offset from its anchor, in units of its spread.
    """

    state_mean: Tensor
    state_gain: Tensor
    patch_mean: Tensor
    whitening: Tensor
    chunk_mean: Tensor
    anchor_slope: Tensor
    chunk_spread: Tensor
    action_low: Tensor
    action_high: Tensor

    def __init__(self, layout: InputLayout, chunk: int, action_size: int) -> None:
        super().__init__()
        cameras, _, values = layout.patches_shape
        shapes = {
            "state_mean": (layout.state_size,),
            "state_gain": (layout.state_size,),
            "patch_mean": (cameras, values),
            "whitening": (cameras, values, values),
            "chunk_mean": (chunk, action_size),
            "anchor_slope": (layout.state_size, action_size),
            "chunk_spread": (action_size,),
            "action_low": (action_size,),
            "action_high": (action_size,),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def state(self, raw: Tensor) -> Tensor:
        """The standardised state. A number that never varied in training becomes zero."""
        return (raw - self.state_mean) * self.state_gain

    def residuals(self, chunks: Tensor, state: Tensor) -> Tensor:
        """What a network should predict for these chunks, given the standardised state."""
        return (chunks - self._anchors(state)) / self.chunk_spread

    def chunks(self, residuals: Tensor, state: Tensor) -> Tensor:
        """The inverse of `residuals`, clamped to the range of the demonstrated actions."""
        chunks = self._anchors(state) + residuals * self.chunk_spread
        # Clamping would turn an infinity into a valid action, and hide a diverged training.
        return torch.where(
            chunks.isfinite(), chunks.clamp(self.action_low, self.action_high), chunks
        )

    def _anchors(self, state: Tensor) -> Tensor:
        return self.chunk_mean + (state @ self.anchor_slope)[:, None]

    def fit(self, windows: Windows) -> None:
        spread, mean = torch.std_mean(windows.state, dim=0, correction=0)
        self.state_mean.copy_(mean)
        self.state_gain.copy_(torch.where(spread > _CONSTANT, 1 / spread, 0))
        self.action_low.copy_(windows.commands.amin(0))
        self.action_high.copy_(windows.commands.amax(0))
        self._fit_chunks(windows)
        self._fit_patches(windows.patches[windows.spread_out(MOST_FRAMES_FITTED)])

    def _fit_chunks(self, windows: Windows) -> None:
        rows = windows.spread_out(MOST_WINDOWS_FITTED)
        chunks, later = windows.chunks(rows)[0], self.state(windows.later_state(rows, AHEAD))
        self.chunk_mean.copy_(chunks.double().mean(0))
        self.anchor_slope.copy_(anchor_slopes(later.double(), chunks.double()))
        offsets = chunks - self._anchors(self.state(windows.state[rows]))
        spread = offsets.square().mean((0, 1)).sqrt()
        self.chunk_spread.copy_(
            spread.clamp(min=max(_CONSTANT, _LEAST_SPREAD * spread.max().item()))
        )

    def _fit_patches(self, patches: Tensor) -> None:
        """ZCA whitening: edges and hues then weigh as much as brightness, and are learnt sooner."""
        for camera, frames in enumerate(patches.unbind(1)):
            samples = frames.flatten(0, 1).double()
            variances, axes = torch.linalg.eigh(samples.T.cov(correction=0))
            self.patch_mean[camera] = samples.mean(0)
            self.whitening[camera] = axes * (variances + _PIXEL_NOISE**2).rsqrt() @ axes.T


def anchor_slopes(later: Tensor, chunks: Tensor) -> Tensor:
    """How each action follows the state, as slopes of shape (state size, action size).

    `later` is the normalised state `AHEAD` steps after each chunk began.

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
