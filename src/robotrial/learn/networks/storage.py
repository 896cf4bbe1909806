"""Checkpoints and resume states, as safetensors files."""

import math
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors import torch as safetensors
from torch import Tensor

from robotrial.errors import InputError
from robotrial.evidence.folder import write_whole
from robotrial.learn.checkpoint import METADATA_KEY, Metadata
from robotrial.learn.networks.model import Model


def write_checkpoint(path: Path, model: Model, metadata: Metadata) -> None:
    # Under one key, since safetensors writes several in an order that varies.
    header = {METADATA_KEY: metadata.model_dump_json()}
    write_whole(path, safetensors.save(_on_cpu(model.state_dict()), header))


def read_model(path: Path, metadata: Metadata) -> Model:
    model = Model(metadata.settings.args, metadata.parts, math.prod(metadata.action_shape), 0)
    try:
        model.load_state_dict(safetensors.load(path.read_bytes()))
    except (RuntimeError, SafetensorError):
        raise InputError(
            f"{path} is damaged: it does not hold the weights that its settings describe. Restore "
            "it from a copy."
        ) from None
    return model


def save_state(path: Path, identity: str, state: Mapping[str, Tensor], cpu_seconds: float) -> None:
    """Save a training under way, with the `identity` of its data and settings, to resume from."""
    notes = {"cpu_seconds": torch.tensor(cpu_seconds), "identity": _as_tensor(identity)}
    write_whole(path, safetensors.save(_on_cpu({**state, **notes})))


def restore_state(path: Path, identity: str, state: Mapping[str, Tensor]) -> float:
    """Fill `state` from a file saved under the same identity, and give the CPU seconds it took.

    Any other file is passed over: starting again gives the same checkpoint, only later.
    """
    try:
        saved = safetensors.load(path.read_bytes())
        cpu_seconds, found = float(saved.pop("cpu_seconds")), saved.pop("identity")
    except (FileNotFoundError, KeyError, SafetensorError):
        return 0.0
    if not found.equal(_as_tensor(identity)) or _shapes(saved) != _shapes(state):
        return 0.0
    for name, tensor in state.items():
        tensor.copy_(saved[name])
    return cpu_seconds


def _as_tensor(text: str) -> Tensor:
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _on_cpu(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
