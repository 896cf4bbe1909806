"""Numbers as text, rounded so that none lands on or across a value that matters."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

MINUS = "\N{MINUS SIGN}"
MISSING = "missing"
NOISE = Decimal("1e-12")  # relative: what floating-point sums leave of an exact zero or one
WIDEST_RATIO = 1e9  # between rows; it keeps three digits of the smallest above the noise
LONGEST_FIXED = 12  # characters; longer numbers are written with an exponent
_WIDE = Context(prec=1000, rounding=ROUND_HALF_UP)


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How one quantity is written."""

    factor: int = 1
    symbol: str = ""
    unit: str = ""
    signed: bool = False
    decimals: int = 1
    magnitude: float = 1.0
    landmarks: tuple[Decimal, ...] = (Decimal(0),)
    """A value gets as many digits as it takes to stay on its own side of each of these."""

    def number(self, value: float | None, *, strict: bool = False, extra: int = 0) -> str:
        """The value as text, without its unit.

        `strict` keeps even floating-point noise, for a value that a rule compared as it is.
        """
        if value is None or not math.isfinite(value):
            return MISSING
        true = _decimal(value) if strict else self._denoised(_decimal(value))
        decimals = self.decimals + extra
        while self._sides(shown := self._rounded(true, decimals)) != self._sides(true):
            decimals += 1
        return self._written(self._rounded(shown, decimals) * self.factor, decimals)

    def amount(self, value: float | None) -> str:
        """The number with its unit."""
        text = self.number(value)
        return f"{text} {self.unit}" if self.unit and text != MISSING else text

    def interval(self, low: float | None, high: float | None, *, strict: bool = False) -> str:
        if low is None or high is None or not math.isfinite(high - low):
            return MISSING
        extra = 0
        while True:
            ends = [self.number(end, strict=strict, extra=extra) for end in (low, high)]
            if ends[0] != ends[1] or self.is_point(low, high):
                return " to ".join(ends)
            extra += 1

    def is_point(self, low: float, high: float) -> bool:
        close = abs(high - low) <= float(NOISE) * self.magnitude
        return close or self._denoised(_decimal(low)) == self._denoised(_decimal(high))

    def exact(self, value: Fraction | float) -> str:
        """A threshold or a tick, with all its digits and no more."""
        scaled = (_decimal(value) * self.factor).normalize()
        return self._written(scaled, max(0, -int(scaled.as_tuple().exponent)))

    def _denoised(self, value: Decimal) -> Decimal:
        nearest = min(self.landmarks, key=lambda landmark: abs(landmark - value))
        return nearest if abs(nearest - value) <= NOISE * _decimal(self.magnitude) else value

    def _rounded(self, value: Decimal, decimals: int) -> Decimal:
        return value.quantize(
            Decimal(1).scaleb(-decimals - round(math.log10(self.factor))), context=_WIDE
        )

    def _sides(self, value: Decimal) -> list[Decimal]:
        return [value.compare(landmark) for landmark in self.landmarks]

    def _written(self, value: Decimal, decimals: int) -> str:
        size = abs(value)
        digits = f"{size:.{decimals}f}"
        if len(digits) > LONGEST_FIXED:
            digits = min(digits, f"{size.normalize():e}" if size else "0", key=len)
        sign = MINUS if value < 0 else "+" if self.signed and value > 0 else ""
        return sign + digits + self.symbol


def rate_scale(thresholds: Iterable[Fraction] = ()) -> Scale:
    return Scale(factor=100, symbol="%", landmarks=_landmarks(0, 1, *thresholds))


def points_scale(thresholds: Iterable[Fraction] = (), *, signed: bool = True) -> Scale:
    """Differences of rates, in percentage points."""
    landmarks = _landmarks(-1, 0, 1, *thresholds)
    return Scale(factor=100, unit="points", signed=signed, landmarks=landmarks)


def metric_scale(
    values: Iterable[float | None],
    unit: str | None,
    *,
    signed: bool = False,
    thresholds: Iterable[Fraction] = (),
) -> Scale:
    """A scale that shows three digits of the largest value, and at least two of the spread."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    magnitude = max((abs(value) for value in known), default=0.0) or 1.0
    decimals = 2 - math.floor(math.log10(magnitude))
    if known and (spread := max(known) - min(known)) > magnitude * 1e-6:
        decimals = max(decimals, 1 - math.floor(math.log10(spread)))
    return Scale(
        unit=unit or "",
        signed=signed,
        decimals=max(0, decimals),
        magnitude=magnitude,
        landmarks=_landmarks(0, *thresholds),
    )


def typical_scale(rows: Iterable[Sequence[float | None]], *, signed: bool = False) -> Scale:
    """One scale for a column: that of its median row. Each row is an estimate and its ends."""
    scales = [metric_scale(row, None, signed=signed) for row in rows if row[0]]
    if not scales:
        return metric_scale((), None, signed=signed)
    typical = sorted(scales, key=lambda scale: scale.decimals)[len(scales) // 2]
    # Beside simulations that diverged, a whole row could pass for noise and be written as zero.
    smallest = min(scale.magnitude for scale in scales)
    return replace(typical, magnitude=min(typical.magnitude, smallest * WIDEST_RATIO))


def percent(confidence: float) -> str:
    return rate_scale().exact(confidence)


def _landmarks(*values: Fraction | int) -> tuple[Decimal, ...]:
    return tuple(_decimal(value) for value in values)


def _decimal(value: Fraction | float) -> Decimal:
    """The shortest decimal that reads back as the float, so that 0.1 is one tenth."""
    return Decimal(repr(float(value)))
