"""Write demonstrations as a LeRobotDataset, with the features that `policy = "lerobot"` gives."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotrial.adapters.lerobot import require_lerobot
from robotrial.adapters.lerobot.features import ACTION, sources
from robotrial.errors import InputError
from robotrial.training.exporting import ExportedEpisode

REPOSITORY = "robotrial/demonstrations"  # LeRobot needs a name, and keeps none in the folder.


def write(folder: Path, episodes: Iterable[ExportedEpisode], rate_hz: float) -> None:
    """Make the folder. Images are stored without loss, so that training sees what a trial does."""
    require_lerobot("A LeRobotDataset")
    try:
        from lerobot.datasets import LeRobotDataset
    except ImportError:
        raise InputError('A LeRobotDataset needs `pip install "lerobot[dataset]"`.') from None

    remaining = iter(episodes)
    first = next(remaining)
    features = {name: _feature(steps) for name, steps in _columns(first).items()}
    dataset = LeRobotDataset.create(
        REPOSITORY, max(1, round(rate_hz)), features, root=folder, use_videos=False
    )
    try:
        for episode in chain([first], remaining):
            columns = _columns(episode)
            for step in range(len(episode.actions)):
                frame = {name: steps[step] for name, steps in columns.items()}
                dataset.add_frame({**frame, "task": episode.instruction})
            dataset.save_episode()
    finally:
        dataset.finalize()


def _columns(episode: ExportedEpisode) -> Mapping[str, NDArray[Any]]:
    """Each feature with a row a step."""
    columns = {}
    for name, source in sources(episode.observations, batched=True).items():
        steps = source.read(episode.observations)
        numbers = steps[:, None] if steps.ndim == 1 else steps
        columns[name] = steps if source.is_image else numbers.astype(np.float32)
    return columns | {ACTION: episode.actions.astype(np.float32)}


def _feature(steps: NDArray[Any]) -> dict[str, Any]:
    if steps.dtype == np.uint8:
        return {"dtype": "image", "shape": steps.shape[1:], "names": ["height", "width", "channel"]}
    return {"dtype": "float32", "shape": steps.shape[1:], "names": None}
