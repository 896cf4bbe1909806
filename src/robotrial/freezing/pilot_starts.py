"""Keep pilots and validations off the test starts, by the starts: two ids can give the same one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from robotrial.checks.pilot_starts import MEND, shared
from robotrial.checks.starts import start_keys
from robotrial.errors import InputError
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.pairing import reset_group
from robotrial.evidence.starts import Start
from robotrial.protocol.conditions import Condition
from robotrial.protocol.resets import format_resets, reset_ranges
from robotrial.protocol.schema import Protocol
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.probe import Starts
from robotrial.trials.jobs import recipe

MOST_COMPARED = 1000  # test resets of a condition. A pool that wraps around shows in the first.
RESETS_A_JOB = 50

Keys = dict[int, str]  # of starts, by reset


def without_test_starts(
    folder: Folder, protocol: Protocol, conditions: Sequence[Condition], workers: int | None
) -> tuple[Condition, ...]:
    """The conditions, without the pilot resets that give a test start of their task."""
    pilots = [condition.setup.pilot_resets for condition in conditions]
    taken: dict[str | None, set[int]] = {condition.task: set() for condition in conditions}
    for condition, piloted, tested in _starts(folder, protocol, conditions, pilots, workers):
        both = shared(piloted, tested)
        taken[condition.task] |= {reset for reset, key in piloted.items() if key in both}
    kept = []
    for condition in conditions:
        free = tuple(r for r in condition.setup.pilot_resets if r not in taken[condition.task])
        if not free:
            raise InputError(
                f'The pilot\'s starts are test starts: each pilot reset of "{condition.name}" '
                "gives a start that a test reset gives too. Choose pilot_resets that give others. "
                + MEND
            )
        kept.append(
            replace(condition, setup=condition.setup.model_copy(update={"pilot_resets": free}))
        )
    return tuple(kept)


def require_unpiloted(
    folder: Folder,
    protocol: Protocol,
    conditions: Sequence[Condition],
    piloted_resets: Collection[int],
    history: History | None,
    workers: int | None,
) -> None:
    """Refuse test resets whose starts a pilot has shown. Those that are frozen already stay."""
    frozen = history.current.conditions if history else ()
    settled = {reset for condition in frozen for reset in condition.setup.resets}
    new = [c for c in conditions if not settled.issuperset(c.setup.resets)]
    if protocol.operator or not piloted_resets:
        return
    pilots = [piloted_resets] * len(new)
    for condition, piloted, tested in _starts(folder, protocol, new, pilots, workers):
        both = shared(piloted, tested)
        if shown := {reset for reset, key in tested.items() if key in both} - settled:
            rest = ", ".join(reset_ranges(r for r in condition.setup.resets if r not in shown))
            raise InputError(
                f'Test resets {format_resets(sorted(shown))} of "{condition.name}" give starts '
                f"that a pilot has shown under other ids ({folder.pilot}). What was tuned on a "
                "start cannot be tested on it: "
                + (f'write resets = "{rest}".' if rest else "choose resets that give other starts.")
            )


def require_validation_apart(
    folder: Folder,
    protocol: Protocol,
    conditions: Sequence[Condition],
    resets: Mapping[int, Sequence[int]],
    workers: int | None,
) -> None:
    """Refuse validation resets, given by condition, that give any test start of their task."""
    by_task: dict[str | None, dict[int, None]] = {}
    for position, own in resets.items():
        by_task.setdefault(conditions[position].task, {}).update(dict.fromkeys(own))
    tested = [condition for condition in conditions if condition.task in by_task]
    asked = [by_task[condition.task] for condition in tested]
    for condition, validated, keys in _starts(folder, protocol, tested, asked, workers, None):
        both = shared(validated, keys)
        if shown := {reset for reset, key in validated.items() if key in both}:
            rest = ", ".join(reset_ranges(r for r in by_task[condition.task] if r not in shown))
            raise InputError(
                f"Validation resets {format_resets(sorted(shown))} give starts that test resets "
                f'of "{condition.name}" give too. A checkpoint cannot be tested on a start that it '
                "was chosen for: "
                + (
                    f'write choose.resets = "{rest}".'
                    if rest
                    else "choose resets that give others."
                )
            )


def _starts(
    folder: Folder,
    protocol: Protocol,
    conditions: Sequence[Condition],
    pilots: Sequence[Collection[int]],
    workers: int | None,
    most_compared: int | None = MOST_COMPARED,
) -> Iterator[tuple[Condition, Keys, Keys]]:
    """The pilot and test starts of one condition for all that are paired. No step is taken."""
    groups: dict[object, tuple[Condition, set[int]]] = {}
    for condition, own in zip(conditions, pilots, strict=True):
        groups.setdefault(reset_group(condition), (condition, set()))[1].update(own)
    jobs, found = [], [dict[int, Start]() for _ in groups]
    for number, (condition, piloted) in enumerate(groups.values()):
        setup = recipe(folder, protocol, condition, next(iter(condition.checkpoints)))
        resets = (*sorted(piloted), *condition.setup.resets[:most_compared])
        parts = (resets[at : at + RESETS_A_JOB] for at in range(0, len(resets), RESETS_A_JOB))
        jobs += [(number, Starts(setup, part)) for part in parts]
    with one_by_one(run_jobs(jobs, folder.path, workers=workers)) as finished:
        for number, states in finished:
            if not isinstance(states, Fault):  # The trials will show a fault.
                found[number] |= states
    for (condition, piloted), states in zip(groups.values(), found, strict=True):
        keys = start_keys(states, condition.setup.start_ignores) if states else {}
        yield (
            condition,
            {reset: key for reset, key in keys.items() if reset in piloted},
            {reset: key for reset, key in keys.items() if reset not in piloted},
        )
