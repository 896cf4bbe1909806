"""One recorded episode, in memory and as the bytes of an .npz file."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.errors import InputError, listing
from robotrial.learn.observing import Array, Part

_OBSERVATIONS = "observations/"
_COMMANDS = "commands/"


@dataclass(frozen=True, eq=False)
class Demonstration:
    """Row t of `observations` is what the expert saw before it gave row t of `commands`."""

    reset: int
    observations: Mapping[str, Array]
    """By the names of `observation_parts`."""
    commands: Mapping[str, Array]
    """By interface: the same steps, as each one would take them."""

    def __post_init__(self) -> None:
        where = f"the demonstration of reset {self.reset}"
        arrays = self._arrays()
        lengths = {len(array) if array.ndim else 0 for array in arrays.values()}
        if not self.observations or not self.commands or len(lengths) > 1 or 0 in lengths:
            shapes = listing(f"{name} {array.shape}" for name, array in arrays.items())
            raise InputError(
                f"{where} has {shapes}. It needs an observation and a command for every step."
            )
        for name, array in self.commands.items():
            if array.dtype.kind != "f":
                raise InputError(
                    f'{where} has "{name}" commands of type {array.dtype}. Learned policies give '
                    "continuous actions: use a Box action space of floats."
                )
        for name, array in arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                step = np.argwhere(~np.isfinite(array))[0][0]
                raise InputError(
                    f"{where} has a value that is not finite in {name}, at step {step}. Mend the "
                    "environment or the policy that gave it."
                )

    @classmethod
    def of_steps(
        cls,
        reset: int,
        observations: Sequence[Mapping[str, Array]],
        commands: Sequence[Mapping[str, Any]],
    ) -> "Demonstration":
        """From each step's `observation_parts`, and each step's command by interface."""
        return cls(reset, _stacked(observations, reset), _stacked(commands, reset))

    @classmethod
    def unpacked(cls, reset: int, content: bytes) -> "Demonstration":
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            observations, commands = (
                {name.removeprefix(kind): file[name] for name in file if name.startswith(kind)}
                for kind in (_OBSERVATIONS, _COMMANDS)
            )
        return cls(reset, observations, commands)

    def packed(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **self._arrays())  # type: ignore[arg-type]
        return buffer.getvalue()

    @property
    def steps(self) -> int:
        return len(next(iter(self.commands.values())))

    @property
    def parts(self) -> dict[str, Part]:
        return {name: Part.of(array[0]) for name, array in sorted(self.observations.items())}

    @property
    def interfaces(self) -> dict[str, tuple[int, ...]]:
        """The shape of one action in each."""
        return {name: array.shape[1:] for name, array in sorted(self.commands.items())}

    @property
    def image_digest(self) -> str | None:
        """Of the raw bytes of all its images, which every interface shares."""
        images = [self.observations[name] for name, part in self.parts.items() if part.is_image]
        hasher = hashlib.sha256()
        for frames in images:
            hasher.update(np.ascontiguousarray(frames).data)
        return hasher.hexdigest() if images else None

    def _arrays(self) -> dict[str, Array]:
        groups = ((_OBSERVATIONS, self.observations), (_COMMANDS, self.commands))
        return {kind + name: group[name] for kind, group in groups for name in sorted(group)}


def _stacked(steps: Sequence[Mapping[str, Any]], reset: int) -> dict[str, Array]:
    shapes = [{name: np.shape(value) for name, value in step.items()} for step in steps]
    for step, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise InputError(
                f"the demonstration of reset {reset} has {shape} at step {step}, after "
                f"{shapes[0]} at step 0. Learned policies need the same arrays at every step."
            )
    return {name: np.stack([step[name] for step in steps]) for name in (steps[0] if steps else ())}
