"""What worker processes do for demonstrations and trainings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from robotrial.errors import InputError
from robotrial.evidence.traces import Array
from robotrial.learn.dataset import Dataset, Demonstration, RecordedEpisode, write_episode
from robotrial.learn.observing import ObservationPart, observation_parts
from robotrial.learn.settings import Settings
from robotrial.protocol.fields import is_reference, place_named
from robotrial.protocol.learning import INTERFACE, Recording
from robotrial.running.bench import Bench
from robotrial.running.demonstrating import Demonstrator, demonstrate, succeeds_open_loop
from robotrial.running.probe import Used, env_modules, used_by
from robotrial.running.recipe import OfRecipe, Recipe, trimmed
from robotrial.running.recording import is_image
from robotrial.running.references import anchored

TOLERANCE = 1e-4  # of a command or a state, between a recording and its repeat
IMAGE_TOLERANCE = 2.0  # mean grey levels of 255, since renderers differ a little
TRAINING_PATIENCE_S = 600.0  # for the slowest single step: an import, a batch or a validation


def recording_recipe(recording: Recording, interface: str | None = None) -> Recipe:
    """The recipe that a worker records with, or replays with through another `interface`.

    The study's own seed has no part in it, so that studies can share a recording.
    """
    setup = trimmed(recording.setup, None)
    if interface is not None:
        setup = setup.model_copy(update={"env_args": {**setup.env_args, INTERFACE: interface}})
    return Recipe(setup, seed=0)


class RecordingAttempt(BaseModel):
    """What one reset of a recording gave. Both fields are None if the policy failed."""

    episode: RecordedEpisode | None = None
    driven_by: str | None = None


@dataclass(frozen=True)
class RecordJob(OfRecipe):
    """Try one reset, and write its episode if it succeeds."""

    reset: int
    folder: Path

    def __call__(self, bench: Bench) -> tuple[RecordingAttempt, Used]:
        return self._attempt(bench), _used(bench, self.recipe)

    def _attempt(self, bench: Bench) -> RecordingAttempt:
        shown = demonstrate(bench, self.recipe, self.reset)
        if shown is None:
            return RecordingAttempt()
        parts = []
        for observation in shown.observations:
            bench.expect_loading(self.recipe.setup.timeout_s)
            parts.append(observation_parts(observation))
        _require_plain_images(parts[0])
        made = Demonstration.of_steps(self.reset, parts, shown.commands)
        return RecordingAttempt(episode=write_episode(self.folder, made), driven_by=shown.interface)


@dataclass(frozen=True)
class RepeatJob(OfRecipe):
    """Record an episode again. Gives what differs from the stored one, or None."""

    dataset: Dataset
    episode: RecordedEpisode

    def __call__(self, bench: Bench) -> tuple[str | None, Used]:
        shown = demonstrate(bench, self.recipe, self.episode.reset)
        setup = self.recipe.setup
        found = _difference(self.dataset.read(self.episode), shown) if setup.deterministic else None
        return found, _used(bench, self.recipe)


def _require_plain_images(parts: Mapping[str, Array]) -> None:
    """Refuse a picture of another type, which would be trained as state and never be blanked."""
    for name, array in parts.items():
        if is_image(array) and not ObservationPart.of(array).is_image:
            raise InputError(
                f'"{name}" of the observation is {array.dtype} of shape {array.shape}. The '
                "baselines take an image as uint8, height x width x 1, 3 or 4 channels, and "
                "state as a vector. Convert it in a wrapper."
            )


def _used(bench: Bench, recipe: Recipe) -> Used:
    """The code and packages that the worker used for this recipe."""
    policy = recipe.setup.policy
    named = [place_named(policy)] if is_reference(policy) else []
    return used_by(bench, (*env_modules(bench.env(recipe)), *named))


def _difference(stored: Demonstration, shown: Demonstrator | None) -> str | None:
    """A phrase for the first way in which a repeat differs from the stored episode, or None."""
    if shown is None:
        return "it fails"
    if len(shown.commands) != stored.steps:
        return f"it takes {len(shown.commands)} steps, not {stored.steps}"
    if shown.commands[0].keys() != stored.commands.keys():
        return "it has other interfaces"
    for name, commands in stored.commands.items():
        if not _alike(commands, np.array([step[name] for step in shown.commands])):
            return f'its "{name}" commands differ'
    for step in (0, -1):
        parts = observation_parts(shown.observations[step])
        if parts.keys() != stored.observations.keys():
            return "its observations have other parts"
        for name, part in stored.parts.items():
            if not _alike(stored.observations[name][step], parts[name], pixels=part.is_image):
                return f'its "{name}" differs'
    return None


def _alike(one: Array, other: Array, *, pixels: bool = False) -> bool:
    if one.shape != other.shape:
        return False
    gaps = np.abs(one.astype(float) - other)
    return bool(gaps.mean() <= IMAGE_TOLERANCE if pixels else (gaps <= TOLERANCE).all())


@dataclass(frozen=True)
class ReplayJob(OfRecipe):
    """Whether an episode's commands in one interface succeed, open loop."""

    dataset: Dataset
    episode: RecordedEpisode
    interface: str

    def __call__(self, bench: Bench) -> bool:
        commands = self.dataset.read(self.episode).commands[self.interface]
        return succeeds_open_loop(bench, self.recipe, self.episode.reset, commands)


@dataclass(frozen=True)
class Fitted:
    """What a worker reports of a finished training."""

    cpu_seconds: float
    device: str
    used: Used


@dataclass(frozen=True)
class TrainJob:
    """Train one checkpoint, or go on with its interrupted training. Paths start at the study."""

    demonstrations: Path
    settings: Settings
    checkpoint: Path
    excerpt_of: Dataset | None = None
    """For a short trial training on an excerpt: the whole folder, which must fit in memory too."""

    @property
    def isolation(self) -> str:
        return "training"

    def __call__(self, bench: Bench) -> Fitted:
        from robotrial.learn import train

        bench.expect(TRAINING_PATIENCE_S)
        if self.excerpt_of is not None:
            _require_room(self.excerpt_of, self.settings)
        demonstrations, checkpoint = (
            anchored(str(p)) for p in (self.demonstrations, self.checkpoint)
        )
        trained = train(demonstrations, self.settings, checkpoint, progress=bench.advance)
        return Fitted(trained.cpu_seconds, trained.device, used_by(bench, ()))


def _require_room(dataset: Dataset, settings: Settings) -> None:
    """Refuse a folder that a training with these settings could not hold in memory."""
    from robotrial.learn.networks.inputs import InputLayout
    from robotrial.learn.networks.windows import require_room

    layout = InputLayout(dataset.manifest.parts, settings.args.image_size)
    require_room(dataset, layout, dataset.interface(settings.interface))
