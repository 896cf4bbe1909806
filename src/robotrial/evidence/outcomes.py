"""A trial's outcome: as its judge gives it, and as a study's history keeps it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from robotrial.evidence import starts
from robotrial.evidence.entries import JudgementEntry, Observed, OutcomeEntry
from robotrial.protocol.metrics import PROGRESS, SECONDS, mode_metric
from robotrial.protocol.schema import Protocol


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a step rule, a Python contract or an operator made of a trial. An error is none."""

    success: bool
    reason: str | None = None
    """Why the episode stopped early without terminating, if it did."""


@dataclass(frozen=True, kw_only=True)
class RecordedOutcome(Outcome):
    """An outcome in the ledger, with its entry's other facts. The start state, which can be
    large, stays in the ledger at `offset`."""

    steps: int
    metrics: dict[str, float]
    trace: str
    """Its hash. Empty for a trial that was run by hand."""
    extract: str | None
    start: str
    scene: str
    """Equal for starts that differ at most in their `info`."""
    observed: Observed | None
    warmed_up: bool
    solved_at_reset: bool
    offset: int
    stage: int
    """How many amendments came before it."""


def simulated(
    entry: OutcomeEntry, ignores: Collection[str], offset: int, stage: int
) -> RecordedOutcome:
    """The outcome of a trial that a rule or a contract judged."""
    return RecordedOutcome(
        success=entry.status == "success",
        reason=entry.reason,
        steps=entry.steps,
        metrics=entry.metrics,
        trace=entry.trace,
        extract=entry.extract,
        start=entry.start,
        scene=starts.scene(entry.start_state, ignores, entry.reset),
        observed=entry.observed,
        warmed_up=any(key.startswith(starts.AFTER_WARMUP) for key in entry.start_state),
        solved_at_reset=bool(entry.solved_at_reset),
        offset=offset,
        stage=stage,
    )


def judged(entry: JudgementEntry, offset: int, stage: int) -> RecordedOutcome:
    """The outcome of a trial that an operator judged."""
    episode = entry.episode
    return RecordedOutcome(
        success=entry.status == "success",
        reason=episode.reason if episode else None,
        steps=episode.steps if episode else 0,
        metrics=episode.metrics if episode else {},
        trace=episode.trace if episode else "",
        extract=None,
        start="",
        scene="",
        observed=episode.observed if episode else None,
        warmed_up=False,
        solved_at_reset=False,
        offset=offset,
        stage=stage,
    )


def noted(
    protocol: Protocol,
    *,
    stages: int | None,
    failure_mode: str | None,
    counters: Mapping[str, int] | None,
    seconds: float | None,
) -> dict[str, float]:
    """What an operator noted of a trial that has an outcome, as metrics."""
    modes = protocol.operator.failure_modes if protocol.operator else ()
    values = {mode_metric(mode): float(mode == failure_mode) for mode in modes}
    values |= {name: float(count) for name, count in (counters or {}).items()}
    if stages is not None and protocol.stages:
        values[PROGRESS] = stages / len(protocol.stages)
    return values if seconds is None else values | {SECONDS: seconds}
