"""Open a study's demonstrations, if they are those that its protocol describes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from robotrial.errors import InputError, listing
from robotrial.evidence.access import command, is_absent
from robotrial.evidence.folder import Folder
from robotrial.evidence.plans import Demonstrations, TrainingPlan
from robotrial.learn.dataset import MANIFEST_FILE, Dataset, open_dataset
from robotrial.learn.settings import Settings
from robotrial.protocol.conditions import Condition
from robotrial.protocol.learning import Recording, Training, recordings, trainings
from robotrial.running.messages import Fault
from robotrial.running.probe import Used
from robotrial.training.jobs import RepeatJob, recording_recipe

RECORD_AGAIN = "Name another folder, or delete this one and run `{}`."


def open_recorded(study: Folder, recording: Recording) -> Dataset:
    """Open a recording's folder, and refuse one that was recorded with another recipe."""
    name, mend = recording.folder, RECORD_AGAIN.format(command("demos", study))
    path = (study.path / name).resolve()
    if not (path / MANIFEST_FILE).is_file():
        raise InputError(f"{name} exists, and holds no demonstrations. {mend}")
    dataset = open_dataset(path)
    there, here = dataset.manifest.recording, recording.recipe
    for key in here | there:
        if there.get(key) != here.get(key):
            raise InputError(
                f"{name} was recorded another way: {key} is {there.get(key)!r:.80} there, and "
                f"{here.get(key)!r:.80} in the protocol. {mend}"
            )
    return dataset


def open_all(study: Folder, conditions: Sequence[Condition]) -> dict[str, Dataset]:
    """Open every folder of demonstrations that the conditions name, by folder."""
    wanted = recordings(conditions)
    if absent := [name for name in wanted if is_absent(study.path / name)]:
        raise InputError(
            f"No demonstrations are recorded in {listing(absent, 6)}. Run "
            f"`{command('demos', study)}` first."
        )
    return {name: open_recorded(study, recording) for name, recording in wanted.items()}


def described(recording: Recording, dataset: Dataset) -> Demonstrations:
    """What the lock records of a folder of demonstrations."""
    manifest = dataset.manifest
    return Demonstrations(
        digest=dataset.digest,
        tried=len(manifest.tried),
        episodes=len(manifest.episodes),
        validation=len(dataset.episodes("validation")),
        steps=sum(episode.steps for episode in manifest.episodes),
        interfaces=tuple(manifest.interfaces),
        gate=tuple(e.reset for e in manifest.episodes[: recording.demos.replay_gate]),
    )


def settings_of(training: Training, interface: str | None) -> Settings:
    """The settings of a protocol's training. An error names its checkpoint."""
    try:
        return Settings.of(
            training.family,
            windows=training.windows,
            seed=training.seed,
            interface=interface,
            args=training.args,
        )
    except InputError as error:
        raise InputError(f"{training.checkpoint}: {error}") from None


def plans_of(
    conditions: Sequence[Condition], datasets: Mapping[str, Dataset]
) -> dict[str, TrainingPlan]:
    """What the lock records of each training, by the path of its checkpoint."""
    digests = {name: dataset.digest for name, dataset in datasets.items()}
    plans = {}
    for path, training in trainings(conditions).items():
        interface = datasets[training.demos].interface(training.interface)
        plans[path] = TrainingPlan(
            demonstrations=training.demos,
            data=digests[training.demos],
            settings=settings_of(training, interface).model_dump(mode="json"),
        )
    return plans


def repeats(recording: Recording, dataset: Dataset) -> Iterator[RepeatJob]:
    """Jobs that record the first, middle and last episodes again.

    The protocol names the code of a recording, and cannot say whether that has changed since.
    """
    episodes = dataset.manifest.episodes
    for position in sorted({0, len(episodes) // 2, len(episodes) - 1}):
        yield RepeatJob(recording_recipe(recording), dataset, episodes[position])


def staleness(
    study: Folder, name: str, job: RepeatJob, found: tuple[str | None, Used] | Fault
) -> str:
    """A message on how a repeated episode differs from the stored one. Empty if it does not."""
    if isinstance(found, Fault):
        raise InputError(f"{name}, reset {job.episode.reset}: {found.reason}")
    if found[0] is None:
        return ""
    return (
        f"{name} is not what the code records now: on reset {job.episode.reset}, {found[0]}. The "
        "environment or the policy has changed, or does not repeat itself. "
        + RECORD_AGAIN.format(command("demos", study))
    )


def settings_in(plan: TrainingPlan) -> Settings:
    """The settings that a lock's plan of a training holds."""
    return Settings.model_validate_json(plan.settings_text)


def home_of(study: Folder, plan: TrainingPlan) -> Path:
    """The folder of the demonstrations that a plan trains on."""
    return (study.path / plan.demonstrations).resolve()
