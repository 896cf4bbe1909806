"""`freeze`: check the study, try it out, and write the lock."""

from dataclasses import asdict, dataclass
from typing import Any, cast

from robotrial.errors import InputError
from robotrial.evidence.access import command, draft, exclusively, is_frozen
from robotrial.evidence.entries import FreezeEntry
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.hashing import digest
from robotrial.evidence.ledger import seal
from robotrial.evidence.lock import encode
from robotrial.freezing.lock import make_lock
from robotrial.freezing.workers import Workers
from robotrial.protocol.conditions import conditions
from robotrial.protocol.schedule import draw_schedule
from robotrial.report.choices import chosen_sentences, selection_warnings
from robotrial.trials.choices import selection


@dataclass(frozen=True)
class Freeze:
    """What `freeze` fixed."""

    digest: str
    """The SHA-256 of lock.json. Publish it before running, where others can see its date."""
    conditions: int
    trials: int
    files: tuple[str, ...]
    parts: tuple[str, ...]
    """The ids of the bundled environments, schedulers and baselines that it uses."""
    versions: dict[str, str]
    models: int
    """Compiled MuJoCo models."""
    episodes: int
    """Those of the tryout that every sitting must repeat."""
    unpublished: tuple[str, ...]
    """The files that git ignores, of which only the hash is kept."""
    warnings: tuple[str, ...]
    """Those that the policies and environments raised."""
    plan: tuple[str, ...]
    power_warnings: tuple[str, ...]
    """A sentence for each claim that has little power, or that a ceiling puts out of reach."""
    choices: tuple[str, ...]
    """A sentence for each checkpoint that was chosen among candidates."""
    notes: tuple[str, ...]
    operated: bool
    """Whether a person runs the trials, through `console` or on paper."""
    trainings: int
    """Checkpoints that `train` is to make."""
    rehearsal: bool

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def freeze(folder: Folder, workers: int | None = None, show_progress: bool = False) -> Freeze:
    """Freeze a draft. A study is frozen only once."""
    with exclusively(folder):
        if is_frozen(folder):
            raise InputError(
                f"{folder.path} is already frozen, and a study is frozen once. To change it in "
                f"the open, edit it and run `{command('amend', folder)} --reason TEXT`."
            )
        if any(folder.traces.glob("*.npy*")):
            raise InputError(
                f"{folder.traces} holds traces, so this study was frozen and run before. Restore "
                f"its {folder.lock.name} and {folder.ledger.name}, or freeze it in a new folder."
            )
        protocol, text = draft(folder)
        trials, working = draw_schedule(protocol), Workers(workers, show_progress)
        lock = make_lock(folder, protocol, conditions(protocol), text, trials, working)
        content = encode(lock)
        first = FreezeEntry(time=lock.frozen_at, format=lock.format, lock=digest(content))
        write_whole(folder.ledger, seal(first, "")[0])
        write_whole(folder.lock, content)
    plans = cast(list[dict[str, str]], lock.plan["claims"])
    return Freeze(
        digest=first.lock,
        conditions=len(lock.apparatus),
        trials=len(lock.schedule),
        files=(*lock.sources, *lock.checkpoints, *lock.arguments, *lock.demonstrations),
        parts=lock.parts,
        versions=lock.versions,
        models=len({a.model for a in lock.apparatus if a.model}),
        episodes=len({e for a in lock.apparatus for e in a.tryouts.values()}),
        unpublished=lock.unpublished,
        warnings=lock.warnings,
        plan=lock.plan_text,
        power_warnings=tuple(plan["warning"] for plan in plans if plan["warning"]),
        choices=tuple(chosen_sentences(selection(lock))),
        notes=(*lock.notes, *selection_warnings(selection(lock))),
        operated=not conditions(protocol)[0].setup.env,
        trainings=len(lock.trainings),
        rehearsal=protocol.is_rehearsal,
    )
