"""The golden cases of the learned policies: short seeded trainings on made-up demonstrations."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pytest

from golden.values import Quantity
from robotrial import learn
from robotrial.envs.pick_place.control import ACTION_MODES
from robotrial.latency import Guidance, sample, soft_mask
from robotrial.learn.dataset import Dataset, Demonstration, Manifest, RecordedEpisode
from robotrial.learn.flow import FlowPolicy, checkpoint, training
from robotrial.learn.flow.demonstrations import Examples
from robotrial.learn.settings import FAMILIES

SINGLE_PRECISION, AFTER_UPDATES = 2e-5, 2e-4  # tolerances
STEPS = 40


def flow(action_mode):
    random, losses = np.random.default_rng(0), []
    seen, chunks = random.normal(0, 0.02, (64, 28)), random.uniform(-0.5, 0.5, (64, 16, 4))
    settings = checkpoint.FlowSettings(
        action_mode, updates=10, batch=16, width=32, learning_rate=0.2
    )
    made = training.train(Examples(seen, chunks), settings, lambda _, x: losses.append(x))
    with TemporaryDirectory() as folder:
        checkpoint.write_checkpoint(made, Path(folder, "flow.npz"))
        policy = FlowPolicy(Path(folder, "flow.npz"))
    policy.reset(3)
    guidance = Guidance(chunks[0], soft_mask(16, 3, 10), 5.0)
    return {
        "losses": Quantity(losses, SINGLE_PRECISION),
        "chunk": Quantity(policy(seen[0])[::3], SINGLE_PRECISION),
        "guided": Quantity(sample(policy.flow(seen[1]), guidance)[::3], SINGLE_PRECISION),
    }


@dataclass(frozen=True)
class MadeUp(Dataset):
    """Never on disk, since a training is seeded by its files' hashes, and those vary with zlib."""

    images: bool

    @classmethod
    def of(cls, images):
        first, splits = _demonstration(0, images), ["training", "training", "validation"]
        episodes = [
            RecordedEpisode(
                reset=n, steps=STEPS, split=split, file_digest=f"{n}", image_digest=None
            )
            for n, split in enumerate(splits)
        ]
        described = {"parts": first.parts, "interfaces": first.interfaces, "episodes": episodes}
        return cls(Path(), Manifest(recording={}, driven_by="ee", tried=(), **described), images)

    def read(self, episode):
        return _demonstration(episode.reset, self.images)


def _demonstration(reset, images):
    """One command is a slow target, which gets an anchor, and the other is fast."""
    random = np.random.default_rng(reset)
    ramp = np.linspace(0, 0.5, STEPS) + 0.3 * reset
    observations = {"state": np.column_stack([ramp, random.normal(size=(STEPS, 2))])}
    if images:
        observations["image"] = random.integers(0, 256, (STEPS, 64, 64, 3), dtype=np.uint8)
    commands = np.column_stack([ramp + 0.05, random.uniform(-1, 1, STEPS)])
    return Demonstration(reset, observations, {"ee": commands})


def baseline(family, windows, tolerance, images=True, **args):
    torch = pytest.importorskip("torch")
    dataset = MadeUp.of(images)
    seen = {name: rows[9] for name, rows in _demonstration(1, images).observations.items()}
    with (
        TemporaryDirectory() as folder,
        mock.patch("robotrial.learn.training.open_dataset", return_value=dataset),
        mock.patch(
            "robotrial.learn.networks.runtime.best_device", return_value=torch.device("cpu")
        ),
    ):
        path = Path(folder, "checkpoint")
        settings = learn.Settings.of(family, windows=windows, seed=1, args=args)
        made = learn.train(folder, settings, path).metadata
        policies = [learn.Policy(path, blank) for blank in (False, True)[: 1 + images]]
    return {
        "parameters": Quantity(made.parameters),
        "losses": Quantity([made.training_loss, made.validation_loss], tolerance),
        "chunks": Quantity([policy(seen)[::3] for policy in policies], tolerance),
    }


FLOW_CASES = {mode: partial(flow, mode) for mode in ACTION_MODES}
_BUDGETS = {
    "seeded weights": {"windows": 8, "learning_rate": 1e-30, "tolerance": SINGLE_PRECISION},
    "four updates": {"windows": 384, "tolerance": AFTER_UPDATES},
    "four updates, no image": {"windows": 384, "tolerance": AFTER_UPDATES, "images": False},
}
BASELINE_CASES = {
    f"{family}: {name}": partial(baseline, family, **budget)
    for family in FAMILIES
    for name, budget in _BUDGETS.items()
}
