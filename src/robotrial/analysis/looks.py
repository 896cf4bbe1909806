"""A study's claims at one planned look: whether they are settled, and how near they are to it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

from robotrial.analysis.answers import AnsweredContrast, answer
from robotrial.analysis.contrasts import claim_verdict
from robotrial.analysis.estimation import deciding_findings
from robotrial.analysis.grid import Grid
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.results import Verdict
from robotrial.analysis.table import TrialTable
from robotrial.protocol.expressions import OPERATORS, Comparison, evaluate
from robotrial.protocol.rules import Number
from robotrial.protocol.schema import Analysis, Claim
from robotrial.protocol.stopping import Look

FURTHEST_Z = 6.0  # Evidence beyond this quantile, either way, is shown at it.
Z_DECIMALS = 2


def confidence_at(z: float) -> float:
    """The two-sided level of an interval that reaches to this quantile of the normal."""
    return 2 * NormalDist().cdf(abs(z)) - 1


@dataclass(frozen=True, eq=False)
class ClaimAtLook:
    """One claim, on the trials that a look reads."""

    claim: Claim
    look: Look
    answered: AnsweredContrast
    verdict: Verdict

    @property
    def is_supported(self) -> bool:
        return self.verdict is Verdict.SUPPORTED

    @property
    def is_futile(self) -> bool:
        """Whether support has become too unlikely to wait for."""
        z = self.look.futility_z.get(self.claim.name)
        return not self.is_supported and z is not None and self._meets(z) is False

    @cached_property
    def is_settled(self) -> bool:
        return self.is_supported or self.is_futile

    @cached_property
    def z(self) -> float | None:
        """The largest quantile at which the interval meets the rule for support."""
        if self._meets(1.0) is None:
            return None
        low, high = -FURTHEST_Z, FURTHEST_Z
        while high - low > 10**-Z_DECIMALS / 2:
            middle = (low + high) / 2
            low, high = (middle, high) if self._meets(middle) else (low, middle)
        return round((low + high) / 2, Z_DECIMALS) + 0.0

    def ends(self, z: float) -> tuple[Number, Number] | None:
        """The interval at a quantile. Below zero its ends change places. None if it has none."""
        finding = self.answered.finding
        if finding.estimate is None:
            return None
        if z == 0:
            return (finding.estimate, finding.estimate) if math.isfinite(finding.lower) else None
        (finding,) = deciding_findings([self.answered.question], confidence_at(z))
        if not (math.isfinite(finding.lower) and math.isfinite(finding.upper)):
            return None
        return (finding.lower, finding.upper) if z > 0 else (finding.upper, finding.lower)

    def _meets(self, z: float) -> bool | None:
        """Whether the interval at `z` is as the rule for support wants it, whatever the rule wants
        of the estimate."""
        if (ends := self.ends(z)) is None:
            return None
        values = dict(zip(("lower", "upper"), ends, strict=True))

        def holds_for(estimate: Number) -> bool:
            def test(c: Comparison) -> bool:
                return bool(OPERATORS[c.op](values.get(c.name.key, estimate), c.value))

            return bool(evaluate(self.claim.supported_if.expression, test))

        named = [n for name, _, n in self.claim.supported_if.thresholds if name == "estimate"]
        between = [(a + b) / 2 for a in named for b in named]
        estimates: list[Number] = [-math.inf, *between, math.inf]
        return any(map(holds_for, estimates))


def claims_at(
    look: Look, table: TrialTable, claims: Sequence[Claim], settings: Analysis
) -> Iterator[ClaimAtLook]:
    """Each claim as `analyse` would decide it on this table, at the look's level."""
    confidence = confidence_at(look.support_z)
    grid, outcomes = Grid(table), Outcomes(table, "confirmatory", "missing")
    selections = [grid.select(claim) for claim in claims]
    answers = answer(selections, outcomes, settings.model_copy(update={"confidence": confidence}))
    for claim, selection in zip(claims, selections, strict=True):
        verdict, _ = claim_verdict(claim, answers[selection], outcomes, confidence)
        yield ClaimAtLook(claim, look, answers[selection], verdict)
