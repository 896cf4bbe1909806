"""`amend`: change a frozen study in the open. The lock stays, and the ledger gets a new one."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

from robotrial.errors import InputError
from robotrial.evidence.access import diff, draft, exclusively, require_frozen
from robotrial.evidence.amendments import definition, identity
from robotrial.evidence.entries import AmendmentEntry, LookEntry
from robotrial.evidence.extracts import has_traces
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import value_digest
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen, Lock
from robotrial.evidence.pilots import require_apart
from robotrial.evidence.secrets import (
    assigned,
    assigned_in,
    only_word,
    source_without_secrets,
    without_secrets,
)
from robotrial.freezing import contracts, python_metrics
from robotrial.freezing.lock import make_lock
from robotrial.freezing.workers import Workers
from robotrial.protocol.candidates import validation_resets
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.defaults import resolve, with_old_defaults
from robotrial.protocol.reading import PROTOCOL_FILE, parse_frozen
from robotrial.protocol.schedule import Trial, draw_schedule, reset_order
from robotrial.protocol.schema import Protocol
from robotrial.report.choices import selection_warnings
from robotrial.trials.choices import selection
from robotrial.trials.inventory import unpublished
from robotrial.trials.results import record_results
from robotrial.trials.rows import amended_rows, is_reanalysed, rescored_conditions

LONGEST_REASON = 10_000  # characters
CODES_VOID = "Trials have new codes, so sheets and keys that were printed before are void."
PLAYED_AGAIN = (
    "An environment may now act otherwise than it did for the trials so far. `run` will play those "
    "again whose pairs are still to come. Unless they come out the same, a comparison is invalid."
)
STILL_ORIGINAL = (
    "Open trials are still scored by the original success rule, and need an outcome by it. The "
    "amended rules are applied to their traces afterwards."
)


@dataclass(frozen=True)
class Amendment:
    """What `amend` recorded."""

    diff: str
    outcomes: int
    results_shown: bool
    reanalysed: bool
    """The original verdict stays the headline, and the amended one stands beside it."""
    pending: int
    ledger_digest: str
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def amend(
    folder: Folder, reason: str, workers: int | None = None, show_progress: bool = False
) -> Amendment:
    """Record the edits to a frozen study's protocol and files, with the reason for them."""
    if not reason.strip() or len(reason) > LONGEST_REASON:
        raise InputError(
            f"Give the reason for the amendment, in 1 to {LONGEST_REASON:,} characters."
        )
    require_frozen(folder)
    with exclusively(folder):
        history = History(folder)
        protocol, text = draft(folder, history.current.protocol.suite)
        frozen = history.current.lock
        values = resolve(protocol, conditions(protocol))
        values = with_old_defaults(values, frozen.protocol, frozen.resolved)
        protocol, resolved = parse_frozen(text, str(folder.protocol), values)
        _require_fresh_resets(history, protocol)
        trials, working = _numbered(history, protocol), Workers(workers, show_progress)
        lock = make_lock(folder, protocol, resolved, text, trials, working, history)
        known = _known_secrets(history, lock)
        changes = "\n".join(_changes(folder, frozen, lock, known))
        if not changes:
            raise InputError("Nothing differs from the frozen study. Edit it first, then amend.")
        amended = Frozen.open(lock, PROTOCOL_FILE)
        if why := history.objection(amended) or contracts.objection(history, amended):
            what = "trainings" if history.learning.trained else "audits"
            what = "outcomes" if history.outcomes or history.judgements.order else what
            raise InputError(
                f"The amendment is refused, as {what} exist and {why}. Keep what was planned. "
                "A new version can be added as another level, or frozen as a new study."
            )
        entry = AmendmentEntry(
            reason=without_secrets(reason.strip(), known),
            diff=changes,
            outcomes=len(history.outcomes),
            results_shown=_results_shown(history),
            rescored=contracts.rescored(history, amended),
            remeasured=python_metrics.remeasured(history, amended),
            lock=lock,
        )
        _require_scorable(folder, entry)
        voided = protocol.operator is not None and _voids_codes(history.current, amended)
        history.append([entry])
        record_results(history)
    pending = len(history.completion.open_trials(history.current))
    notes = [*lock.notes, *selection_warnings(selection(lock))]
    if voided:
        notes.append(CODES_VOID)
    if pending and _is_split(history):
        notes.append(PLAYED_AGAIN)
    if pending and rescored_conditions(history):
        notes.append(STILL_ORIGINAL)
    return Amendment(
        diff=changes,
        outcomes=entry.outcomes,
        results_shown=entry.results_shown,
        reanalysed=is_reanalysed(history),
        pending=pending,
        ledger_digest=history.ledger.end.head,
        notes=tuple(notes),
    )


def _is_split(history: History) -> bool:
    is_simulated = history.current.protocol.operator is None
    return is_simulated and any(history.world(n) != history.worlds[-1] for n in history.outcomes)


def _require_fresh_resets(history: History, protocol: Protocol) -> None:
    resolved = conditions(protocol)
    for stage in history.stages:
        piloted = (reset for c in stage.conditions for reset in c.setup.pilot_resets)
        require_apart(resolved, piloted, "were frozen as pilot resets")
        validated = (reset for c in stage.conditions for reset in validation_resets(c))
        require_apart(resolved, validated, "were frozen as validation resets")
        piloted = (reset for c in resolved for reset in c.setup.pilot_resets)
        require_apart(stage.conditions, piloted, "are frozen")


def _numbered(history: History, protocol: Protocol) -> list[Trial]:
    """The new schedule. A trial keeps its number, and a new one gets a number never used."""
    resolved = conditions(protocol)
    if protocol.operator and not history.has_begun and _is_redesigned(history, protocol):
        return draw_schedule(protocol)
    known = {
        identity(stage, t): t.number for stage in history.stages for t in stage.trials.values()
    }
    unused = count(max(known.values()) + 1)
    return sorted(
        t._replace(number=known.get((resolved[t.condition].key, t.run, t.reset)) or next(unused))
        for t in draw_schedule(protocol)
    )


def _is_redesigned(history: History, protocol: Protocol) -> bool:
    """Old numbers would put trials outside their blocks, and out of the order that looks read."""
    old = history.current

    def design(of: Protocol, resolved: Sequence[Condition]) -> list[object]:
        return [(c.key, list(c.checkpoints), reset_order(of, c)) for c in resolved]

    sizes = {p.operator and p.operator.block_size for p in (old.protocol, protocol)}
    before, after = design(old.protocol, old.conditions), design(protocol, conditions(protocol))
    return len(sizes) > 1 or before != after


def _voids_codes(old: Frozen, new: Frozen) -> bool:
    kept = (number for number in old.trials if number in new.trials)
    return any(definition(old, old.trials[n]) != definition(new, new.trials[n]) for n in kept)


def _known_secrets(history: History, new: Lock) -> set[str]:
    """Those in the files that git ignores, and in a lock of format 1, which nothing searched."""
    old = history.current.lock
    stored = (old.protocol, *old.source_text.values()) if old.format == 1 else ()
    names = (*new.unpublished, *unpublished(history.folder, new.arguments))
    private = [history.folder.path / name for name in names]
    return assigned_in(private).union(filter(None, map(only_word, private)), *map(assigned, stored))


def _changes(folder: Folder, old: Lock, new: Lock, known: set[str]) -> Iterator[str]:
    """A file that git ignores shows only its hashes, even where the old lock has its text."""

    def shown(was: str, now: str, name: str) -> str:
        return diff(source_without_secrets(was, known), source_without_secrets(now, known), name)

    private = {*new.unpublished, *unpublished(folder, old.source_text.keys() - new.sources.keys())}
    if old.protocol != new.protocol:
        yield shown(old.protocol, new.protocol, PROTOCOL_FILE) or f"{PROTOCOL_FILE}: a key changed"
    before, after = _covered(old), _covered(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            values = f"{before.get(name, 'none')} -> {after.get(name, 'none')}"
            yield f"{name}: {source_without_secrets(values, known)}"
            if name not in private and (name in old.source_text or name in new.source_text):
                yield shown(old.source_text.get(name, ""), new.source_text.get(name, ""), name)


def _covered(lock: Lock) -> dict[str, str]:
    models = ", ".join(sorted({a.model for a in lock.apparatus if a.model}))
    servers = ", ".join(sorted({a.server for a in lock.apparatus if a.server}))
    episodes = [(e.states, e.info) for a in lock.apparatus for e in a.tryouts.values()]
    named = {
        "models": models,
        "servers": servers,
        "tryout episodes": episodes and value_digest(episodes),
        "bundled parts": ", ".join(lock.parts),
        "robotrial": lock.context.get("robotrial"),
    }
    measured = {name: str(value) for name, value in named.items() if value}
    recorded = {name: folder.digest for name, folder in lock.demonstrations.items()}
    planned = {f"settings of {name}": plan.settings_digest for name, plan in lock.trainings.items()}
    return (
        lock.sources
        | lock.checkpoints
        | lock.arguments
        | recorded
        | planned
        | lock.versions
        | measured
    )


def _results_shown(history: History) -> bool:
    """Reading a complete study leaves no entry, so one that has been complete counts as seen."""
    looked = any(isinstance(event, LookEntry) for event, _ in history.events)
    was_complete = bool(history.seen_by_condition)  # A correction can open a study again.
    return looked or was_complete or any(map(history.is_complete, history.stages))


def _require_scorable(folder: Folder, entry: AmendmentEntry) -> None:
    """An amended rule that the existing traces cannot answer would block every later verdict."""
    preview = History(folder)
    preview.take(entry, offset=0)
    if preview.outcomes and rescored_conditions(preview) and has_traces(preview):
        for _ in amended_rows(preview):
            pass
