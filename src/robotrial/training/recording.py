"""Record folders of demonstrations: in parallel, resumably, and the same for any worker count."""

import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from robotrial.errors import EvidenceError, InputError, printable
from robotrial.evidence.folder import Folder, unfinished, write_whole
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.sources import mismatches
from robotrial.learn.dataset import MANIFEST_FILE, RecordedEpisode, write_manifest
from robotrial.protocol.learning import Recording
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.probe import Used
from robotrial.running.progress import progress
from robotrial.running.versions import changed_versions
from robotrial.training.jobs import RecordingAttempt, RecordJob, recording_recipe
from robotrial.trials.inventory import file_digest, package_versions, used_files

RECIPE_FILE = "recipe.json"


class _Origin(BaseModel):
    """What made the episodes so far. A recording resumes only while all of it is the same."""

    recipe: dict[str, JsonValue]
    sources: dict[str, str] = {}
    versions: dict[str, str] = {}

    def holds(self, study: Folder, recording: Recording) -> bool:
        changes = [*mismatches(study.path, self.sources), *changed_versions(self.versions)]
        return self.recipe == recording.recipe and not changes


class _UnfinishedRecording:
    """A recording under way. It lies beside its folder, and gets that name when it is whole."""

    def __init__(self, study: Folder, recording: Recording) -> None:
        self.recording = recording
        self.home = (study.path / recording.folder).resolve()
        self.path = unfinished(self.home)
        self.attempts: dict[int, RecordingAttempt | Fault] = {}
        self.successes = self.failures = self.faults = 0
        self._study, self._used = study, Used()
        self._origin = self._resumed() or _Origin(recipe=recording.recipe)
        self.path.mkdir(parents=True, exist_ok=True)
        self._save_origin()
        for reset in recording.demos.resets:
            with suppress(FileNotFoundError, ValidationError):
                attempt = RecordingAttempt.model_validate_json(self._note(reset).read_bytes())
                made = attempt.episode
                if made is None or path_digest(self.path / made.file) == made.file_digest:
                    self._count(reset, attempt)

    @property
    def lacking(self) -> int:
        """The number of successful episodes that are still needed."""
        return max(0, self.recording.demos.episodes - self.successes)

    def jobs(self) -> Iterator[tuple[tuple["_UnfinishedRecording", int], RecordJob]]:
        """A job for each reset that is still to be tried, until there are enough successes.

        Workers run a little ahead, so a few resets too many may be tried. None is skipped.
        """
        recipe, last = recording_recipe(self.recording), self._last_known()
        for position, reset in enumerate(self.recording.demos.resets):
            if position > last and (not self.lacking or self.faults or self._is_hopeless):
                return
            if reset not in self.attempts:
                yield (self, reset), RecordJob(recipe, reset, self.path)

    def add(self, reset: int, result: tuple[RecordingAttempt, Used] | Fault) -> None:
        """Count one reset's result, and save it for a resume unless it is a fault."""
        if isinstance(result, Fault):
            self._count(reset, result)
            return
        attempt, used = result
        grown = self._used | used
        if grown != self._used:
            self._used = grown
            self._add_to_origin(grown)
        write_whole(self._note(reset), attempt.model_dump_json().encode())
        self._count(reset, attempt)

    def finish(self, frozen_digest: str | None) -> None:
        """Write the manifest and move the folder into place, unless a frozen digest differs."""
        name = self.recording.folder
        tried, episodes, driven_by = self._first_successes()
        dataset = write_manifest(
            self.path,
            episodes,
            validation=self.recording.demos.validation,
            tried=tried,
            driven_by=driven_by,
            recording=self.recording.recipe,
        )
        if frozen_digest not in (None, dataset.digest):
            shutil.rmtree(self.path)
            raise EvidenceError(
                f"Recorded again, {name} does not have its frozen digest, so it was discarded. "
                "Another processor, renderer or version of a package gives other bytes. Restore "
                "the folder from a copy, or copy the protocol into a new study."
            )
        kept = {MANIFEST_FILE, *(episode.file for episode in episodes)}
        for path in [path for path in self.path.iterdir() if path.name not in kept]:
            path.unlink()
        if self.home.is_dir():
            self.home.rmdir()
        self.path.rename(self.home)

    def _resumed(self) -> _Origin | None:
        """The origin of an interrupted recording that can go on. Any other is deleted."""
        note = self.path / RECIPE_FILE
        if not note.is_file():
            return None
        with suppress(ValidationError):
            origin = _Origin.model_validate_json(note.read_bytes())
            if origin.holds(self._study, self.recording):
                return origin
        shutil.rmtree(self.path)
        name = printable(self.recording.folder)
        print(f"{name} is recorded anew, as its recipe or code has changed.", file=sys.stderr)
        return None

    def _add_to_origin(self, used: Used) -> None:
        """Note newly used files and packages. A file keeps its first hash, so an edit shows."""
        origin, names = self._origin, used_files(self._study, self.recording.setup.code, used)
        for name in names - origin.sources.keys():
            origin.sources[name] = file_digest(self._study, name, "file")
        origin.versions = package_versions(used)[0] | origin.versions
        self._save_origin()

    def _save_origin(self) -> None:
        write_whole(self.path / RECIPE_FILE, self._origin.model_dump_json().encode())

    def _first_successes(self) -> tuple[list[int], list[RecordedEpisode], str]:
        """The resets up to the last needed success, their episodes, and the driving interface."""
        demos = self.recording.demos
        tried: list[int] = []
        episodes: list[RecordedEpisode] = []
        for reset in demos.resets:
            attempt = self.attempts[reset]
            if isinstance(attempt, Fault):
                raise InputError(f"{demos.folder}, reset {reset}: {attempt.reason}")
            tried.append(reset)
            if attempt.episode is not None:
                episodes.append(attempt.episode)
            if len(episodes) == demos.episodes:
                return tried, episodes, str(attempt.driven_by)
            if len(tried) - len(episodes) > len(demos.resets) - demos.episodes:
                break
        shutil.rmtree(self.path)  # Or a mended policy would inherit these failures.
        raise InputError(
            f'{demos.folder}: "{demos.policy}" succeeded on {len(episodes):,} of the first '
            f"{len(tried):,} resets, so the {len(demos.resets):,} listed cannot give "
            f"{demos.episodes:,} episodes. List more in demos.resets, or lower demos.episodes."
        )

    @property
    def _is_hopeless(self) -> bool:
        """Whether so many resets have failed that the rest cannot give enough episodes."""
        demos = self.recording.demos
        return self.failures > len(demos.resets) - demos.episodes

    def _last_known(self) -> int:
        """The position of the last reset with a result. There may be gaps before it."""
        resets = enumerate(self.recording.demos.resets)
        return max((position for position, reset in resets if reset in self.attempts), default=-1)

    def _count(self, reset: int, attempt: RecordingAttempt | Fault) -> None:
        self.attempts[reset] = attempt
        if isinstance(attempt, Fault):
            self.faults += 1
        elif attempt.episode is None:
            self.failures += 1
        else:
            self.successes += 1

    def _note(self, reset: int) -> Path:
        return self.path / f"attempt-{reset}.json"


def record(
    study: Folder,
    recordings: Sequence[Recording],
    frozen_digests: Mapping[str, str],
    workers: int | None,
    show_progress: bool,
) -> None:
    """Record these folders. One that has a digest in `frozen_digests` must come out with it."""
    under_way = [_UnfinishedRecording(study, recording) for recording in recordings]
    jobs = (job for one in under_way for job in one.jobs())
    with (
        one_by_one(run_jobs(jobs, study.path, workers=workers)) as finished,
        progress(
            "Demonstrations", sum(one.lacking for one in under_way), shown=show_progress
        ) as advance,
    ):
        for (one, reset), attempt in finished:
            before = one.lacking
            one.add(reset, attempt)
            advance(before - one.lacking, 0)
    faults = []
    for one in under_way:
        try:
            one.finish(frozen_digests.get(one.recording.folder))
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
