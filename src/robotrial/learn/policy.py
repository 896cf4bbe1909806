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

    def reset(self, seed: int | list[int]) -> None:
        """With a list of seeds, it takes as many stacked observations and stacks its chunks."""
        self._is_batched = isinstance(seed, list)
        seeds = seed if isinstance(seed, list) else [seed]
        self._generators = [np.random.default_rng(own) for own in seeds]

    def __call__(self, observation: object) -> Array:
        """The chunk: float32, one row a step, within the range of the demonstrated actions."""
        rows = {name: self._rows(observation, name) for name in self._read}
        chunks = self._model.act(rows, self._generators)
        chunks = chunks.reshape(len(chunks), -1, *self.metadata.action_shape)
        return chunks if self._is_batched else chunks[0]

    def _rows(self, observation: object, name: str) -> Array:
        """The named part with a row for each episode, if it has the shape and type that training
        saw."""
        array, expected = part_named(observation, name), self.metadata.parts[name]
        if array is not None:
            rows = array if self._is_batched else array[None]
            if rows.shape[:1] != (len(self._generators),):
                raise InputError(
                    f'"{name}" has the shape {array.shape}, and reset was given '
                    f"{len(self._generators)} seeds. Stack one observation for each."
                )
            if ObservationPart.of(rows[0]) == expected:
                return rows
            found = f"{ObservationPart.of(rows[0])}"
        elif isinstance(observation, Mapping):
            found = f"only {listing(observation)}"
        else:
            found = "no named parts"
        raise InputError(
            f'{self._path.name} was trained on observations whose "{name}" is {expected}, but '
            f"this one has {found}. Use the env and env_args of its demonstrations, or train on "
            "this env."
        )
