"""Normalisation, fitted on the training episodes and kept in the checkpoint."""

import torch
from torch import Tensor, nn

from robotrial.learn.networks.inputs import Layout
from robotrial.learn.networks.windows import Windows

MOST_WINDOWS_FITTED = 20_000
MOST_FRAMES_FITTED = 256
_CONSTANT = 1e-6  # a spread under this is rounding
_LEAST_RIDGE = 1e-4
_PIXEL_NOISE = 8.0  # of 255; whitening does not magnify contrasts below it


class Scales(nn.Module):
    """The networks predict what a linear map of the state leaves unexplained.

    An absolute target lies close to the state, so that rest is small, and the same relative error
    is a much smaller error in metres. For other actions the map explains less, and does no harm.
    """

    state_mean: Tensor
    state_gain: Tensor
    patch_mean: Tensor
    whitening: Tensor
    chunk_mean: Tensor
    chunk_slope: Tensor
    chunk_spread: Tensor
    action_low: Tensor
    action_high: Tensor

    def __init__(self, layout: Layout, chunk: int, action_size: int) -> None:
        super().__init__()
        cameras, _, values = layout.patches_shape
        shapes = {
            "state_mean": (layout.state_size,),
            "state_gain": (layout.state_size,),
            "patch_mean": (cameras, values),
            "whitening": (cameras, values, values),
            "chunk_mean": (chunk, action_size),
            "chunk_slope": (layout.state_size, chunk * action_size),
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
        return (chunks - self._linear(state)) / self.chunk_spread

    def chunks(self, residuals: Tensor, state: Tensor) -> Tensor:
        chunks = self._linear(state) + residuals * self.chunk_spread
        # Clamping would turn an infinity into a valid action, and hide a diverged training.
        return torch.where(
            chunks.isfinite(), chunks.clamp(self.action_low, self.action_high), chunks
        )

    def _linear(self, state: Tensor) -> Tensor:
        return self.chunk_mean + (state @ self.chunk_slope).view(-1, *self.chunk_mean.shape)

    def fit(self, windows: Windows, state_noise: float) -> None:
        spread, mean = torch.std_mean(windows.state, dim=0, correction=0)
        self.state_mean.copy_(mean)
        self.state_gain.copy_(torch.where(spread > _CONSTANT, 1 / spread, 0))
        self.action_low.copy_(windows.commands.amin(0))
        self.action_high.copy_(windows.commands.amax(0))
        self._fit_chunks(windows, state_noise)
        self._fit_patches(windows.patches[windows.spread_out(MOST_FRAMES_FITTED)])

    def _fit_chunks(self, windows: Windows, state_noise: float) -> None:
        """Least squares on the noisy state, which is ridge regression on the clean one."""
        rows = windows.spread_out(MOST_WINDOWS_FITTED)
        state, chunks = self.state(windows.state[rows]).double(), windows.chunks(rows)[0].double()
        mean = chunks.mean(0)
        centred = (chunks - mean).flatten(1)
        ridge = (state_noise**2 + _LEAST_RIDGE) * torch.eye(state.shape[1])
        slope = torch.linalg.solve(
            state.T @ state / len(rows) + ridge, state.T @ centred / len(rows)
        )
        variance = (centred - state @ slope).square().mean(0)
        variance += state_noise**2 * slope.square().sum(0)
        self.chunk_mean.copy_(mean)
        self.chunk_slope.copy_(slope)
        self.chunk_spread.copy_(variance.view_as(mean).mean(0).sqrt().clamp(min=_CONSTANT))

    def _fit_patches(self, patches: Tensor) -> None:
        """ZCA whitening: edges and hues then weigh as much as brightness, and are learnt sooner."""
        for camera, frames in enumerate(patches.unbind(1)):
            samples = frames.flatten(0, 1).double()
            variances, axes = torch.linalg.eigh(samples.T.cov(correction=0))
            self.patch_mean[camera] = samples.mean(0)
            self.whitening[camera] = axes * (variances + _PIXEL_NOISE**2).rsqrt() @ axes.T
