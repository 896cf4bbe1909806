"""Normalisation, fitted on the training episodes and kept in the checkpoint."""

import torch
from torch import Tensor, nn

from robotrial.learn.networks.anchors import AHEAD, anchor_slopes
from robotrial.learn.networks.inputs import InputLayout
from robotrial.learn.networks.windows import Windows

MOST_WINDOWS_FITTED = 20_000
MOST_FRAMES_FITTED = 256
_CONSTANT = 1e-6  # a spread under this is rounding
_LEAST_SPREAD = 0.02  # of the largest, so that an action which hardly varies weighs little
_PIXEL_NOISE = 8.0  # of 255; whitening does not magnify contrasts below it


class Scales(nn.Module):
    """The networks predict each action's offset from its anchor, in units of its spread."""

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
        """A number that never varied in training is ignored."""
        return (raw - self.state_mean) * self.state_gain

    def residuals(self, chunks: Tensor, state: Tensor) -> Tensor:
        return (chunks - self._anchors(state)) / self.chunk_spread

    def chunks(self, residuals: Tensor, state: Tensor) -> Tensor:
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
