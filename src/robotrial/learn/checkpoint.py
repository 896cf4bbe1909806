"""A trained baseline as one safetensors file. Reading its metadata needs no PyTorch."""

import json
from pathlib import Path

from pydantic import BaseModel, ValidationError

from robotrial.errors import InputError
from robotrial.learn.observing import ObservationPart
from robotrial.learn.settings import Settings

FORMAT = 1
METADATA_KEY = "robotrial"
LARGEST_HEADER = 10_000_000  # bytes. In another kind of file, the stated length can be anything.
INTERFACE_EVENT = "robotrial.action_interface"
"""The audit event by which a policy, when built or unpickled, names the action interface that it
was trained on. So the runner can check that against the environment, through any wrapper."""


class Metadata(BaseModel, frozen=True, extra="forbid"):
    """What a checkpoint says of itself: its data, its settings, its inputs and outputs, its losses.

    Nothing here depends on the clock or on interruptions, so neither does the file's hash.
    """

    format: int = FORMAT
    data_digest: str
    settings: Settings
    settings_digest: str
    interface: str
    parts: dict[str, ObservationPart]
    action_shape: tuple[int, ...]
    parameters: int
    training_loss: float | None
    """The family's own loss over the last tenth of the budget. None if the training diverged."""
    validation_loss: float | None
    """The mean absolute error of its chunks on the held-out episodes, in units of action."""


def read_metadata(path: str | Path) -> Metadata:
    """The metadata of a checkpoint, from its header alone."""
    try:
        text = _header(Path(path))["__metadata__"][METADATA_KEY]
        if (found := json.loads(text)["format"]) == FORMAT:
            return Metadata.model_validate_json(text)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. `robotrial train` makes a study's "
            "checkpoints."
        ) from None
    except (KeyError, RecursionError, TypeError, ValidationError, ValueError):
        raise InputError(
            f"{path} is no checkpoint of a robotrial baseline. Give a file that `robotrial train` "
            "wrote."
        ) from None
    raise InputError(
        f"{path} has format {found!r:.40}, and this version reads format {FORMAT}. Upgrade "
        "robotrial, or train it again."
    )


def _header(path: Path) -> dict[str, dict[str, str]]:
    """The JSON header of a safetensors file, which follows its length in eight bytes."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header: dict[str, dict[str, str]] = json.loads(file.read(min(length, LARGEST_HEADER)))
    return header
