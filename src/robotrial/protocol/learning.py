"""The recordings and trainings that a study needs, each once, however many conditions share it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from robotrial.protocol.conditions import Condition
from robotrial.protocol.schema import Demos, Setup

INTERFACE = "action_mode"  # The argument of an environment that chooses its action interface.

# What a recording takes from its condition. The rest says how the learned policy is run.
_INHERITED = ("env", "max_steps", "success", "success_when", "seed_hook", "noise_seed")
_CARRIED = ("start_ignores", "deterministic", "timeout_s")  # They change no recorded value.


@dataclass(frozen=True)
class Recording:
    """One folder of demonstrations."""

    demos: Demos
    setup: Setup
    """What to run: the environment with the recording's arguments, the demonstrating policy and
    its resets, with no checkpoint, scheduler or latency."""

    @property
    def folder(self) -> str:
        return self.demos.folder

    @property
    def recipe(self) -> dict[str, JsonValue]:
        """Everything that decides what is recorded."""
        keys = {*_INHERITED, "env_args", "policy", "policy_args", "resets"}
        counts = self.demos.model_dump(include={"episodes", "validation"})
        reading = {"success_when": self.setup.success_when or "any_step"}
        return self.setup.model_dump(mode="json", include=keys) | counts | reading


@dataclass(frozen=True)
class Training:
    """One checkpoint, and how it is made."""

    checkpoint: str
    demos: str
    """The folder of its recording."""
    family: str
    windows: int
    args: Mapping[str, JsonValue]
    seed: int
    interface: str | None
    """Whose commands it learns. None: those that drove the recording."""


def recordings(conditions: Sequence[Condition]) -> dict[str, Recording]:
    """The demonstrations that the conditions need, by folder, in the order written."""
    found: dict[str, Recording] = {}
    for condition in conditions:
        if recording := recording_of(condition):
            found.setdefault(recording.folder, recording)
    return found


def trainings(conditions: Sequence[Condition]) -> dict[str, Training]:
    """The trainings that the conditions need, by checkpoint path, in the order written."""
    return {made.checkpoint: made for c in conditions for made in trainings_of(c)}


def recording_of(condition: Condition) -> Recording | None:
    setup, demos = condition.setup, condition.setup.demos
    if demos is None:
        return None
    kept = setup.model_fields_set.intersection((*_INHERITED, *_CARRIED))
    values = {key: getattr(setup, key) for key in kept} | {
        "env_args": _override(setup.env_args, demos.env_args),
        "policy": demos.policy,
        "policy_args": demos.policy_args,
        "resets": demos.resets,
    }
    return Recording(demos, Setup().model_copy(update=values))


def trainings_of(condition: Condition) -> Iterator[Training]:
    """A condition's trainings: one for each run, where the condition has `train`."""
    demos, train = condition.setup.demos, condition.setup.train
    if demos is None or train is None:
        return
    mode = condition.setup.env_args.get(INTERFACE)
    interface = None if mode is None else str(mode)
    for run, path in condition.checkpoints.items():
        if run is not None and path is not None:
            recipe = demos.folder, train.family, train.windows, train.args
            yield Training(path, *recipe, int(run), interface)


def _override(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = value and isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _override(base[key], value) if both else value
    return merged
