"""What a reader of a study's results should know from its lock and ledger."""

from collections import Counter
from collections.abc import Iterator

from robotrial.errors import listing
from robotrial.evidence import scoring
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen


def caveats(history: History, frozen: Frozen) -> Iterator[str]:
    yield from frozen.lock.notes
    outcomes = {n: outcome for n, outcome in history.outcomes.items() if n in frozen.trials}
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
    if names := sorted(history.unfrozen):
        yield f"Trials read files that the freeze does not cover: {listing(names, 4)}."
    if any(name.endswith(".pkl") and name.startswith("objects/") for name in frozen.lock.sources):
        yield "Some code was frozen as stored Python objects, which a reader cannot easily inspect."
    stages = Counter(outcome.stage for outcome in outcomes.values())
    if len({code_of(history.stages[stage]) for stage in stages}) > 1:
        counts = " and ".join(f"{count:,}" for _, count in sorted(stages.items()))
        yield (
            "An amendment changed code, conditions or package versions while trials were being "
            f"run, so the trials ({counts}, in turn) were not all run alike."
        )
    added = {p for c in history.current.conditions for p in c.setup.start_ignores}
    if added := added - {p for c in history.primary.conditions for p in c.setup.start_ignores}:
        yield f"An amendment after outcomes took {listing(sorted(added))} out of the start check."


def code_of(frozen: Frozen) -> str:
    """Equal for two stages of a study whose trials run alike."""
    lock = frozen.lock
    models = {f"{apparatus.model} {apparatus.server}" for apparatus in lock.apparatus}
    return repr((lock.sources, lock.versions, lock.checkpoints, sorted(models)))
