"""One comparison, its target, and the Markdown table of them."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass

from machine import Cost

HEADER = ("Work", "robotrial", "Beside", "Its time", "Ratio", "In CPU time", "Target", "Met")
TESTS = {"at most": operator.le, "at least": operator.ge, "above": operator.gt}


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost
    peer: str
    theirs: Cost
    test: str
    """With "at most", the ratio is our time over theirs. Otherwise it is our speed over theirs."""
    bound: float

    def ratio(self, clock: str) -> float:
        ours, theirs = getattr(self.ours, clock), getattr(self.theirs, clock)
        if min(ours, theirs) <= 0:  # Start-up was subtracted from a run that was too short.
            return float("nan")
        return ours / theirs if self.test == "at most" else theirs / ours

    def met(self, clock: str) -> bool:
        return TESTS[self.test](self.ratio(clock), self.bound)

    def cells(self, clock: str) -> tuple[str, ...]:
        return (
            self.work,
            _seconds(getattr(self.ours, clock)),
            self.peer,
            _seconds(getattr(self.theirs, clock)),
            f"{self.ratio(clock):.2f} times "
            + ("as long" if self.test == "at most" else "as fast"),
            f"{self.ratio('cpu'):.2f}",
            f"{self.test} {self.bound:g}",
            "yes" if self.met(clock) else "**no**",
        )


def markdown(rows: Iterable[Row], clock: str) -> str:
    header, *body = (f"| {' | '.join(c)} |" for c in (HEADER, *(r.cells(clock) for r in rows)))
    return "\n".join([header, "|---" * len(HEADER) + "|", *body])


def _seconds(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"
