"""Train one baseline on a folder of demonstrations."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from robotrial.errors import InputError, require_extra
from robotrial.learn.checkpoint import Metadata
from robotrial.learn.dataset import open_dataset
from robotrial.learn.settings import Settings

SAVE_EVERY_S = 15.0


@dataclass(frozen=True)
class Trained:
    """What a finished training reports: its checkpoint's metadata, its cost and its device."""

    metadata: Metadata
    cpu_seconds: float
    """Summed over resumes, without the work that an interruption lost."""
    device: str


def train(
    demos: str | Path,
    settings: Settings,
    checkpoint: str | Path,
    progress: Callable[[int], object] = lambda _: None,
    *,
    save_every_s: float = SAVE_EVERY_S,
) -> Trained:
    """Write the checkpoint of the whole budget, going on from `CHECKPOINT.resume` if it fits.

    On one kind of CPU, the file's bytes depend on the demonstrations and the settings alone.
    `progress` is given the number of windows done after each update, and 0 while episodes load.
    """
    started, path = time.process_time(), Path(checkpoint)
    if path.exists():
        raise InputError(f"{path} exists, and a checkpoint is never replaced. Give another path.")
    require_extra("learn", "Training")
    from robotrial.learn.networks import runtime, storage
    from robotrial.learn.networks.trainer import Trainer

    dataset = open_dataset(demos)
    path.parent.mkdir(parents=True, exist_ok=True)
    resume = path.with_name(f"{path.name}.resume")
    identity = f"{dataset.digest} {settings.digest}"
    with runtime.one_thread(), runtime.no_denormals():
        trainer = Trainer(dataset, settings, runtime.best_device(), lambda: progress(0))
        started -= storage.restore_state(resume, identity, trainer.state)
        saved = time.monotonic()
        while trainer.windows_done < settings.windows:
            trainer.update()
            if time.monotonic() - saved >= save_every_s:
                storage.save_state(resume, identity, trainer.state, time.process_time() - started)
                saved = time.monotonic()
            progress(trainer.windows_done)
        metadata = Metadata(
            data_digest=dataset.digest,
            settings=settings,
            settings_digest=settings.digest,
            interface=trainer.interface,
            parts=dataset.manifest.parts,
            action_shape=dataset.manifest.interfaces[trainer.interface],
            parameters=sum(weights.numel() for weights in trainer.result.parameters()),
            training_loss=_if_finite(trainer.training_loss()),
            validation_loss=_if_finite(trainer.validation_loss()),
        )
    storage.write_checkpoint(path, trainer.result, metadata)
    resume.unlink(missing_ok=True)
    return Trained(metadata, time.process_time() - started, trainer.device.type)


def _if_finite(loss: float) -> float | None:
    return loss if math.isfinite(loss) else None
