"""Designs that are not full factorials: the combinations left out, and what that rules out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from robotrial.protocol.conditions import Condition
from robotrial.protocol.places import Place, ProtocolError
from robotrial.protocol.schema import Contrast, Protocol
from robotrial.protocol.selection import label, repeated


def check_skips(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """An average gives each level one weight on every side, so it can spare no cell."""
    if not protocol.skip:
        return
    averaged = {}
    for factor, levels in protocol.factors.items():
        for level in levels:
            if all(c.levels[factor] != level for c in conditions):
                raise ProtocolError(
                    ("skip",), f'no condition is left with {factor} = "{level}". Skip fewer.'
                )
        primary = dict.fromkeys(c.levels[factor] for c in conditions if not c.setup.reference)
        averaged[factor] = tuple(primary or levels)
    present = {condition.key for condition in conditions}
    for place, estimate in _estimates(protocol):
        for needed in _needed(estimate, averaged):
            if frozenset(needed.items()) not in present:
                raise ProtocolError(place, _refusal(estimate, needed, averaged))


def _estimates(protocol: Protocol) -> Iterator[tuple[Place, Contrast]]:
    for table in ("claims", "contrasts"):
        for position, written in enumerate(getattr(protocol, table)):
            for estimate in repeated([written], protocol.factors):
                yield (table, position), estimate


def _needed(estimate: Contrast, averaged: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    others = {f: estimate.fixed.get(f, averaged[f]) for f in averaged if f not in estimate.compared}
    for side, stratum in product(estimate.sides, product(*others.values())):
        levels = dict(zip((*estimate.compared, *others), (*side, *stratum), strict=True))
        yield {factor: levels[factor] for factor in averaged}


def _refusal(
    estimate: Contrast, skipped: Mapping[str, str], averaged: Mapping[str, Sequence[str]]
) -> str:
    ranging = [
        factor
        for factor, levels in averaged.items()
        if factor not in estimate.compared and len(estimate.fixed.get(factor, levels)) > 1
    ]
    needs = f'it needs the condition "{label(skipped)}", which "skip" leaves out.'
    if not ranging:
        return f"{needs} Choose other levels, or run that condition."
    return (
        f"{needs} Without it, the average over {' and '.join(ranging)} would cover unlike sets of "
        'conditions. In "where", name levels that every side has.'
    )
