"""Restore lost traces and extracts, by playing their trials again to the hashes in the ledger."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from tokenize import TokenError
from typing import NamedTuple

from robotrial.errors import EvidenceError
from robotrial.evidence.extracts import append_extracts, extract_bytes, has_traces
from robotrial.evidence.folder import trace_name, unfinished, write_whole
from robotrial.evidence.hashing import digest, has_digest
from robotrial.evidence.history import History
from robotrial.evidence.traces import Trace, read_trace
from robotrial.protocol.schedule import Trial
from robotrial.running.bench import Bench
from robotrial.running.messages import Fault
from robotrial.running.playing import ScoredEpisode, play_with
from robotrial.running.pool import Runner
from robotrial.running.recipe import OfRecipe
from robotrial.running.replay import recorded_policy
from robotrial.trials.batches import Batch, as_jobs, frozen_members, unpacked
from robotrial.trials.jobs import Recipes
from robotrial.trials.order import grouped
from robotrial.trials.rescore import Scorer

LARGEST_DAMAGED = 1 << 28  # bytes of a damaged trace that is read for its actions
MOST_HELD = 256  # restored extracts that wait for one write


class Lost(NamedTuple):
    """The trials whose files are missing or damaged."""

    traces: set[int]
    extracts: set[int]

    def __bool__(self) -> bool:
        return bool(self.traces or self.extracts)


def lost(history: History) -> Lost:
    """Compares hashes, and runs nothing. A complete study that has no trace at all is a published
    copy, which has lost neither its traces nor an extracts.bin that was left out too."""
    if history.current.protocol.operator:
        return Lost(set(), set())
    folder, outcomes = history.folder, history.outcomes
    is_published = history.is_complete(history.current) and not has_traces(history)
    traces = {
        number
        for number, outcome in ({} if is_published else outcomes).items()
        if not has_digest(folder.trace(number), outcome.trace)
        and not has_digest(unfinished(folder.trace(number)), outcome.trace)
    }
    wanted = outcomes if folder.extracts.is_file() or not is_published else {}
    extracts = {n for n in wanted if outcomes[n].extract and extract_bytes(history, n) is None}
    return Lost(traces, extracts)


def restore(history: History, recipes: Recipes, runner: Runner) -> list[str]:
    """Returns a sentence for each trial that could not be restored, and whose files are as they
    were. `runner` is called only if a trial has to be played."""
    missing, scorer = lost(history), Scorer(history)
    faults: dict[int, str] = {}
    extracts: dict[int, bytes] = {}
    with closing(_traces(history, missing, recipes, runner)) as found:
        for number, trace in found:
            outcome = history.outcomes[number]
            if isinstance(trace, str):
                faults[number] = trace
            elif number in missing.extracts:
                extract = scorer.extract(number, outcome.stage, trace)
                if digest(extract) == outcome.extract:
                    extracts[number] = extract
                else:
                    faults[number] = "its trace gives another extract than the ledger has"
            if len(extracts) >= MOST_HELD:
                append_extracts(history.folder, extracts)
                extracts.clear()
    append_extracts(history.folder, extracts)
    return [
        f"{trace_name(n) if n in missing.traces else history.folder.extracts.name} (trial {n}) "
        f"could not be restored: {why.rstrip('.')}."
        for n, why in sorted(faults.items())
    ]


def _traces(
    history: History, missing: Lost, recipes: Recipes, runner: Runner
) -> Generator[tuple[int, Trace | str], None, None]:
    """For each trial that has lost something: its trace, or why there is none. A lost trace is
    back in its place by then."""
    folder, unread = history.folder, set(missing.traces)
    for number in sorted(missing.extracts - unread):
        try:
            yield number, read_trace(folder, number, history.outcomes[number].trace)
        except EvidenceError:
            unread.add(number)
    trials = grouped((history.current.trials[number] for number in unread), recipes)
    playable = []
    for trial in trials:
        recipe = recipes[trial.condition, trial.run]
        if recipe.setup.can_repeat or _damaged(history, trial.number):
            playable.append(trial)
        else:
            yield trial.number, "the trial does not repeat, and its actions are lost too"
    if not playable:
        return
    with closing(unpacked(runner(_jobs(history, recipes, playable)))) as batches:
        for trial, result in chain.from_iterable(batches):
            number = trial.number
            content = result.trace if isinstance(result, ScoredEpisode) else result
            if isinstance(content, Fault):
                yield number, content.reason
            elif digest(content) != history.outcomes[number].trace:
                yield number, "played again here, the trial gives another trace than the ledger has"
            else:
                if number in missing.traces:
                    folder.traces.mkdir(exist_ok=True)
                    write_whole(folder.trace(number), content)
                yield number, Trace.decode(content)


def _jobs(
    history: History, recipes: Recipes, trials: Iterable[Trial]
) -> Iterator[tuple[Trial | Batch, object]]:
    """A trial that repeats is played with its policy, and any other from its damaged trace."""
    repeating = []
    for trial in trials:
        recipe = recipes[trial.condition, trial.run]
        if recipe.setup.can_repeat:
            repeating.append(trial)
        elif damaged := _damaged(history, trial.number):
            yield trial, Retrace(recipe, trial.reset, damaged)
    yield from as_jobs(repeating, recipes, frozen_members(history))


def _damaged(history: History, number: int) -> bytes | None:
    """The trial's trace file, if actions can still be read from it."""
    path = history.folder.trace(number)
    with suppress(OSError, ValueError, SyntaxError, TokenError):
        if path.stat().st_size <= LARGEST_DAMAGED:
            content = path.read_bytes()
            Trace.decode(content)
            return content
    return None


@dataclass(frozen=True)
class Retrace(OfRecipe):
    """The job that gives a trial's trace again, from the actions in a damaged one."""

    reset: int
    damaged: bytes

    def __call__(self, bench: Bench) -> bytes:
        env = bench.env(self.recipe)
        policy = recorded_policy(Trace.decode(self.damaged), env.action_space)
        return play_with(bench, self.recipe, env, policy, self.reset).trace.encode()
