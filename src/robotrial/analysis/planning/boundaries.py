"""The looks of a study that may stop early, with boundaries that hold its false positives.

They follow from the cap, the claims' rules and intervals, the confidence and the target power.
Assumed rates have no say in them. docs/stopping-design.md has the method.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from robotrial.analysis.methods import design_of
from robotrial.analysis.planning.design import PlannedDesign
from robotrial.analysis.planning.layout import blank_grid, lay_out
from robotrial.errors import InputError
from robotrial.extensions import interval_method
from robotrial.protocol.conditions import Condition
from robotrial.protocol.expressions import Comparison, Expression
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import Protocol
from robotrial.protocol.stopping import MOST_LOOKS, Look
from robotrial.stats.checks import Floats
from robotrial.stats.crossed import CROSSED_T
from robotrial.stats.sequential.counts import Bound, rare_corner, worst_level
from robotrial.stats.sequential.normal import EARLY, LATE, Shapes, least_scale

EXACT_UP_TO = {"one rate": 5000, "paired": 400, "unpaired": 400}
"""The largest cap whose every outcome is summed. With two counts, time grows as its cube."""

_SMALL_TWIN = 200  # the cap of the study that stands for one too large to sum
# The limit on summing its rare outcomes: resets times places, where a reset alone costs as much
# as `_OVERHEAD` places.
_MOST_STEPS, _OVERHEAD = 200_000_000, 5000
_BETWEEN_NULLS = 0.998  # of the level, which leaves room for a peak between two null points
_HOPELESS_Z = 5.5  # A look that would need more than this is not taken.

# Fewest resets at a look. A t interval needs some to know the spread, and more if it is skewed,
# as one mean may be and a difference under the null seldom is.
_FEWEST_FOR_RATES, _FEWEST_FOR_DIFFERENCE, _FEWEST_FOR_MEAN = 5, 10, 30


@dataclass(frozen=True)
class WatchedClaim:
    """What the boundaries need to know of a claim."""

    name: str
    supported_if: Rule
    design: PlannedDesign

    def __post_init__(self) -> None:
        rule = self.supported_if
        numbers = sorted(number for _, _, number in rule.thresholds)
        between = ((a + b) / 2 for a in numbers for b in numbers)
        estimates = (numbers[0] - 1, *between, numbers[-1] + 1)
        if not self.bounds or any(rule.holds(x, -math.inf, math.inf) for x in estimates):
            raise InputError(
                f'"{rule}" can hold however wide the interval is, so a study could stop on the '
                'luck of its first trials. Bound the interval in every case, as "lower > 0" does, '
                "or do not stop early."
            )
        method = self.design.interval
        if method != CROSSED_T and not interval_method(method).monotone:
            raise InputError(
                f'the interval "{method}" is too erratic on a few trials to stop a study. Leave '
                "`interval` out, or do not stop early."
            )

    @property
    def bounds(self) -> tuple[Bound, ...]:
        return bounds_of(self.supported_if)

    @property
    def can_be_futile(self) -> bool:
        """Whether a narrower interval only helps the rule."""
        return all(
            part.name.key == "estimate" or _bound(part, negated)
            for part, negated in _comparisons(self.supported_if.expression)
        )

    @property
    def fewest_resets(self) -> int:
        if self.design.interval != CROSSED_T:
            return 1
        if not self.design.numeric:
            return _FEWEST_FOR_RATES
        return _FEWEST_FOR_DIFFERENCE if self._compares else _FEWEST_FOR_MEAN

    @property
    def may_be_skewed(self) -> bool:
        """Whether it is the mean of a metric without limits. A t interval then errs on one side,
        and more so at the high levels of early looks."""
        return not self.design.bounded and not self._compares

    @property
    def _compares(self) -> bool:
        return len({cell.side for cell in self.design.cells}) > 1

    @property
    def fixed_df(self) -> int | None:
        """The degrees of freedom of its runs or sampled tasks, to which resets add nothing."""
        counts = [cell.runs for cell in self.design.cells]
        counts.append(self.design.tasks * self.design.samples_tasks)
        return min((count - 1 for count in counts if count > 1), default=None)


@dataclass(frozen=True)
class StoppingRule:
    """All that decides a study's looks, apart from its cap."""

    claims: tuple[WatchedClaim, ...]
    every: int
    power: float
    futility: bool = True

    @property
    def shapes(self) -> Shapes:
        late = any(claim.fixed_df or claim.may_be_skewed for claim in self.claims)
        return LATE if late else EARLY

    @property
    def level(self) -> float:
        return (1 - self.claims[0].design.confidence) / 2

    def sizes(self, cap: int) -> tuple[int, ...]:
        """The resets of each look."""
        step = self.every * math.ceil(cap / (self.every * MOST_LOOKS))
        early = np.arange(step, cap, step)
        single = self.shapes.scale(np.ones(1), self.level)
        hopeful = single * self.shapes.support(early / cap) <= _HOPELESS_Z
        sound = early >= max(claim.fewest_resets for claim in self.claims)
        return (*early[hopeful & sound].tolist(), cap)

    def looks(self, cap: int) -> tuple[Look, ...]:
        return _looks(self, cap)


def looks(
    protocol: Protocol, conditions: Sequence[Condition], post_hoc: Collection[int] = ()
) -> tuple[Look, ...]:
    """The looks that a freeze fixes. There are none without `[stopping]`.

    `post_hoc` has the positions of conditions that were added after an outcome.
    """
    rule = stopping_rule(protocol, conditions, post_hoc)
    return rule.looks(cap_of(conditions, post_hoc)) if rule else ()


def cap_of(conditions: Sequence[Condition], post_hoc: Collection[int] = ()) -> int:
    """The most resets that a study runs in each condition."""
    sizes = {len(c.setup.resets): c.name for i, c in enumerate(conditions) if i not in post_hoc}
    fewest, most = min(sizes), max(sizes)
    if fewest != most:
        raise InputError(
            f'[stopping]: a look reads as many resets of every condition, but "{sizes[fewest]}" '
            f'has {fewest} and "{sizes[most]}" has {most}. Give them equally many, or remove '
            "[stopping]."
        )
    return most


def stopping_rule(
    protocol: Protocol, conditions: Sequence[Condition], post_hoc: Collection[int] = ()
) -> StoppingRule | None:
    """A protocol's `[stopping]` with its claims. One that cannot stop soundly is refused."""
    if protocol.stopping is None:
        return None
    if not protocol.claims:
        raise InputError(
            "[stopping]: a study stops when its claims are settled, and this one has none. Add a "
            "[[claims]] table, or remove [stopping]."
        )
    grid, claims = blank_grid(protocol, conditions, post_hoc), []
    for claim in protocol.claims:
        design = lay_out(protocol, claim, grid).design
        try:
            claims.append(WatchedClaim(claim.name, claim.supported_if, design))
        except InputError as error:
            raise InputError(f'[stopping], claim "{claim.name}": {error}') from None
    stopping = protocol.stopping
    return StoppingRule(tuple(claims), stopping.every, protocol.plan.power, stopping.futility)


@lru_cache(maxsize=64)
def _looks(rule: StoppingRule, cap: int) -> tuple[Look, ...]:
    sizes, shapes = rule.sizes(cap), rule.shapes
    shares = np.array(sizes) / cap
    scale = max(max(_scales(rule, claim, sizes)) for claim in rule.claims)
    support = shapes.support_z(shares, scale)
    futility = shapes.futility_z(shares, scale, shapes.drift(shares, scale, rule.power))
    names = [claim.name for claim in rule.claims if rule.futility and claim.can_be_futile]
    return tuple(
        Look(resets=size, support_z=z, futility_z=dict.fromkeys(names if size < cap else (), low))
        for size, z, low in zip(sizes, support.tolist(), (futility + 0.0).tolist(), strict=True)
    )


def _scales(rule: StoppingRule, claim: WatchedClaim, sizes: tuple[int, ...]) -> Iterator[float]:
    """The last z that each of a claim's bounds needs."""
    shares, method = np.array(sizes) / sizes[-1], claim.design.interval
    lowest = 0 if design_of(method) == "one rate" else -1
    inside = [bound for bound in claim.bounds if lowest < bound.value < 1]
    if claim.fixed_df:
        yield rule.shapes.scale_with_few(shares, rule.level, claim.fixed_df, claim.design.seed)
    elif method == CROSSED_T:
        sets = len({cell.ids for cell in claim.design.simulated_cells(1)})
        yield rule.shapes.scale_with_t(np.array(sizes) * sets, rule.level, claim.design.seed)
    elif not inside:
        yield rule.shapes.scale(shares, rule.level)
    else:
        yield from (_exact_scale(rule.shapes, rule.level, method, b, sizes) for b in inside)


@lru_cache(maxsize=64)
def _exact_scale(
    shapes: Shapes, level: float, method: str, bound: Bound, sizes: tuple[int, ...]
) -> float:
    cap, design = sizes[-1], interval_method(method).design
    shares: Floats = np.array(sizes) / cap
    normal = shapes.scale(shares, level)

    def calibrated(guess: float, *, rare: bool) -> float:
        def false_positives(scale: float) -> float:
            return worst_level(method, bound, sizes, shapes.support_z(shares, scale), rare=rare)

        return least_scale(false_positives, level * _BETWEEN_NULLS, guess, guess * rare)

    if cap <= EXACT_UP_TO[design]:
        return calibrated(normal, rare=False)
    # Whole counts matter where few are expected. A smaller study that expects as few shows by how
    # much the normal boundary must be raised.
    small = tuple(sorted({math.ceil(size * _SMALL_TWIN / cap) for size in sizes}))
    edge = round(bound.value) if design == "one rate" else 0
    half = Fraction(1, 2)
    value = edge + min(max((bound.value - edge) * cap / _SMALL_TWIN, -half), half)
    exact = _exact_scale(shapes, level, method, Bound(bound.end, value), small)
    raised = normal * max(exact / shapes.scale(np.array(small) / _SMALL_TWIN, level), 1)
    steps = cap * (math.prod(rare_corner(design, bound, cap)[1]) + _OVERHEAD)
    return calibrated(raised, rare=True) if steps <= _MOST_STEPS else round(raised, 3)


def bounds_of(rule: Rule) -> tuple[Bound, ...]:
    """The limits that a rule sets to the ends of the interval."""
    found = (_bound(*part) for part in _comparisons(rule.expression))
    return tuple(dict.fromkeys(bound for bound in found if bound))


def _comparisons(part: Expression, negated: bool = False) -> Iterator[tuple[Comparison, bool]]:
    """Each comparison, and whether it stands under an odd number of `not`."""
    if isinstance(part, Comparison):
        yield part, negated
    else:
        for inner in part.parts:
            yield from _comparisons(inner, negated != (part.op == "not"))


def _bound(part: Comparison, negated: bool) -> Bound | None:
    assert isinstance(part.value, Fraction)  # Rule.parse admits nothing else.
    above, below = (">", ">="), ("<", "<=")
    if part.name.key == "lower" and part.op in (below if negated else above):
        return Bound("lower", part.value)
    if part.name.key == "upper" and part.op in (above if negated else below):
        return Bound("upper", part.value)
    return None
