"""Training examples. A window is one step's observation and the chunk of commands from it on."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robotrial.errors import InputError
from robotrial.learn.dataset import Dataset, RecordedEpisode
from robotrial.learn.networks.inputs import InputLayout

MOST_BYTES = 3_000_000_000


class Batch(NamedTuple):
    """Some windows, one a row."""

    state: Tensor
    patches: Tensor
    chunks: Tensor
    """(n, chunk, action size). Past the end of its episode, a chunk repeats the last command."""
    real: Tensor
    """(n, chunk, 1): 1 for a command that was given, and 0 for padding."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device) for tensor in self))


class Windows:
    """Every window of some episodes, in the CPU's memory."""

    def __init__(
        self,
        dataset: Dataset,
        episodes: Sequence[RecordedEpisode],
        layout: InputLayout,
        interface: str,
        chunk: int,
        on_episode: Callable[[], object] = lambda: None,
    ) -> None:
        count = sum(episode.steps for episode in episodes)
        action_size = prod(dataset.manifest.interfaces[interface])
        require_room(dataset, layout, interface)
        self.state = torch.empty(count, layout.state_size)
        self.patches = torch.empty((count, *layout.patches_shape), dtype=torch.uint8)
        self.commands = torch.empty(count, action_size)
        self._last = torch.empty(count, dtype=torch.int64)
        self._ahead = torch.arange(chunk)
        start = 0
        for episode in episodes:
            recorded, steps = dataset.read(episode), episode.steps
            rows = slice(start, start + steps)
            self.state[rows] = layout.state(recorded.observations, steps)
            self.patches[rows] = layout.patches(recorded.observations, steps)
            commands = recorded.commands[interface].astype(np.float32)
            self.commands[rows] = torch.from_numpy(commands).reshape(steps, action_size)
            start += steps
            self._last[rows] = start - 1
            on_episode()

    def __len__(self) -> int:
        return len(self.state)

    def batch(self, rows: Tensor) -> Batch:
        return Batch(self.state[rows], self.patches.index_select(0, rows), *self.chunks(rows))

    def chunks(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The `chunks` and `real` of a batch."""
        ahead, last = rows[:, None] + self._ahead, self._last[rows, None]
        return self.commands[torch.minimum(ahead, last)], (ahead <= last).float()[..., None]

    def later_state(self, rows: Tensor, steps: int) -> Tensor:
        """The state so many steps after each row, or at the end of its episode."""
        return self.state[torch.minimum(rows + steps, self._last[rows])]

    def spread_out(self, most: int) -> Tensor:
        """Rows at even intervals: all of them, if there are no more than `most`."""
        count = min(most, len(self))
        return torch.arange(count) * len(self) // max(count, 1)


def require_room(dataset: Dataset, layout: InputLayout, interface: str) -> None:
    """Refuse a folder whose windows would take more memory than the limit."""
    action_size = prod(dataset.manifest.interfaces[interface])
    steps = sum(episode.steps for episode in dataset.manifest.episodes)
    size = steps * (prod(layout.patches_shape) + 4 * (layout.state_size + action_size))
    if size > MOST_BYTES:
        raise InputError(
            f"{dataset.folder}: its {steps:,} steps would take {size / 1e9:.1f} GB in training, "
            f"over the limit of {MOST_BYTES / 1e9:.0f} GB. Record fewer episodes, or lower "
            "train.args.image_size."
        )
