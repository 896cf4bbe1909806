"""Which conditions an estimate is formed from, and with what weights."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from robotrial.protocol.schema import Contrast

Levels = Mapping[str, str]


def label(levels: Levels) -> str:
    """A condition's name in messages, tables and figures."""
    return ", ".join(levels.values()) or "all"


def weights(estimate: Contrast, conditions: Sequence[Levels]) -> dict[int, Fraction]:
    """The signed weight of each selected condition, by its position in `conditions`.

    `compare` gives first minus second (for two factors, the difference of differences). Factors
    left open are averaged with equal weights.
    """
    sides: dict[tuple[int, ...], list[int]] = {}
    for position, levels in enumerate(conditions):
        selectors = (*estimate.where.items(), *estimate.compare.items())
        if all(levels[factor] in chosen for factor, chosen in selectors):
            side = tuple(pair.index(levels[factor]) for factor, pair in estimate.compare.items())
            sides.setdefault(side, []).append(position)
    return {
        position: Fraction((-1) ** sum(side), len(members))
        for side, members in sorted(sides.items())
        for position in members
    }
