"""A checkpoint as a policy: an observation in, a chunk of actions out."""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from robotrial.errors import InputError, listing, require_extra
from robotrial.learn.checkpoint import INTERFACE_EVENT, read_metadata
from robotrial.learn.observing import Array, ObservationPart, part_named


class Policy:
    """A trained baseline. Called with an observation, it gives a chunk of actions.

    It acts on one CPU thread, so its chunks depend only on `reset(seed)` and the observations. With
    `blank_image`, it sees the average colour of its training images in place of each image, which
    shows how much of its success comes from looking.
    """

    def __init__(self, checkpoint: str | Path, blank_image: bool = False) -> None:
        require_extra("learn", "A learned baseline")
        self._path = Path(checkpoint)
        self.metadata = read_metadata(self._path)
        self.interface = self.metadata.interface
        parts = self.metadata.parts
        if not isinstance(blank_image, bool):
            raise InputError(f"blank_image is {blank_image!r:.40}. Give true or false.")
        if blank_image and not any(part.is_image for part in parts.values()):
            raise InputError(f"{self._path.name} was trained without images. Remove blank_image.")
        self._read = [name for name, part in parts.items() if not (blank_image and part.is_image)]

        from robotrial.learn.networks.storage import read_model

        self._model = read_model(self._path, self.metadata)
        self.reset(0)
        sys.audit(INTERFACE_EVENT, self.interface)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        sys.audit(INTERFACE_EVENT, self.interface)

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def __call__(self, observation: object) -> Array:
        """The chunk: float32, one row a step, within the range of the demonstrated actions."""
        arrays = {name: self._checked(observation, name) for name in self._read}
        return self._model.act(arrays, self._random).reshape(-1, *self.metadata.action_shape)

    def _checked(self, observation: object, name: str) -> Array:
        """The named part of the observation, if it has the shape and type that training saw."""
        array, expected = part_named(observation, name), self.metadata.parts[name]
        if array is not None and ObservationPart.of(array) == expected:
            return array
        if array is not None:
            found = f"{ObservationPart.of(array)}"
        elif isinstance(observation, Mapping):
            found = f"only {listing(observation)}"
        else:
            found = "no named parts"
        raise InputError(
            f'{self._path.name} was trained on observations whose "{name}" is {expected}, but '
            f"this one has {found}. Use the env and env_args of its demonstrations, or train on "
            "this env."
        )
