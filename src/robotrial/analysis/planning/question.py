"""One claim to be planned, from flags or from a protocol."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from robotrial.analysis.planning.boundaries import StoppingRule
from robotrial.analysis.planning.budget import Cost
from robotrial.analysis.planning.design import PlannedDesign
from robotrial.analysis.planning.engines import Enumeration, Simulation, engine_for
from robotrial.analysis.planning.notes import PlanNote
from robotrial.analysis.planning.results import Source, VerdictChances
from robotrial.analysis.planning.sequential import Sequential
from robotrial.analysis.planning.truths import Truth
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.stopping import Look
from robotrial.stats.intervals import critical_z
from robotrial.stats.power.search import LARGEST_SEARCHED, SizeSearch

# Where the search for a size starts. A cap is a multiple of the size that needs no looks.
_USUAL_SIZE, _USUAL_CAP = 100, 1.35


@dataclass(frozen=True, kw_only=True)
class PlanQuestion:
    name: str | None = None
    metric: str = SUCCESS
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
    stopping: StoppingRule | None = None
    frozen_looks: tuple[Look, ...] = ()
    """Those of a lock, which stand in for the ones that `stopping` gives at their cap."""

    @cached_property
    def engine(self) -> Enumeration | Simulation | Sequential:
        """A metric and sampled tasks are simulated on the normal model, looks or no looks."""
        if self.stopping or self.design.numeric or self.design.samples_tasks:
            return self.sequential
        return engine_for(self.design, self.truth)

    @cached_property
    def sequential(self) -> Sequential:
        return Sequential(self.name or "", self.supported_if, self.design, self.looks_at)

    def looks_at(self, cap: int) -> tuple[Look, ...]:
        if self.stopping is None:
            return (Look(resets=cap, support_z=critical_z(self.design.confidence), futility_z={}),)
        frozen = self.frozen_looks
        return frozen if frozen and frozen[-1].resets == cap else self.stopping.looks(cap)

    @cached_property
    def fixed(self) -> "PlanQuestion":
        """The same question for a study that runs every reset."""
        return replace(self, stopping=None) if self.stopping else self

    @cached_property
    def needed(self) -> SizeSearch:
        """The size that reaches the target power. For a study with looks, it is the cap."""
        if not isinstance(self.engine, Sequential):
            return self.engine.search(self.supported_if, self.truth, self.target_power)
        guess = self.trials or _USUAL_SIZE
        if self.stopping:
            guess = round(_USUAL_CAP * (self.fixed.needed.first or LARGEST_SEARCHED))
        return self.engine.search(self.truth, self.target_power, guess)

    def studies(self, trials: int | None) -> int | None:
        """How many are simulated at this size. None where chances are exact."""
        engine = self.engine
        if isinstance(engine, Sequential):
            return None if engine.is_exact(trials or 1) else engine.studies
        return engine.studies if isinstance(engine, Simulation) else None

    def noting(self, *notes: PlanNote) -> "PlanQuestion":
        return replace(self, assumptions=(*self.assumptions, *notes))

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
        if self.stopping:
            endings = self.sequential.endings(rules, truths, trials)
            found, resets = endings[:, :-1], endings[:, -1].tolist()
        else:
            found, resets = self.engine.chances(rules, truths, trials), [None] * len(truths)
        return tuple(
            VerdictChances(
                rates=truth.floats,
                effect=float(truth.effect),
                supported=float(chances[0]),
                refuted=float(chances[1]) if self.refuted_if else None,
                inconclusive=max(0.0, 1 - float(chances.sum())) if self.refuted_if else None,
                mean_trials=mean,
            )
            for truth, chances, mean in zip(truths, found, resets, strict=True)
        )
