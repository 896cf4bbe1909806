"""The true success rates that a plan supposes, and the ways it varies them."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

Kind = Literal["rate", "difference", "difference of differences"]

SIGNS: dict[int, tuple[int, ...]] = {1: (1,), 2: (1, -1), 4: (1, -1, -1, 1)}
KINDS: dict[int, Kind] = {1: "rate", 2: "difference", 4: "difference of differences"}


def as_written(number: float) -> Fraction:
    """The decimal that was typed: 0.65 - 0.55 is then exactly the 0.10 of a rule."""
    return Fraction(repr(float(number)))


@dataclass(frozen=True)
class Truth:
    """The true rate of each side of an estimate, the first side first."""

    rates: tuple[Fraction, ...]

    @classmethod
    def of(cls, *rates: float) -> "Truth":
        return cls(tuple(as_written(rate) for rate in rates))

    @property
    def floats(self) -> tuple[float, ...]:
        return tuple(float(rate) for rate in self.rates)

    @property
    def compared(self) -> tuple[float, float]:
        """The two rates that a correlation is about: the first compared factor's two levels."""
        return self.floats[0], self.floats[len(self.rates) // 2]

    @property
    def signs(self) -> tuple[int, ...]:
        return SIGNS[len(self.rates)]

    @property
    def effect(self) -> Fraction:
        """What the estimate estimates; for one side, its rate."""
        return Fraction(sum(sign * rate for sign, rate in zip(self.signs, self.rates, strict=True)))

    @property
    def span(self) -> tuple[Fraction, Fraction]:
        """The effects that any rates can have."""
        return Fraction(-self.signs.count(-1)), Fraction(self.signs.count(1))

    @property
    def first_side_span(self) -> tuple[Fraction, Fraction]:
        """The effects that the first side can bring about alone."""
        least = self.effect - self.rates[0]
        return least, least + 1

    def moving_first(self, effect: Fraction) -> "Truth":
        return replace(self, rates=(self.rates[0] + effect - self.effect, *self.rates[1:]))

    def moving_all(self, effect: Fraction) -> "Truth":
        """Share the change equally among the sides that have room, which keeps two sides' mean."""
        truth = self
        for _ in self.rates:
            gap = effect - truth.effect
            pushes = [sign if gap > 0 else -sign for sign in self.signs]
            pairs = list(zip(truth.rates, pushes, strict=True))
            step = abs(gap) / max(1, sum(rate != (push > 0) for rate, push in pairs))
            truth = Truth(tuple(_clipped(rate + push * step) for rate, push in pairs))
        return truth

    def shifted(self, offset: Fraction) -> "Truth":
        return Truth(tuple(rate + offset for rate in self.rates))

    @property
    def possible(self) -> bool:
        return all(0 <= rate <= 1 for rate in self.rates)


@dataclass(frozen=True)
class Means(Truth):
    """The true mean of a numeric metric on each side. No range holds them in."""

    reach: Fraction = Fraction(100)
    """How far from zero an effect is sought."""

    @property
    def span(self) -> tuple[Fraction, Fraction]:
        return -self.reach, self.reach

    @property
    def first_side_span(self) -> tuple[Fraction, Fraction]:
        return self.span

    def moving_all(self, effect: Fraction) -> Truth:
        return self.moving_first(effect)


def _clipped(rate: Fraction) -> Fraction:
    return min(max(rate, Fraction(0)), Fraction(1))
