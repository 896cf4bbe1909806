"""One claim to be planned, from flags or from a protocol."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from robotrial.analysis.planning.budget import Cost
from robotrial.analysis.planning.design import PlannedDesign
from robotrial.analysis.planning.engines import Engine, engine_for
from robotrial.analysis.planning.notes import PlanNote
from robotrial.analysis.planning.results import Source, VerdictChances
from robotrial.analysis.planning.truths import Truth
from robotrial.protocol.rules import Rule


@dataclass(frozen=True, kw_only=True)
class PlanQuestion:
    name: str | None = None
    design: PlannedDesign
    truth: Truth
    source: Source | None
    """None where no rates are known. `truth` is then 50% a side, where outcomes vary most."""
    supported_if: Rule
    refuted_if: Rule | None
    target_power: float
    trials: int | None
    cost: Cost | None = None
    assumptions: tuple[PlanNote, ...] = ()

    @cached_property
    def engine(self) -> Engine:
        return engine_for(self.design, self.truth)

    @property
    def effect_span(self) -> tuple[Fraction, Fraction]:
        return self.truth.first_side_span if self.source else self.truth.span

    def at_effect(self, effect: Fraction) -> Truth:
        """The rates with this effect. A known baseline stays; unknown rates centre on 50%."""
        return self.truth.moving_first(effect) if self.source else self.truth.moving_all(effect)

    def power(self, trials: int, truth: Truth | None = None) -> float:
        return float(self.engine.chances([self.supported_if], [truth or self.truth], trials)[0, 0])

    def outcomes(self, truths: list[Truth], trials: int) -> tuple[VerdictChances, ...]:
        if not truths:
            return ()
        rules = [rule for rule in (self.supported_if, self.refuted_if) if rule]
        return tuple(
            VerdictChances(
                rates=truth.floats,
                effect=float(truth.effect),
                supported=float(chances[0]),
                refuted=float(chances[1]) if self.refuted_if else None,
                inconclusive=max(0.0, 1 - float(chances.sum())) if self.refuted_if else None,
            )
            for truth, chances in zip(
                truths, self.engine.chances(rules, truths, trials), strict=True
            )
        )
