"""What a reader of a study's results should know from its lock and ledger, an operator's exclusions
and corrections included."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import cast

from robotrial.analysis.notes import (
    Corrections,
    Exclusions,
    FilesWithoutEntries,
    LittlePower,
    Note,
    TracesWithoutEntries,
    UnbalancedExclusions,
    WhatIf,
)
from robotrial.errors import EvidenceError, joined, listing
from robotrial.evidence import scoring
from robotrial.evidence.amendments import code_of
from robotrial.evidence.entries import JudgementEntry, SittingEntry
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.seal import seal_of
from robotrial.evidence.stamps import stamp_files

LEAST_IMBALANCE = 2  # more exclusions in one condition than in another, and twice as many


def caveats(history: History, frozen: Frozen) -> Iterator[Note]:
    """The notes on how the trials of one stage were frozen and run."""
    outcomes = {n: outcome for n, outcome in history.outcomes.items() if n in frozen.trials}
    stages = Counter(outcome.stage for outcome in outcomes.values())
    ran_in = [history.stages[stage] for stage in sorted(stages)]
    yield from power_warnings(frozen)
    yield from dict.fromkeys(note for stage in (frozen, *ran_in) for note in stage.lock.notes)
    if solved := sum(outcome.solved_at_reset for outcome in outcomes.values()):
        yield f"The success rule already held at the reset in {solved:,} of the trials."
    broken = Counter(
        frozen.conditions[frozen.trials[number].condition].name
        for number, outcome in outcomes.items()
        if outcome.reason == scoring.NON_FINITE_ACTION
    )
    if broken:
        counts = listing((f'{count:,} in "{name}"' for name, count in broken.items()), 4)
        yield f"Failures that were non-finite actions: {counts}."
    for name in frozen.protocol.metrics if frozen.protocol.operator and outcomes else ():
        if not any(outcome.metrics.get(name) for outcome in outcomes.values()):
            yield f"{name} is zero or missing in every trial. Check the spelling of its channel."
    if names := sorted({name for name, key in history.unfrozen if key in frozen.positions}):
        yield f"Trials read files that the freeze does not cover: {listing(names, 4)}."
    if any(name.endswith(".pkl") and name.startswith("objects/") for name in frozen.lock.sources):
        yield "Some code was frozen as stored Python objects, which a reader cannot easily inspect."
    if len(set(map(code_of, ran_in))) > 1:
        counts = " and ".join(f"{count:,}" for _, count in sorted(stages.items()))
        yield (
            "An amendment changed code, conditions or package versions while trials were being "
            f"run, so the trials ({counts}, in turn) were not all run alike."
        )
    yield from _about_sittings(history)
    yield from _outdated_checks(history, frozen, ran_in)
    if ignored := _newly_ignored(history, frozen):
        yield f"An amendment after outcomes took {listing(ignored)} out of the start check."


def power_warnings(frozen: Frozen) -> tuple[LittlePower, ...]:
    """A note with the frozen plan's warnings, if it has any. A plan of format 1 has none."""
    plans = cast(list[dict[str, str | None]], frozen.lock.plan["claims"])
    warnings = tuple(warning for plan in plans if (warning := plan.get("warning")))
    return (LittlePower(warnings),) if warnings else ()


def _about_sittings(history: History) -> Iterator[Note]:
    if cut := sum(e.unrecorded for e, _ in history.events if isinstance(e, SittingEntry)):
        yield TracesWithoutEntries(cut)
    if names := tuple(made_from_lost_entries(history)):
        yield FilesWithoutEntries(names)
    if len(versions := robotrial_versions(history)) > 1:
        yield f"The trials were run by more than one version of robotrial: {joined(versions)}."


def robotrial_versions(history: History) -> list[str]:
    """The versions of robotrial that ran trials, in order."""
    sittings = (entry for entry, _ in history.events if isinstance(entry, SittingEntry))
    return list(dict.fromkeys(entry.context.get("robotrial", "unknown") for entry in sittings))


def _outdated_checks(history: History, frozen: Frozen, ran_in: list[Frozen]) -> Iterator[str]:
    planned = {("audit", audit.name) for audit in frozen.protocol.audits}
    planned |= {("replay gate", name) for name in history.learning.gates(frozen.lock)}
    for (kind, name), stage in history.check_stages.items():
        if (kind, name) in planned and any(_edited(history.stages[stage], f) for f in ran_in):
            yield (
                f'An amendment changed code or package versions between the {kind} "{name}" and '
                "some trials, so it did not check all that they ran on."
            )


def _edited(one: Frozen, other: Frozen) -> bool:
    """Whether something that both stages have differs. What only one has does not count."""

    def parts(frozen: Frozen) -> dict[object, str | None]:
        lock = frozen.lock
        models = {key: lock.apparatus[i].model for key, i in frozen.positions.items()}
        return dict[object, str | None](
            [*lock.sources.items(), *lock.versions.items(), *models.items()]
        )

    first, second = parts(one), parts(other)
    return any(first[name] != second[name] for name in first.keys() & second.keys())


def _newly_ignored(history: History, frozen: Frozen) -> list[str]:
    """The names that an amendment added to `start_ignores`.

    An added condition is paired with the original ones, so it is held to what any ignored.
    """
    before = {c.key: set(c.setup.start_ignores) for c in history.primary.conditions}
    by_any = set[str]().union(*before.values())
    shown = (c for c in history.current.conditions if c.key in frozen.positions)
    return sorted(
        {p for c in shown for p in set(c.setup.start_ignores) - before.get(c.key, by_any)}
    )


def operator_notes(
    history: History,
    frozen: Frozen,
    what_if: Callable[[dict[int, JudgementEntry]], WhatIf | None],
) -> Iterator[Note]:
    """The notes on an operator's exclusions, corrections and restarts.

    `what_if` decides the study again with other judgements of some trials, given by number.
    """
    judged = history.judgements
    totals = _totals(history, frozen)
    if any(totals):
        names = (condition.name for condition in frozen.conditions)
        failure = {"status": "failure", "stages": 0}
        excluded = {
            e.trial: e.model_copy(update=failure) for e in judged.order if e.status == "excluded"
        }
        yield Exclusions(tuple(zip(names, totals, strict=True)), what_if(excluded))
    if name := _most_excluded(frozen, totals):
        yield UnbalancedExclusions(name)
    if judged.corrections:
        first = {e.trial: e for _, e in reversed(judged.corrections) if not e.replaced}
        yield Corrections(len(judged.corrections), history.late_corrections, what_if(first))
    if restarts := sum(count - 1 for count in judged.starts.values()):
        yield f"Trials were started again with no judgement of the earlier start: {restarts}."


def _totals(history: History, frozen: Frozen) -> list[int]:
    """Each condition's exclusions, replaced or not."""
    excluded = (e.trial for e in history.judgements.order if e.status == "excluded")
    counts = Counter(frozen.trials[n].condition for n in excluded if n in frozen.trials)
    return [counts[position] for position in range(len(frozen.conditions))]


def _most_excluded(frozen: Frozen, totals: list[int]) -> str | None:
    """The condition with far more exclusions than another, if there is one.

    A condition with more training runs has more trials to lose, so counts are per run.
    """
    runs = [len(condition.checkpoints) for condition in frozen.conditions]
    rates = list(map(Fraction, totals, runs))
    most = rates.index(max(rates))
    expected = min(rates) * runs[most]
    unbalanced = totals[most] >= max(expected + LEAST_IMBALANCE, 2 * expected)
    return frozen.conditions[most].name if unbalanced else None


def made_from_lost_entries(history: History) -> Iterator[str]:
    """The names of stamps and reports that cite an entry which the ledger no longer has."""
    folder = history.folder
    for path, digest in stamp_files(folder).items():
        if digest and not history.find(digest):
            yield path.relative_to(folder.path).as_posix()
    try:
        seal = seal_of(folder.report)
    except EvidenceError:
        return  # It was edited, so it shows nothing about the ledger.
    if seal and seal.lock == history.digest and not history.find(seal.ledger):
        yield folder.report.name
