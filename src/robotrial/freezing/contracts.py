"""Success rules in Python, across an amendment. Only a contract's present text can run."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from operator import or_

from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.extracts import has_traces
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.sources import locate, mismatches
from robotrial.evidence.traces import read_trace_bytes
from robotrial.freezing import python_metrics
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schema import Setup
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.probe import Consult, Used
from robotrial.running.recipe import trimmed
from robotrial.running.replay import Rescore
from robotrial.trials.inventory import sources_of

MOST_CONSULTED = 200  # traces on which a contract is watched


def rescored(history: History, amended: Frozen) -> dict[int, bool]:
    """The outcomes that the contracts, as they are now, would change."""
    setups = [trimmed(condition.setup, None) for condition in amended.conditions]
    jobs = ((n, Rescore(setup, trace)) for n, setup, trace in _traces(history, amended, setups))
    changed = {}
    with one_by_one(run_jobs(jobs, history.folder.path)) as finished:
        for number, success in finished:
            if isinstance(success, Fault):
                raise InputError(f"Trial {number} cannot be scored as amended: {success.reason}")
            if success != history.outcomes[number].success:
                changed[number] = success
    return changed


def objection(history: History, amended: Frozen) -> str | None:
    """Why the amendment must be refused, or None. Open trials cannot be scored by two contracts, or
    by two versions of one."""
    if not history.has_begun:
        return None
    for condition in (c for c in amended.conditions if c.key in history.current.positions):
        rule, original = condition.setup.success, history.basis(condition)[1].setup.success
        if (
            isinstance(rule, str)
            and rule != original
            and history.completion.has_open_trials(amended)
        ):
            return f'trials are open, which "{rule}" would have to score beside the original rule'
    changed = _changed(history) if history.completion.has_open_trials(history.primary) else set()
    for contract in _originals(history) if changed else ():
        if edited := changed & _behind(history, contract):
            return f'{min(edited)} has changed while trials are open that "{contract}" must score'
    return python_metrics.objection(history, amended)


def still_needed(history: History, amended: Sequence[Condition]) -> dict[str, str]:
    """The frozen files of contracts and metrics that the amendment replaces. They go on scoring
    the ledger's trials, so they stay frozen, unless the user has changed or removed them."""
    if not history.has_begun:
        return {}
    named = {condition.setup.success for condition in amended}
    replaced = (contract for contract in _originals(history) if contract not in named)
    behind = {name for contract in replaced for name in _behind(history, contract)}
    behind |= python_metrics.still_needed(history)
    kept = behind - _changed(history) if behind else behind
    return {name: history.current.lock.sources[name] for name in sorted(kept)}


def _changed(history: History) -> set[str]:
    return {name for name, _ in mismatches(history.folder.path, history.current.lock.sources)}


def _originals(history: History) -> dict[str, Setup]:
    setups = (history.basis(condition)[1].setup for condition in history.current.conditions)
    return {s.success: trimmed(s, None) for s in setups if isinstance(s.success, str)}


def _behind(history: History, contract: str) -> set[str]:
    """The frozen files that the contract uses. Where no trace can show what it reads, that may
    be any which is not code."""
    folder, current, setup = history.folder, history.current, _originals(history)[contract]
    scored = [history.basis(c)[1].setup.success == contract for c in current.conditions]
    traces = _traces(history, current, [setup if own else None for own in scored])
    some = islice(traces, MOST_CONSULTED if has_traces(history) else 0)
    contents = chain([b""], (trace for _, _, trace in some))
    jobs = ((None, Consult(Rescore(setup, trace))) for trace in contents)
    with one_by_one(run_jobs(jobs, folder.path, workers=1)) as finished:
        answers = [found for _, found in finished]
    used = reduce(or_, (found for found in answers if isinstance(found, Used)), Used())
    shown = len(answers) > 1 and all(isinstance(found, Used) for found in answers)
    paths = {path.resolve() for path in (*used.read, *(path for _, path in used.modules))}
    homes = paths | {parent for path in paths for parent in path.parents}

    def is_used(name: str) -> bool:
        path = locate(folder.path, name)
        is_data = not name.endswith((".py", ".pkl"))
        return (path is not None and path.resolve() in homes) or (is_data and not shown)

    sources = current.lock.sources
    return {*sources_of(folder, contract, sources), *filter(is_used, sources)}


def _traces(
    history: History, frozen: Frozen, setups: Sequence[Setup | None]
) -> Iterator[tuple[int, Setup, bytes]]:
    """The number, setup and trace of each trial that a contract scores, grouped by contract.
    `setups` has one entry for each condition."""
    judged = {
        number: setup
        for number, outcome in history.outcomes.items()
        if (setup := setups[frozen.trials[number].condition]) is not None
        and isinstance(setup.success, str)
        and outcome.reason != scoring.NON_FINITE_ACTION
    }
    for number, setup in sorted(judged.items(), key=lambda item: str(item[1].success)):
        digest = history.outcomes[number].trace
        yield number, setup, read_trace_bytes(history.folder, number, digest)
