"""The training loop of a baseline, an update at a time, and its optimiser."""

import copy
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from robotrial.evidence.hashing import value_digest
from robotrial.learn.dataset import Dataset
from robotrial.learn.networks.model import Model
from robotrial.learn.networks.runtime import Random
from robotrial.learn.networks.windows import Windows
from robotrial.learn.settings import DiffusionArgs, Settings

WARM_UP = 0.03  # of the budget
LOSS_FROM = 0.9  # of the budget
MOST_WINDOWS_VALIDATED = 4096
BETAS = (0.9, 0.99)
LARGEST_GRADIENT = 1.0
_ORDER, _WEIGHTS, _NOISE, _VALIDATION = range(4)


class Trainer:
    """One training, which `update` advances by a batch. `result` is the model to keep.

    Its randomness follows from the seed and the windows done, so `state` is all that a resume
    needs.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        device: torch.device,
        on_episode: Callable[[], object],
    ) -> None:
        self.interface = dataset.interface(settings.interface)
        self.device = device
        self._settings, args = settings, settings.args
        action_size = math.prod(dataset.manifest.interfaces[self.interface])
        # One seed then gives unrelated trainings on another task or through another interface.
        data = [episode.file_digest for episode in dataset.episodes("training")]
        self._entropy = int(value_digest([settings.seed, self.interface, data]), 16)
        seed = int(self._random(_WEIGHTS, 0).integers(2**63))
        self._model = model = Model(args, dataset.manifest.parts, action_size, seed)
        self._training, self._validation = (
            Windows(dataset, episodes, model.layout, self.interface, args.chunk, on_episode)
            for episodes in (dataset.episodes("training"), dataset.episodes("validation"))
        )
        model.scales.fit(self._training)
        model.to(device)
        self._ema_decay = args.ema_decay if isinstance(args, DiffusionArgs) else 0.0
        self.result = copy.deepcopy(model) if self._ema_decay else model
        self._pairs: tuple[list[Tensor], list[Tensor]]
        self._pairs = list(self.result.parameters()), list(model.parameters())
        self._optimiser = Optimiser(model, args.weight_decay)
        self._done = torch.zeros((), dtype=torch.int64)
        self._late_losses = torch.zeros(2, device=device)  # their sum, and their windows
        self._epoch, self._order = -1, torch.empty(0)

    @property
    def windows_done(self) -> int:
        return int(self._done)

    @property
    def state(self) -> dict[str, Tensor]:
        """The live tensors: copying saved ones into them resumes the training."""
        groups = {
            "model": self._model.state_dict(),
            "average": self.result.state_dict() if self._ema_decay else {},
            "optimiser": self._optimiser.state,
            "progress": {"windows": self._done, "losses": self._late_losses},
        }
        return {f"{g}.{name}": part for g, group in groups.items() for name, part in group.items()}

    def update(self) -> None:
        done, budget, args = self.windows_done, self._settings.windows, self._settings.args
        count = min(args.batch, budget - done)
        batch = self._training.batch(self._rows(done, count)).to(self.device)
        loss = self._model.loss(batch, self._random(_NOISE, done))
        middle = (done + count / 2) / budget
        rate = args.learning_rate * min(middle / WARM_UP, (1 - middle) / (1 - WARM_UP))
        self._optimiser.step(loss, rate)
        with torch.no_grad():
            if self._ema_decay:
                updates = done // args.batch  # A short training must forget its start too.
                decay = min(self._ema_decay, updates / (updates + 10))
                torch._foreach_lerp_(*self._pairs, 1 - decay)
            if done + count > LOSS_FROM * budget:
                self._late_losses += count * torch.stack([loss, torch.ones_like(loss)])
        self._done += count

    def training_loss(self) -> float:
        """The mean loss over the last tenth of the budget."""
        return float(self._late_losses[0] / self._late_losses[1])

    def validation_loss(self) -> float:
        """The mean absolute error of the result's chunks. NaN if no episode was held out."""
        if not len(self._validation):
            return math.nan
        random, error, steps = self._random(_VALIDATION, 0), 0.0, 0.0
        every = self._validation.spread_out(MOST_WINDOWS_VALIDATED)
        with torch.no_grad():
            for rows in torch.split(every, self._settings.args.batch):
                batch = self._validation.batch(rows).to(self.device)
                chunks = self.result.predict(batch.state, batch.patches, random)
                error += float(((chunks - batch.chunks).abs() * batch.real).mean(2).sum())
                steps += float(batch.real.sum())
        return error / steps

    def _rows(self, done: int, count: int) -> Tensor:
        """The next windows of a series of shuffled passes, the same for every family."""
        size, pieces = len(self._training), []
        while count:
            epoch, start = divmod(done, size)
            if epoch != self._epoch:
                order = self._random(_ORDER, epoch).permutation(size)
                self._epoch, self._order = epoch, torch.from_numpy(order)
            pieces.append(self._order[start : start + count])
            done, count = done + len(pieces[-1]), count - len(pieces[-1])
        return torch.cat(pieces)

    def _random(self, purpose: int, index: int) -> Random:
        """The generator for one purpose and index. All families share the order of the windows."""
        family = 0 if purpose == _ORDER else int.from_bytes(self._settings.family.encode())
        seeds = np.random.SeedSequence(self._entropy, spawn_key=(purpose, index, family))
        return np.random.default_rng(seeds)


class Optimiser:
    """AdamW with gradient clipping, and with all of its state in named tensors.

    It calls PyTorch's fused step without the Optimizer class, which takes a second to import.
    """

    def __init__(self, model: nn.Module, weight_decay: float) -> None:
        self._weights: list[Tensor] = list(model.parameters())
        self._weight_decay = weight_decay
        self._means = [torch.zeros_like(weights) for weights in self._weights]
        self._squares = [torch.zeros_like(weights) for weights in self._weights]
        self._steps = [weights.new_zeros(()) for weights in self._weights]

    @property
    def state(self) -> dict[str, Tensor]:
        tensors = [*self._means, *self._squares, *self._steps]
        return {str(index): tensor for index, tensor in enumerate(tensors)}

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradients = [part.contiguous() for part in torch.autograd.grad(loss, self._weights)]
        with torch.no_grad():
            length = torch.stack(torch._foreach_norm(gradients)).norm()
            adamw(
                self._weights,
                gradients,
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                grad_scale=(length / LARGEST_GRADIENT).clamp(min=1),
                amsgrad=False,
                beta1=BETAS[0],
                beta2=BETAS[1],
                lr=learning_rate,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )
