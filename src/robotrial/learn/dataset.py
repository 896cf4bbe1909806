"""Demonstrations in memory and on disk: one .npz file an episode, and a manifest of hashes."""

import hashlib
import io
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, JsonValue, NonNegativeInt, PositiveInt, ValidationError

from robotrial.errors import InputError, listing, suggest
from robotrial.evidence.folder import write_whole
from robotrial.evidence.hashing import digest, path_digest, value_digest
from robotrial.learn.observing import Array, ObservationPart

_OBSERVATIONS = "observations/"
_COMMANDS = "commands/"

FORMAT = 1
MANIFEST_FILE = "manifest.json"
LARGEST_MANIFEST = 50_000_000  # bytes

Split = Literal["training", "validation"]

_MEND = "Restore the folder from a copy, or delete it and record it again with `robotrial demos`."


@dataclass(frozen=True, eq=False)
class Demonstration:
    """One recorded episode in memory.

    Row t of `observations` is what the expert saw before it gave row t of `commands`.
    """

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
        """Stack each step's `observation_parts`, and each step's command by interface."""
        return cls(reset, _stacked(observations, reset), _stacked(commands, reset))

    @classmethod
    def unpacked(cls, reset: int, content: bytes) -> "Demonstration":
        """Read the bytes of an .npz file that `packed` gave."""
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            return cls(reset, _group(file, _OBSERVATIONS), _group(file, _COMMANDS))

    def packed(self) -> bytes:
        """The bytes of its .npz file."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **self._arrays())  # type: ignore[arg-type]
        return buffer.getvalue()

    @property
    def steps(self) -> int:
        return len(next(iter(self.commands.values())))

    @property
    def parts(self) -> dict[str, ObservationPart]:
        return {
            name: ObservationPart.of(array[0]) for name, array in sorted(self.observations.items())
        }

    @property
    def interfaces(self) -> dict[str, tuple[int, ...]]:
        """The shape of one action, by interface."""
        return {name: array.shape[1:] for name, array in sorted(self.commands.items())}

    @property
    def image_digest(self) -> str | None:
        """The SHA-256 of the raw bytes of all its images. None if it has none."""
        images = [self.observations[name] for name, part in self.parts.items() if part.is_image]
        hasher = hashlib.sha256()
        for frames in images:
            hasher.update(np.ascontiguousarray(frames).data)
        return hasher.hexdigest() if images else None

    def _arrays(self) -> dict[str, Array]:
        groups = ((_OBSERVATIONS, self.observations), (_COMMANDS, self.commands))
        return {kind + name: group[name] for kind, group in groups for name in sorted(group)}


def _group(file: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): file[name] for name in file if name.startswith(prefix)}


def _stacked(steps: Sequence[Mapping[str, Any]], reset: int) -> dict[str, Array]:
    """For each name, the values of all steps as one array with a row a step."""
    shapes = [{name: np.shape(value) for name, value in step.items()} for step in steps]
    for step, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise InputError(
                f"the demonstration of reset {reset} has {shape} at step {step}, after "
                f"{shapes[0]} at step 0. Learned policies need the same arrays at every step."
            )
    names = steps[0].keys() if steps else ()
    return {name: np.stack([step[name] for step in steps]) for name in names}


class RecordedEpisode(BaseModel, frozen=True, extra="forbid"):
    """What the manifest says of one episode's file."""

    reset: NonNegativeInt
    steps: PositiveInt
    split: Split = "training"
    file_digest: str
    image_digest: str | None

    @property
    def file(self) -> str:
        return f"episode-{self.reset}.npz"


class Manifest(BaseModel, frozen=True, extra="forbid"):
    """What a folder of demonstrations holds, as its manifest.json gives it."""

    format: int = FORMAT
    recording: dict[str, JsonValue]
    """How the episodes were made: environment, policy, arguments."""
    driven_by: str
    """The interface whose commands moved the robot."""
    parts: dict[str, ObservationPart]
    interfaces: dict[str, tuple[NonNegativeInt, ...]]
    """The shape of one action, by interface."""
    tried: tuple[int, ...]
    """Every reset that was tried, failures included."""
    episodes: tuple[RecordedEpisode, ...]

    @property
    def digest(self) -> str:
        """A digest of the whole folder, since the manifest holds the hash of every file."""
        return value_digest(self.model_dump(mode="json"))


@dataclass(frozen=True)
class Dataset:
    """A folder of demonstrations with its manifest. Episodes are read one at a time."""

    folder: Path
    manifest: Manifest

    @property
    def digest(self) -> str:
        return self.manifest.digest

    def episodes(self, split: Split) -> list[RecordedEpisode]:
        return [episode for episode in self.manifest.episodes if episode.split == split]

    def interface(self, name: str | None) -> str:
        """The recorded interface of that name. None is the one that drove the recording."""
        if name is None:
            return self.manifest.driven_by
        if name not in self.manifest.interfaces:
            raise InputError(
                f'{self.folder} has no commands for the interface "{name}". '
                f"{suggest(name, self.manifest.interfaces)}"
            )
        return name

    def read(self, episode: RecordedEpisode) -> Demonstration:
        """Load an episode, and refuse one that is not as the manifest describes it."""
        demonstration = _read(self.folder, episode)
        found = (demonstration.steps, demonstration.parts, demonstration.interfaces)
        if found != (episode.steps, self.manifest.parts, self.manifest.interfaces):
            raise InputError(
                f"{self.folder / episode.file} does not have the steps, observations and commands "
                f"that {MANIFEST_FILE} lists. {_MEND}"
            )
        return demonstration


def write_episode(folder: Path, demonstration: Demonstration) -> RecordedEpisode:
    """Write the episode's file into the folder, and give its entry for the manifest."""
    content = demonstration.packed()
    episode = RecordedEpisode(
        reset=demonstration.reset,
        steps=demonstration.steps,
        file_digest=digest(content),
        image_digest=demonstration.image_digest,
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / episode.file, content)
    return episode


def write_manifest(
    folder: Path,
    episodes: Sequence[RecordedEpisode],
    *,
    validation: int,
    tried: Sequence[int],
    driven_by: str,
    recording: Mapping[str, JsonValue],
) -> Dataset:
    """Complete the folder. The last `validation` episodes are held out of training."""
    first, kept = _read(folder, episodes[0]), len(episodes) - validation
    manifest = Manifest(
        recording=dict(recording),
        driven_by=driven_by,
        parts=first.parts,
        interfaces=first.interfaces,
        tried=tuple(tried),
        episodes=tuple(
            episode.model_copy(update={"split": "training" if index < kept else "validation"})
            for index, episode in enumerate(episodes)
        ),
    )
    dataset = Dataset(folder, manifest)
    dataset.interface(driven_by)
    document = {**manifest.model_dump(mode="json"), "digest": manifest.digest}
    write_whole(folder / MANIFEST_FILE, f"{json.dumps(document, indent=1)}\n".encode())
    return dataset


def open_dataset(folder: str | Path) -> Dataset:
    """Open a complete folder of demonstrations, and check every file against its hash."""
    dataset = Dataset(Path(folder), _read_manifest(Path(folder) / MANIFEST_FILE))
    for episode in dataset.manifest.episodes:
        path = dataset.folder / episode.file
        _check_file(path, episode, path_digest(path))
    return dataset


def _read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise InputError(
            f"{path.parent} has no {MANIFEST_FILE}, so it is not a complete folder of "
            "demonstrations. Record it with `robotrial demos`."
        )
    if path.stat().st_size > LARGEST_MANIFEST:
        raise InputError(f"{path} is larger than the limit of {LARGEST_MANIFEST:,} bytes.")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. {_MEND}") from None
    found = document.get("format") if isinstance(document, dict) else None
    if found != FORMAT:
        raise InputError(
            f"{path} has format {found!r:.40}, and this version reads format {FORMAT}. Upgrade "
            "robotrial, or record the demonstrations again."
        )
    stated = document.pop("digest", None)
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path}, {place}: {fault['msg'].lower()}. {_MEND}") from None
    if stated != manifest.digest:
        raise InputError(f"{path} was changed after the recording: its digest differs. {_MEND}")
    return manifest


def _read(folder: Path, episode: RecordedEpisode) -> Demonstration:
    path = folder / episode.file
    if not path.is_file():
        raise InputError(f"{path} is missing. {_MEND}")
    content = path.read_bytes()
    _check_file(path, episode, digest(content))
    try:
        return Demonstration.unpacked(episode.reset, content)
    except (BadZipFile, EOFError, OSError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not an episode ({error}). {_MEND}") from None


def _check_file(path: Path, episode: RecordedEpisode, found: str | None) -> None:
    if found != episode.file_digest:
        fault = "is missing" if found is None else "was changed after the recording"
        raise InputError(f"{path} {fault}. {_MEND}")
