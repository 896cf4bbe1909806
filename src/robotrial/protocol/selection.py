"""Which conditions an estimate is formed from, and with what weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import groupby, product

from robotrial.protocol.schema import SUCCESS, Contrast

Levels = Mapping[str, str]

AMONG_NEEDS_A_METRIC = (
    'among = "successes" needs a metric, as every success succeeded. Name one, as in '
    'metric = "steps", or remove "among".'
)


def label(levels: Levels) -> str:
    """A condition's name in messages, tables and figures."""
    return ", ".join(levels.values()) or "all"


def weights(estimate: Contrast, conditions: Sequence[Levels]) -> dict[int, Fraction]:
    """The signed weight of each selected condition, by its position in `conditions`.

    A comparison is first minus second, or a difference of two such. Factors left open are averaged
    with equal weights.
    """
    compared, fixed = estimate.compared, estimate.fixed
    sides: dict[tuple[str, ...], list[int]] = {side: [] for side in estimate.sides}
    for position, levels in enumerate(conditions):
        side = tuple(levels[factor] for factor in compared)
        if side in sides and all(levels[factor] in chosen for factor, chosen in fixed.items()):
            sides[side].append(position)
    return {
        position: Fraction(estimate.sign(side), len(members))
        for side, members in sides.items()
        for position in members
    }


def measure(metric: str, among: str) -> str:
    """A metric's name, with the trials that it is taken over unless that is all of them."""
    return metric if among == "all" else f"{metric} among {among}"


def quantity_of(metric: str, among: str, *, is_rate: bool = False) -> str:
    if is_rate or metric == SUCCESS:
        return measure(f"{metric} rate", among)
    return f"mean {measure(metric, among)}"


def estimand(contrast: Contrast, factors: Iterable[str]) -> str:
    """What a claim or contrast estimates, in words, before there is any result."""
    quantity = quantity_of(contrast.metric, contrast.among)
    compared = contrast.compared
    differences = ", by ".join(" minus ".join(pair) for pair in compared.values())
    if contrast.order > 1:
        quantity = f"difference of differences in {quantity}"
    elif len(compared) > 1:
        differences = " minus ".join(f"({', '.join(side)})" for side in contrast.sides)
        differences += f" ({confounding(contrast)})"
    named = {f: levels for f, levels in contrast.fixed.items() if f not in contrast.each}
    where = [f"{factor} = {' or '.join(levels)}" for factor, levels in named.items()]
    each = [
        f"{f} of {' and '.join(contrast.where[f])}" if f in contrast.where else f
        for f in contrast.each
    ]
    others = [f for f in factors if f not in (*compared, *named, *contrast.each)]
    parts = {" at ": where, " on average over ": others, " for each ": each}
    settings = "".join(lead + " and ".join(words) for lead, words in parts.items() if words)
    subject = f"the {quantity} of {differences}" if differences else f"the {quantity}"
    return subject + settings


def confounding(contrast: Contrast) -> str:
    """The label of one difference across several factors. Empty for any other estimate."""
    factors = len(contrast.compared)
    if factors <= contrast.order:
        return ""
    return f"changes {'two' if factors == 2 else factors} factors"


class Repetition(Contrast):
    """A contrast with `each`, at one level of each of those factors."""

    written_name: str | None
    at: dict[str, str]

    def name_without(self, factor: str | None) -> str:
        levels = (level for own, level in self.at.items() if own != factor)
        return ", ".join([self.written_name or "", *levels])


def repeated(
    contrasts: Iterable[Contrast], factors: Mapping[str, Iterable[str]]
) -> Iterator[Contrast]:
    """The contrasts, each repeated for every level of its `each`. Neighbours with the same `each`
    stay together at every level."""
    for each, group in groupby(contrasts, key=lambda contrast: contrast.each):
        neighbours = list(group)
        for chosen in product(*(factors[factor] for factor in each)):
            at = dict(zip(each, chosen, strict=True))
            for contrast in neighbours:
                if all(level in contrast.where.get(f, (level,)) for f, level in at.items()):
                    yield _at(contrast, at) if at else contrast


def _at(contrast: Contrast, levels: Levels) -> Contrast:
    name = contrast.name and f"{contrast.name}, {label(levels)}"
    where = contrast.where | {factor: (level,) for factor, level in levels.items()}
    changes = {
        "name": name,
        "where": where,
        "each": (),
        "written_name": contrast.name,
        "at": levels,
    }
    return Repetition.model_construct(None, **dict(contrast) | changes)
