"""A trained flow policy as one `.npz` file, without pickle."""

import io
import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from robotrial.envs.arguments import require_known
from robotrial.envs.pick_place.control import ACTION_MODES
from robotrial.errors import InputError
from robotrial.evidence.folder import write_whole
from robotrial.learn.flow.coordinates import Standardiser
from robotrial.learn.flow.network import Layer

FORMAT = 1


@dataclass(frozen=True)
class FlowSettings:
    """All that a training of the flow policy depends on. The defaults give the bundled weights."""

    action_mode: str = "ee_target"
    seed: int = 0
    first_reset: int = 40000
    episodes: int = 3000
    updates: int = 30000
    batch: int = 256
    width: int = 256
    depth: int = 3
    learning_rate: float = 0.002
    magnification: float = 1.0
    """The standard deviation that the arm's actions are scaled to."""

    def __post_init__(self) -> None:
        require_known("action_mode", self.action_mode, ACTION_MODES)
        for name in ("seed", "first_reset"):
            if (value := getattr(self, name)) < 0:
                raise InputError(f"{name} is {value}. Give a whole number from 0.")
        sizes = "episodes", "updates", "batch", "width", "depth"
        for name in (*sizes, "learning_rate", "magnification"):
            if not 0 < (value := getattr(self, name)) < math.inf:
                raise InputError(f"{name} is {value}. Give a number above 0.")


@dataclass(frozen=True, eq=False)
class FlowCheckpoint:
    """A flow policy's weights, the scales of its inputs and outputs, and its settings."""

    layers: list[Layer]
    feature_scale: Standardiser
    chunk_scale: Standardiser
    settings: FlowSettings


def write_checkpoint(checkpoint: FlowCheckpoint, path: Path) -> None:
    arrays = {
        "format": np.array(FORMAT),
        "settings": np.array(json.dumps(asdict(checkpoint.settings))),
        "feature_mean": checkpoint.feature_scale.mean,
        "feature_spread": checkpoint.feature_scale.spread,
        "chunk_mean": checkpoint.chunk_scale.mean,
        "chunk_spread": checkpoint.chunk_scale.spread,
    }
    for index, (weight, bias) in enumerate(checkpoint.layers):
        arrays |= {f"weight_{index}": weight, f"bias_{index}": bias}
    content = io.BytesIO()
    np.savez(content, **arrays)  # type: ignore[arg-type]
    write_whole(path, content.getvalue())


def read_checkpoint(path: str | Path) -> FlowCheckpoint:
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return _parse(dict(arrays))
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is no checkpoint of the flow policy ({type(error).__name__}: {error}). "
            "Give the latency template's flow.npz, or one from `python -m robotrial.learn.flow`."
        ) from error


def _parse(arrays: dict[str, np.ndarray]) -> FlowCheckpoint:
    if arrays["format"] != FORMAT:
        raise ValueError(f"its format is {arrays['format']}, and this version reads {FORMAT}")
    settings = FlowSettings(**json.loads(arrays["settings"].item()))
    return FlowCheckpoint(
        [Layer(arrays[f"weight_{i}"], arrays[f"bias_{i}"]) for i in range(settings.depth + 1)],
        Standardiser(arrays["feature_mean"], arrays["feature_spread"]),
        Standardiser(arrays["chunk_mean"], arrays["chunk_spread"]),
        settings,
    )
