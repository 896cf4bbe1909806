"""The choices of checkpoints, read back from a lock for the results and for `verify`."""

import glob
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from robotrial.analysis.choices import CandidateResult, ChoiceResult, DroppedCheckpoint, Selection
from robotrial.errors import EvidenceError, InputError, counted, listing
from robotrial.evidence import scoring
from robotrial.evidence.checks import EvidenceCheck, check_from
from robotrial.evidence.choices import Choice, ValidationEpisode
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import read_matching
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen, Lock
from robotrial.evidence.outcomes import Outcome
from robotrial.evidence.sources import mismatches
from robotrial.evidence.traces import Trace
from robotrial.protocol.candidates import choices
from robotrial.protocol.choosing import CANDIDATE, WILDCARD, ChoiceRule
from robotrial.protocol.conditions import conditions
from robotrial.protocol.metrics import python_metrics
from robotrial.protocol.schema import SUCCESS, TASK
from robotrial.protocol.steps import StepRule

CHECK = "choice"


def selection(*locks: Lock) -> Selection | None:
    """That of one or more stages of a study. None if they chose nothing and dropped nothing."""
    made = dict.fromkeys(_result(choice) for lock in locks for choice in lock.choices)
    dropped = dict.fromkeys(
        DroppedCheckpoint(checkpoint=c.path, sha256=c.sha256)
        for lock in locks
        for c in lock.dropped_checkpoints
    )
    return Selection(choices=tuple(made), dropped=tuple(dropped)) if made or dropped else None


def metric_value(metric: str, outcome: Outcome, metrics: Mapping[str, float]) -> float | None:
    """What an episode counts for in a choice. A failure that was cut short has no value, since it
    could look quick or gentle."""
    if metric == SUCCESS:
        return float(outcome.success)
    return None if outcome.reason and not outcome.success else metrics.get(metric)


def matching_paths(folder: Folder, rule: ChoiceRule, entry: str) -> list[str]:
    """The paths on disk that an entry of `candidates` stands for, in order. A second name for one
    of them, such as a link named last, is left out."""
    parts = map(glob.escape, rule.checkpoint.split(CANDIDATE))
    pattern = WILDCARD.join(map(glob.escape, entry.split(WILDCARD))).join(parts)
    found = glob.glob(pattern, root_dir=folder.path)  # noqa: PTH207 (keeps the path as written)
    targets: dict[Path, str] = {}
    for path in rule.fitting(entry, {name.replace("\\", "/") for name in found}):
        targets.setdefault((folder.path / path).resolve(), path)
    return list(targets.values())


def choice_checks(history: History) -> Iterator[EvidenceCheck]:
    """What can be checked of the choices beyond their winners, which opening the lock has worked
    out from the episodes. None of the study's code runs."""
    made = history.current.lock.choices
    if not made:
        return
    episodes = sum(len(c.episodes) for choice in made for c in choice.candidates)
    yield check_from(
        CHECK,
        [*_left_out(history), *_test_starts(history)],
        f"Each tested checkpoint is the one that its rule picks from the lock's "
        f"{counted(episodes, 'validation episode')}. None of those shares a reset or a recorded "
        "start with a trial.",
    )
    yield from _traces(history)
    yield from _candidates(history.folder, made)


def _result(choice: Choice) -> ChoiceResult:
    return ChoiceResult(
        rule=choice.rule,
        resets=tuple(sorted({reset for own in choice.resets.values() for reset in own})),
        candidates=tuple(
            CandidateResult(
                checkpoint=candidate.path,
                sha256=candidate.sha256,
                successes=candidate.successes,
                episodes=len(candidate.episodes),
                mean=candidate.mean,
                missing=len(candidate.episodes) - len(candidate.values),
                chosen=candidate is choice.winner,
            )
            for candidate in choice.candidates
        ),
        tied=len(choice.best),
        piloted_resets=choice.piloted_resets,
        earlier_rules=choice.earlier_rules,
    )


def _made_under(history: History, choice: Choice) -> Frozen:
    """The stage of the study whose freeze or amendment played the choice's episodes."""
    return next(stage for stage in history.stages if choice in stage.lock.choices)


def _left_out(history: History) -> Iterator[str]:
    for choice in history.current.lock.choices:
        stage = _made_under(history, choice)
        members = choices(conditions(stage.protocol, [c.setup for c in stage.conditions]))
        if choice.resets.keys() != {stage.conditions[p].key for p in members[choice.rule]}:
            yield f"The choice among {choice.rule.name} was not made on all of its conditions."
        if choice.winner.sha256 != history.current.lock.checkpoints[choice.winner.path]:
            yield f"{choice.winner.path} is tested with other weights than were chosen."


def _test_starts(history: History) -> Iterator[str]:
    """A test with a single start shares none, as its trials differ in their noise alone."""
    current, tested = history.current, dict[str | None, set[str]]()
    for number, outcome in history.outcomes.items():
        task = current.conditions[current.trials[number].condition].task
        tested.setdefault(task, set()).add(outcome.start)
    for choice in current.lock.choices:
        for episode in choice.winner.episodes:
            starts = tested.get(episode.levels.get(TASK), set())
            if episode.start in starts and len(starts) > 1:
                yield f"Validation reset {episode.reset} of {choice.rule.name} gave a test start."


def _traces(history: History) -> Iterator[EvidenceCheck]:
    folder, made = history.folder, history.current.lock.choices
    if not any(made[0].winner.episodes[0].trace_path(folder).parent.glob("*.npy")):
        detail = "The validation traces were not shipped, so their outcomes were not scored again."
        yield EvidenceCheck(CHECK, "not checked", detail)
        return
    faults, scored, total = [], 0, 0
    for choice in made:
        stage = _made_under(history, choice)
        for candidate in choice.candidates:
            for episode in candidate.episodes:
                total += 1
                try:
                    scored += _score_again(folder, stage, choice.rule.metric, episode)
                except (EvidenceError, InputError) as error:
                    faults.append(f"{candidate.path}, validation reset {episode.reset}: {error}")
    if faults or scored:
        passed = f"{scored:,} validation outcomes follow from their traces by the frozen rule."
        yield check_from(CHECK, faults, passed)
    if not faults and scored < total:
        detail = f"{total - scored:,} validation outcomes come from the study's own Python code."
        yield EvidenceCheck(CHECK, "not checked", f"{detail} Their traces match the lock.")


def _score_again(folder: Folder, stage: Frozen, metric: str, episode: ValidationEpisode) -> bool:
    """Raises if the episode's record does not follow from its trace. Gives False where that
    would take the study's code."""
    content = read_matching(path := episode.trace_path(folder), episode.trace)
    position = stage.positions.get(frozenset(episode.levels.items()))
    if content is None or position is None:
        name = PurePosixPath(*path.parts[-3:])
        raise EvidenceError(f"{name} is missing, or is not the trace of a planned episode.")
    trace, setup = Trace.decode(content), stage.conditions[position].setup
    outcome = Outcome(success=episode.success, reason=episode.reason)
    if isinstance(setup.success, StepRule):
        outcome = scoring.by_rule(trace, setup.success, setup.success_when, episode.reason)
    in_python = metric in python_metrics(stage.protocol.all_metrics)
    measured = {"steps": trace.steps, **scoring.measure(trace, stage.protocol.all_metrics)}
    value = episode.value if in_python else metric_value(metric, outcome, measured)
    if outcome.success != episode.success or scoring.difference(metric, value, episode.value):
        raise EvidenceError("its trace gives another outcome than the lock has.")
    return isinstance(setup.success, StepRule) and not in_python


def _candidates(folder: Folder, made: tuple[Choice, ...]) -> Iterator[EvidenceCheck]:
    """The losers are not frozen, so that they can be deleted. The winners are checked as any
    checkpoint is."""
    winners = {choice.winner.path for choice in made}
    listed = {c.path: c.sha256 for choice in made for c in choice.candidates}
    losers = {path: sha256 for path, sha256 in listed.items() if path not in winners}
    if gone := [path for path, _ in mismatches(folder.path, losers)]:
        detail = f"These candidates are not here as they were played: {listing(gone, 4)}."
        yield EvidenceCheck(CHECK, "not checked", detail)
    patterns = ((c.rule, entry) for c in made for entry in c.rule.candidates if WILDCARD in entry)
    found = (path for rule, entry in patterns for path in matching_paths(folder, rule, entry))
    if further := [path for path in dict.fromkeys(found) if path not in listed]:
        detail = f"These match the pattern today, and were no candidates: {listing(further, 4)}."
        yield EvidenceCheck(CHECK, "not checked", detail)
