"""lock.json: everything that a freeze fixes."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue, ValidationError, model_validator

from robotrial.errors import EvidenceError, InputError
from robotrial.evidence import migration
from robotrial.evidence.choices import Checkpoint, Choice, with_winners
from robotrial.evidence.hashing import digest
from robotrial.evidence.plans import Demonstrations, TrainingPlan, contradiction
from robotrial.evidence.records import Digest, Record, unreadable
from robotrial.protocol.conditions import Condition
from robotrial.protocol.defaults import differences, resolve
from robotrial.protocol.places import dotted
from robotrial.protocol.reading import parse_frozen
from robotrial.protocol.schedule import Trial, reset_order, slots
from robotrial.protocol.schema import Protocol
from robotrial.protocol.stopping import Look

LARGEST_LOCK = 200_000_000  # bytes


class FrozenEpisode(Record):
    """An episode of the tryout, which every sitting must repeat. It shows no outcome."""

    reset: int
    stop_after: int | None
    random_actions: bool
    """True where they stand in for a policy that is still to be trained."""
    states: Digest
    """Of the start, and of each action, observation and reward."""
    info_columns: tuple[str, ...]
    info: Digest
    """Of those columns: the ones that the study reads."""


class Apparatus(Record):
    """What freeze measured of one condition's environment."""

    model: Digest | None
    """Of the compiled MuJoCo model."""
    horizon: int | None
    """The time limit in steps, where a TimeLimit wrapper sets it."""
    rate_hz: float | None
    env_id: str | None
    server: str | None = None
    """A policy server's metadata, as JSON."""
    server_sees: bool | None = None
    """Whether that server's actions depend on the observation, where that was tried."""
    tryouts: dict[str, FrozenEpisode] = {}  # noqa: RUF012
    """By run, with "" for one that has no name. Empty where episodes cannot repeat."""
    replays: bool = False
    """Whether an episode was seen to repeat from its recorded actions alone."""
    pilot_scenes: tuple[str, ...] = ()
    """Those of the pilot resets that were tried."""


class Lock(Record):
    """The content of lock.json: the protocol, the schedule, and the hashes of their files."""

    format: Literal[1, 2]
    """As it was written. A lock of format 1 is migrated as it is read."""
    frozen_at: str
    protocol: str
    resolved: dict[str, JsonValue]
    """The protocol with its defaults filled in and each condition's setup merged."""
    methods: dict[str, str]
    """The default interval of each kind of design."""
    claim_methods: dict[str, str]
    apparatus: tuple[Apparatus, ...]
    parts: tuple[str, ...]
    """The ids of the bundled parts that the study uses."""
    sources: dict[str, Digest]
    policy_sources: tuple[str, ...]
    """Those that only policies use."""
    unpublished: tuple[str, ...]
    """Those that git ignores. The lock has only their hashes, and a copy may lack them."""
    source_text: dict[str, str]
    """The Python files in the study folder, so that an amendment can show their diff."""
    checkpoints: dict[str, Digest]
    """Those that existed at the freeze. Of candidates, only the winners."""
    choices: tuple[Choice, ...] = ()
    """The evidence for each checkpoint that was chosen among candidates."""
    dropped_checkpoints: tuple[Checkpoint, ...] = ()
    """Those that were played before the freeze, and are neither tested nor candidates."""
    arguments: dict[str, Digest]
    """The files and folders that arguments name."""
    demonstrations: dict[str, Demonstrations]
    trainings: dict[str, TrainingPlan]
    """By the path of the checkpoint that each will make. Its hash goes into the ledger."""
    versions: dict[str, str]
    """The packages that may not change without an amendment."""
    context: dict[str, str]
    """Recorded only: other packages, Python, the platform and the git commit."""
    looks: tuple[Look, ...] = ()
    """Those of `[stopping]`. The last one reads every reset."""
    plan: dict[str, JsonValue]
    plan_text: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    """Those that policies and environments raised in the tryout."""
    schedule: tuple[tuple[int, int, str | None, int], ...]
    """Trial number, condition, run and reset."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, written: Any) -> Any:
        is_old = isinstance(written, dict) and written.get("format") == 1
        return migration.lock_of_format_1(written) if is_old else written


def encode(lock: Lock) -> bytes:
    """Indented JSON with one trial a line. The freeze digest is the SHA-256 of these bytes."""
    head = lock.model_dump_json(indent=1, exclude={"schedule"}).removesuffix("\n}")
    rows = ",\n".join(f"  {json.dumps(row)}" for row in lock.schedule)
    return f'{head},\n "schedule": [\n{rows}\n ]\n}}\n'.encode()


def read_lock(path: Path) -> tuple[Lock, str]:
    """The lock and its digest."""
    if not path.is_file() or path.stat().st_size > LARGEST_LOCK:
        raise EvidenceError(f"{path.name} is missing or oversized. Restore it from a copy.")
    content = path.read_bytes().replace(b"\r\n", b"\n")
    try:
        return Lock.model_validate_json(content), digest(content)
    except ValidationError as error:
        raise unreadable(path.name, error) from None


@dataclass(frozen=True, eq=False)
class Frozen:
    """A lock, opened: the protocol's text, which is what people read, with the lock's values for
    all that the text leaves out."""

    lock: Lock
    protocol: Protocol
    conditions: tuple[Condition, ...]
    trials: dict[int, Trial]

    @classmethod
    def open(cls, lock: Lock, where: str) -> "Frozen":
        try:
            protocol, read = parse_frozen(lock.protocol, f"the protocol in {where}", lock.resolved)
            conditions = with_winners(read, lock.choices, where)
        except InputError as error:
            raise EvidenceError(str(error)) from None
        trials = {row[0]: Trial(*row) for row in lock.schedule}
        frozen = cls(lock, protocol, conditions, trials)
        if fault := frozen._contradiction():
            raise EvidenceError(f"{where}: {fault} does not follow from the protocol in it.")
        return frozen

    @cached_property
    def positions(self) -> dict[frozenset[tuple[str, str]], int]:
        """The position of each condition, by its key."""
        return {condition.key: position for position, condition in enumerate(self.conditions)}

    @cached_property
    def by_position(self) -> list[list[int]]:
        """The numbers of the trials on each condition's first reset, on its second, and so on."""
        orders = (reset_order(self.protocol, condition) for condition in self.conditions)
        positions = [{reset: i for i, reset in enumerate(order)} for order in orders]
        found: list[list[int]] = [[] for _ in range(max(map(len, positions)))]
        for trial in self.trials.values():
            found[positions[trial.condition][trial.reset]].append(trial.number)
        return found

    def up_to(self, resets: int) -> "Frozen":
        """The study with only the trials on each condition's first so many resets."""
        numbers = sorted(chain.from_iterable(self.by_position[:resets]))
        return replace(self, trials={number: self.trials[number] for number in numbers})

    def checkpoint(self, trial: Trial) -> str | None:
        return self.conditions[trial.condition].checkpoints[trial.run]

    def checkpoint_identity(self, trial: Trial) -> str | None:
        """Its hash or, where the study trains it, its path and all that its training takes."""
        path = self.checkpoint(trial)
        if path in self.lock.trainings:
            return f"{path} {self.lock.trainings[path].identity}"
        return None if path is None else self.lock.checkpoints[path]

    def _contradiction(self) -> str | None:
        planned = {slot for _, slot in slots(self.conditions)}
        listed = {trial[1:] for trial in self.trials.values()}
        paths = {path for c in self.conditions for path in c.checkpoints.values() if path}
        for place, _, _ in differences(self.lock.resolved, resolve(self.protocol, self.conditions)):
            return f"the resolved protocol, at {dotted(place)},"
        if listed != planned or len(self.lock.schedule) != len(planned):
            return "the schedule"
        if fault := contradiction(self.conditions, self.lock.demonstrations, self.lock.trainings):
            return fault
        if paths - set(self.lock.trainings) != set(self.lock.checkpoints):
            return "the list of checkpoints"
        if not self._looks_fit():
            return "the list of looks"
        return None if len(self.lock.apparatus) == len(self.conditions) else "the apparatus"

    def _looks_fit(self) -> bool:
        """Whether there are looks just if the protocol asks for them, up to the last reset."""
        resets = [look.resets for look in self.lock.looks]
        if not (resets and self.protocol.stopping):
            return not (resets or self.protocol.stopping)
        rises = all(before < after for before, after in pairwise([0, *resets]))
        return rises and resets[-1] == len(self.by_position)
