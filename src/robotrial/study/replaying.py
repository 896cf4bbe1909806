"""Simulate recorded actions again: to check the traces, or to watch a trial."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from robotrial.errors import EvidenceError, InputError, require_extra
from robotrial.evidence import scoring
from robotrial.evidence.folder import Folder, unfinished
from robotrial.evidence.history import History
from robotrial.evidence.traces import read_trace_bytes
from robotrial.running.filming import Film, Shot
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.replay import Replay
from robotrial.study.arguments import require_output, require_unfrozen
from robotrial.study.caveats import code_of
from robotrial.study.checking import Check, verdict_of
from robotrial.study.deciding import record_look
from robotrial.study.frozen_code import frozen_recipes, require_unchanged
from robotrial.study.inventory import machine
from robotrial.study.jobs import grouped
from robotrial.study.opening import open_study
from robotrial.study.progress import progress


def replay_check(history: History, workers: int | None) -> Check:
    faults: dict[int, str] = {}
    try:
        frozen = require_unchanged(history, checkpoints=False)
        batches = run_jobs(_replays(history), history.folder.path, workers=workers, frozen=frozen)
        with (
            one_by_one(batches) as finished,
            progress("Replays", len(history.outcomes), shown=True) as advance,
        ):
            for number, found in finished:
                if found is not None:
                    faults[number] = _fault(history, number, found)
                advance(1, 0)
    except EvidenceError as error:
        return Check("replay", "fail", f"The traces cannot be replayed here. {error}")
    total = len(history.outcomes)
    passed = f"The recorded actions of {total:,} trials give their states and outcomes."
    return verdict_of("replay", [faults[number] for number in sorted(faults)], passed)


def _fault(history: History, number: int, found: str | Fault) -> str:
    what = f"cannot be replayed: {found.reason}" if isinstance(found, Fault) else found
    amended = code_of(history.stages[history.outcomes[number].stage]) != code_of(history.current)
    return f"Trial {number} {what}" + " (it ran before an amendment changed the code)" * amended


def _replays(history: History) -> Iterator[tuple[int, Replay]]:
    current, recipes = history.current, frozen_recipes(history)
    if current.lock.context.get("platform") != machine()["platform"]:
        # Its compiled model differs in the last bits. The states still have to repeat.
        recipes = {slot: replace(recipe, model_digest=None) for slot, recipe in recipes.items()}
    rescored = history.amendments[-1].rescored if history.amendments else {}
    measured = (*current.protocol.metrics.values(), *current.protocol.diagnostics.values())
    rules = (rule for m in measured for rule in (m.channel, m.during, m.against) if rule)
    columns = tuple(name.key for rule in rules for name in rule.names)
    for trial in grouped((current.trials[number] for number in history.outcomes), recipes):
        number, outcome = trial.number, history.outcomes[trial.number]
        recipe = recipes[trial.condition, trial.run]
        rule = recipe.setup.success
        # Where the contract's own code was amended, the amendment lists what it gives now.
        edited = isinstance(rule, str) and rule == current.conditions[trial.condition].setup.success
        success = rescored.get(number, outcome.success) if edited else outcome.success
        yield (
            number,
            Replay(
                recipe=recipe,
                reset=trial.reset,
                trace=read_trace_bytes(history.folder, number, outcome.trace),
                start=history.outcome_entry(outcome.offset).start_state,
                success=None if outcome.reason == scoring.NON_FINITE_ACTION else success,
                info_columns=columns,
            ),
        )


def film(folder: Folder, numbers: tuple[int, ...], output: Path | None) -> Path:
    target = output or Path(f"trial-{'-'.join(map(str, numbers))}.gif")
    kind = require_output(target, (".gif", ".mp4"))
    if kind == ".mp4":
        require_extra("video", "MP4, unlike GIF,")
    history = open_study(folder)
    if history.current.protocol.operator:
        raise InputError("A real robot's trials cannot be replayed: that would move the robot.")
    require_unfrozen(history, [target])
    shots = tuple(_shot(history, number) for number in numbers)
    frozen = require_unchanged(history, checkpoints=False)
    record_look(history, "replay")
    draft = unfinished(target.resolve())
    try:
        job = Film(shots, draft, kind)
        [[(_, result)]] = run_jobs([(None, job)], folder.path, workers=1, frozen=frozen)
        if isinstance(result, Fault):
            raise InputError(f"No video was made: {result.reason}")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return target


def _shot(history: History, number: int) -> Shot:
    outcome = history.outcomes.get(number)
    if outcome is None:
        planned = number in history.current.trials
        why = "has no outcome yet" if planned else "is not in the study"
        raise InputError(f"Trial {number} {why}. The first column of `export` has the numbers.")
    trial = history.current.trials[number]
    name = history.current.conditions[trial.condition].name + (
        f", run {trial.run}" if trial.run else ""
    )
    return Shot(
        recipe=frozen_recipes(history)[trial.condition, trial.run],
        reset=trial.reset,
        trace=read_trace_bytes(history.folder, number, outcome.trace),
        caption=f"{name}, reset {trial.reset}: {'success' if outcome.success else 'failure'}",
    )
