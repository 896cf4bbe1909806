"""A completed trial as a study's history keeps it."""

from collections.abc import Collection
from typing import NamedTuple

from robotrial.evidence import starts
from robotrial.evidence.entries import JudgementEntry, Observed, OutcomeEntry


class Outcome(NamedTuple):
    """A completed trial, without its start state, which stays in the ledger at `offset`."""

    success: bool
    reason: str | None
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


def simulated(entry: OutcomeEntry, ignores: Collection[str], offset: int, stage: int) -> Outcome:
    return Outcome(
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


def judged(entry: JudgementEntry, offset: int, stage: int) -> Outcome:
    episode = entry.episode
    return Outcome(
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
