"""A claim with `against_all`, put together again from its parts to be told as one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from robotrial.analysis.results import ClaimResult, Verdict
from robotrial.protocol.rules import Rule

_WORST_FIRST = (
    Verdict.INCOMPLETE,
    Verdict.INVALID,
    Verdict.REFUTED,
    Verdict.INCONCLUSIVE,
    Verdict.SUPPORTED,
)


@dataclass(frozen=True, kw_only=True)
class WholeClaim(ClaimResult):
    """It has the verdict and the numbers of its deciding part: the one with the worst verdict, and
    among those the one against the strongest rival."""

    parts: tuple[ClaimResult, ...]


def as_one(claims: Sequence[ClaimResult]) -> tuple[ClaimResult, ...]:
    """The claims as the protocol writes them. A part against a post hoc rival stays apart."""
    groups: dict[str | int, list[ClaimResult]] = {}
    for position, claim in enumerate(claims):
        whole = None if claim.post_hoc else claim.part_of
        groups.setdefault(whole or position, []).append(claim)
    return tuple(_whole(parts) if parts[1:] else parts[0] for parts in groups.values())


def _whole(parts: Sequence[ClaimResult]) -> WholeClaim:
    # The rule is on the upper end where less is better, as with time.
    ends = {quantity for quantity, _, _ in Rule.parse(parts[0].supported_if).thresholds}
    sign = -1 if "upper" in ends and "lower" not in ends else 1
    deciding = min(parts, key=lambda p: (_WORST_FIRST.index(p.verdict), sign * (p.estimate or 0)))
    return replace(WholeClaim(**vars(deciding), parts=tuple(parts)), name=str(deciding.part_of))
