"""A claim that sets one level against every other, read as one claim for each rival.

A study is supported only when all its claims are, so these need no adjustment for their number
(Berger 1982, Technometrics 24). Planning, checks and looks take them as any other claims.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from robotrial.errors import suggest
from robotrial.protocol.places import Place, ProtocolError

if TYPE_CHECKING:
    from robotrial.protocol.schema import Claim, Protocol, Setup

Factors = Mapping[str, Mapping[str, "Setup"]]


def for_each_rival(claims: Iterable["Claim"], setup: "Setup", factors: Factors) -> list["Claim"]:
    """The claims, with one for each rival in place of each that has `against_all`. One that names
    no level with a rival stays as it is, for `check_against_all` to refuse."""
    expanded = []
    for claim in claims:
        rivals = [] if claim.compare else _rivals(claim, setup, factors)
        expanded += [_against(claim, rival, rivals) for rival in rivals] or [claim]
    return expanded


def whole_name(claim: "Claim") -> str | None:
    """For a claim against one of several rivals: the name that the protocol gives them all."""
    if not (claim.against_all and claim.compare):
        return None
    ((_, rival),) = claim.compare.values()
    return claim.name.removesuffix(_suffix(rival))


def as_written(claims: Iterable["Claim"]) -> Iterator[tuple[int, "Claim"]]:
    """Each claim, with the position of the `[[claims]]` table that it comes from."""
    position, last = -1, None
    for claim in claims:
        name = whole_name(claim)
        position += name is None or name != last
        last = name
        yield position, claim


def check_against_all(protocol: "Protocol", claim: "Claim", place: Place) -> None:
    """Refuse a claim whose `against_all` gave no rival."""
    if claim.compare or not claim.against_all:
        return
    place = (*place, "against_all")
    if len(claim.against_all) > 1:
        raise ProtocolError(place, 'name one level of one factor, and any others in "where".')
    ((factor, level),) = claim.against_all.items()
    if factor not in protocol.factors:
        raise ProtocolError(
            place, f'"{factor}" is not a factor. {suggest(factor, protocol.factors)}'
        )
    if level not in (levels := protocol.factors[factor]):
        raise ProtocolError(place, f'"{level}" is not a level. {suggest(level, levels)}')
    raise ProtocolError(
        place, f'"{level}" has no rival, as a reference is none. Add a level to {factor}.'
    )


def _rivals(claim: "Claim", setup: "Setup", factors: Factors) -> list[str]:
    if len(claim.against_all) != 1:
        return []
    ((factor, ours),) = claim.against_all.items()
    levels = factors.get(factor, {})
    return [
        level
        for level, own in (levels.items() if ours in levels else ())
        if level != ours and not (own if "reference" in own.model_fields_set else setup).reference
    ]


def _against(claim: "Claim", rival: str, rivals: list[str]) -> "Claim":
    ((factor, ours),) = claim.against_all.items()
    changes: dict[str, object] = {
        "name": claim.name + _suffix(rival),
        "compare": {factor: (ours, rival)},
    }
    if claim.assume:
        changes["assume"] = claim.assume.without(set(rivals) - {rival})
    return claim.model_copy(update=changes)


def _suffix(rival: str) -> str:
    return f", against {rival}"
