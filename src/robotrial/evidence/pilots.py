"""pilot.json: what has been played outside the ledger, and what the last pilot gave."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from robotrial.errors import InputError
from robotrial.evidence.choices import Checkpoint
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.hashing import text_digest
from robotrial.evidence.records import Record
from robotrial.protocol.choosing import ChoiceRule
from robotrial.protocol.conditions import Condition
from robotrial.protocol.metrics import PROGRESS, Progress
from robotrial.protocol.resets import LARGEST_RESET, format_resets
from robotrial.protocol.schema import BUILT_IN_METRICS, Protocol, Setup

LARGEST_PILOTS = 100_000_000  # bytes

Reset = Annotated[int, Field(ge=0, le=LARGEST_RESET)]
Played = tuple[tuple[str | None, Reset, bool], ...]  # run, reset and success
_SCORED = set(Setup.model_fields) - {
    "resets",
    "pilot_resets",
    "timeout_s",
    "reference",
    "blank_frames",
    "acts_alike",
    "batch",
    "choose",
}
# Other keys of a latency count only where they are set, so that older pilots keep their keys.
_LATENCY = {"mean_ms", "jitter_ms", "file", "column"}


class Validation(Record):
    """A choice of a checkpoint, as it was laid down before its episodes were played."""

    rule: ChoiceRule
    resets: tuple[Reset, ...]
    candidates: tuple[Checkpoint, ...]


class Pilots(Record):
    """The content of pilot.json."""

    format: Literal[1] = 1
    resets: tuple[int, ...] = ()
    """Of every pilot so far."""
    outcomes: dict[str, Played] = {}  # noqa: RUF012
    """By `setup_key`."""
    metrics: dict[str, dict[str, tuple[float | None, ...]]] = {}  # noqa: RUF012
    """By `setup_key` and then by `metric_keys`: a value for each of the outcomes."""
    checkpoints: tuple[Checkpoint, ...] = ()
    """Of every pilot so far."""
    validations: tuple[Validation, ...] = ()
    """Every one that a freeze or an amendment has begun."""

    @property
    def shown_resets(self) -> set[int]:
        """Those of the pilots and the validations, none of which can be tested."""
        return set(self.resets).union(*(validation.resets for validation in self.validations))


def setup_key(condition: Condition) -> str:
    """A key that changes with whatever in the protocol would make a pilot's rate stale."""
    setup = condition.setup
    unused = {key for key in ("demos", "train") if getattr(setup, key) is None}
    unused |= set() if setup.out_of_range == "clip" else {"out_of_range"}
    as_scored = setup.model_copy(update={"success_when": setup.success_when or "any_step"})
    stated = setup.latency.model_dump(exclude_defaults=True).keys()
    unstated = {"latency": set(type(setup.latency).model_fields) - _LATENCY - stated}
    values = as_scored.model_dump_json(include=_SCORED - unused, exclude=unstated)
    return text_digest(f"{sorted(condition.levels.items())} {values}")


def metric_keys(protocol: Protocol) -> dict[str, str]:
    """For each metric, a key that changes with its definition."""
    defined = {
        name: metric.model_dump_json()
        for name, metric in protocol.all_metrics.items()
        if not isinstance(metric, Progress)
    } | ({PROGRESS: str(protocol.stages)} if protocol.stages else {})
    names = (*BUILT_IN_METRICS, *protocol.all_metrics, *protocol.noted_metrics)
    return {name: text_digest(f"{name} {defined.get(name)}") for name in names}


def read_pilots(folder: Folder) -> Pilots:
    """The study's pilots so far, which are none if it has no pilot.json."""
    if not folder.pilot.is_file():
        return Pilots()
    if folder.pilot.stat().st_size > LARGEST_PILOTS:
        raise _damaged(folder)
    try:
        return Pilots.model_validate_json(folder.pilot.read_bytes())
    except ValidationError:
        raise _damaged(folder) from None


def write_pilots(folder: Folder, pilots: Pilots) -> None:
    write_whole(folder.pilot, pilots.model_dump_json().encode() + b"\n")


def last_pilot(folder: Folder, resolved: Sequence[Condition]) -> list[Played] | None:
    """The last pilot's outcomes by condition. None if a condition was added or changed since."""
    outcomes, keys = read_pilots(folder).outcomes, list(map(setup_key, resolved))
    if not set(keys) <= set(outcomes):
        return None
    for condition, key in zip(resolved, keys, strict=True):
        if not {run for run, _, _ in outcomes[key]} <= condition.checkpoints.keys():
            raise _damaged(folder)
    return [outcomes[key] for key in keys]


def last_metrics(
    folder: Folder, protocol: Protocol, resolved: Sequence[Condition]
) -> list[list[dict[str, float]]]:
    """The metrics of each outcome that `last_pilot` gives, without those redefined since."""
    pilots, keys, found = read_pilots(folder), metric_keys(protocol), []
    for setup in map(setup_key, resolved):
        trials: list[dict[str, float]] = [{} for _ in pilots.outcomes[setup]]
        for name, key in keys.items():
            values = pilots.metrics.get(setup, {}).get(key, (None,) * len(trials))
            if len(values) != len(trials):
                raise _damaged(folder)
            for trial, value in zip(trials, values, strict=True):
                trial.update({} if value is None else {name: value})
        found.append(trials)
    return found


def _damaged(folder: Folder) -> InputError:
    return InputError(f"{folder.pilot} is damaged. Restore it, or delete it.")


def require_apart(tested: Sequence[Condition], piloted: Iterable[int], why: str) -> None:
    """Refuse test resets that were piloted. `why` ends the sentence "These test resets ..."."""
    used = set(piloted)
    if shared := sorted({reset for c in tested for reset in c.setup.resets if reset in used}):
        raise InputError(
            f"Test resets {format_resets(shared)} {why}. Pilot and test resets may not overlap: "
            "choose other ids."
        )
