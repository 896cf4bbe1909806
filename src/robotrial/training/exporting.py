"""`demos --format`: write a study's demonstrations for another library's trainer."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robotrial import extensions
from robotrial.errors import InputError, listing, suggest
from robotrial.evidence.access import is_absent
from robotrial.evidence.folder import Folder, unfinished
from robotrial.learn.dataset import Dataset
from robotrial.learn.observing import WHOLE, Array
from robotrial.protocol.learning import Recording
from robotrial.running.bench import Bench
from robotrial.running.environments import control_period, instruction_of
from robotrial.running.episode import begin
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.recipe import OfRecipe
from robotrial.training.jobs import recording_recipe

FORMATS = "robotrial.dataset_formats"
"""The entry points that write one. Each is called with a folder to make, the `ExportedEpisode`s,
and the control rate in Hz."""


@dataclass(frozen=True)
class ExportedEpisode:
    """A demonstration to train on, with a row for each step in every array."""

    observations: Any
    """An array or nested dicts of them, as the environment gives an observation."""
    actions: Array
    """In the interface that drove the recording."""
    instruction: str


@dataclass(frozen=True)
class Export:
    """Where and how to write the demonstrations."""

    format: str
    output: Path
    instruction: str | None = None
    """In place of the environment's own."""

    @classmethod
    def of(
        cls, format: str | None, output: str | Path | None, instruction: str | None
    ) -> "Export | None":
        """The export that these arguments ask for, if any. It is refused before any recording."""
        if (format, output, instruction) == (None, None, None):
            return None
        formats = extensions.installed(FORMATS)
        if format is None or output is None:
            raise InputError(
                f"Give both --format ({listing(formats)}) and --output, the folder to write."
            )
        if format not in formats:
            raise InputError(f'"{format}" is not a format. {suggest(format, formats)}')
        if not is_absent(Path(output)):
            raise InputError(f"{output} exists already. Name another folder, or delete it.")
        return cls(format, Path(output), instruction)

    def write(
        self,
        study: Folder,
        recorded: Mapping[str, tuple[Recording, Dataset]],
        control_hz: Mapping[str, float | None],
    ) -> dict[str, str]:
        """Write the training episodes of each recording, and give the folders by recording. Several
        recordings get a folder each, inside the output."""
        jobs = [
            (name, _Describe(recording_recipe(recording), control_hz[name], _resets(dataset)))
            for name, (recording, dataset) in recorded.items()
        ]
        with one_by_one(run_jobs(jobs, study.path, workers=1)) as finished:
            described = dict(finished)
        places = {
            name: Path("-".join(part for part in Path(name).parts if part.strip("./\\")))
            if len(recorded) > 1
            else Path()
            for name in recorded
        }
        output = self.output.resolve()
        partial = unfinished(output)
        shutil.rmtree(partial, ignore_errors=True)
        try:
            for name, found in described.items():
                if isinstance(found, Fault):
                    raise InputError(f"{name}: {found.reason}")
                episodes = self._episodes(recorded[name][1], found[1])
                extensions.load(FORMATS, self.format)(partial / places[name], episodes, found[0])
            if output.is_dir():
                output.rmdir()
            partial.rename(output)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return {name: str(self.output / place) for name, place in places.items()}

    def _episodes(
        self, dataset: Dataset, instructions: Mapping[int, str | None]
    ) -> Iterator[ExportedEpisode]:
        for recorded in dataset.episodes("training"):
            shown = dataset.read(recorded)
            yield ExportedEpisode(
                _as_observed(shown.observations),
                shown.commands[dataset.manifest.driven_by],
                self.instruction or instructions[recorded.reset] or "",
            )


@dataclass(frozen=True)
class _Describe(OfRecipe):
    """Gives what a recording does not hold: the control rate, and each reset's instruction."""

    control_hz: float | None
    resets: tuple[int, ...]

    def __call__(self, bench: Bench) -> tuple[float, dict[int, str | None]]:
        env, instructions = bench.env(self.recipe), {}
        period_s = control_period(env, self.control_hz)
        if period_s is None:
            raise InputError("the environment states no control rate. Add, say, control_hz = 20.")
        for reset in self.resets:
            bench.expect(self.recipe.setup.timeout_s)
            begin(env, self.recipe.setup, reset)
            instructions[reset] = instruction_of(env)
        return 1 / period_s, instructions


def _resets(dataset: Dataset) -> tuple[int, ...]:
    return tuple(episode.reset for episode in dataset.episodes("training"))


def _as_observed(parts: Mapping[str, Array]) -> Any:
    """Undo `observation_parts`."""
    if parts.keys() == {WHOLE}:
        return parts[WHOLE]
    nested: dict[str, Any] = {}
    for name, steps in parts.items():
        *above, key = name.split("/")
        level = nested
        for group in above:
            level = level.setdefault(group, {})
        level[key] = steps
    return nested
