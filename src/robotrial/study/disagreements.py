"""The resets on which two compared conditions had different outcomes."""

from collections.abc import Iterator

from robotrial.analysis.results import ContrastResult, Results
from robotrial.evidence.history import History
from robotrial.evidence.pairing import reset_group
from robotrial.report import (
    Disagreement,
)


def disagreements(history: History, found: Results) -> Iterator[Disagreement]:
    """Of the comparisons that the claims make, or else the contrasts."""
    frozen = history.primary
    trials: list[dict[tuple[str | None, int], int]] = [{} for _ in frozen.conditions]
    for number, position, run, reset in frozen.trials.values():
        if number in history.outcomes:
            trials[position][run, reset] = number
    for first, second in _compared(history, found):
        a, b = frozen.conditions[first], frozen.conditions[second]
        for (run, reset), one in sorted(trials[first].items(), key=lambda item: item[0][1]):
            other = trials[second].get((run if run in b.checkpoints else None, reset))
            if other and (won := history.outcomes[one].success) != history.outcomes[other].success:
                replay = f"robotrial replay . {one} --beside {other}"
                yield Disagreement(
                    reset=reset,
                    run=run,
                    succeeded=(a if won else b).levels,
                    failed=(b if won else a).levels,
                    command="" if frozen.protocol.operator else replay,
                )


def _compared(history: History, found: Results) -> list[tuple[int, int]]:
    frozen = history.primary
    pairs: dict[tuple[int, int], None] = {}
    claimed: list[ContrastResult] = [claim for claim in found.claims if claim.kind == "difference"]
    for estimate in claimed or [c for c in found.contrasts if c.kind == "difference"]:
        for position, condition in enumerate(frozen.conditions):
            if estimate.second and estimate.first.items() <= condition.levels.items():
                key = frozenset({**condition.levels, **estimate.second}.items())
                other = frozen.positions.get(key)  # The protocol may skip it.
                if other is not None and reset_group(condition) == reset_group(
                    frozen.conditions[other]
                ):
                    pairs[position, other] = None
    return list(pairs)
