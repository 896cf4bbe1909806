"""An axis with round ticks, and positions along it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from robotrial.report.rounding import Scale

MOST_STEPS = 6  # as many labels as a phone has room for, less one
LONG_LABEL = 5  # characters


@dataclass(frozen=True)
class Axis:
    values: tuple[float, ...]
    """The ticks. The first and last are the axis' ends."""

    @classmethod
    def around(cls, values: Iterable[float | None], reach: float = math.inf) -> "Axis":
        """An axis that holds the values with a margin. The margin ends at +/- `reach`."""
        known = [value for value in values if value is not None and math.isfinite(value)]
        low, high = min(known, default=0.0), max(known, default=0.0)
        flat = high - low <= 1e-9 * max(abs(low), abs(high))
        margin = (abs(low) / 10 or 0.1) if flat else (high - low) / 50
        low, high = max(low - margin, min(low, -reach)), min(high + margin, max(high, reach))
        # matplotlib gives the same ticks, but importing it would slow every `verdict` and `score`.
        power = math.floor(math.log10(high - low)) - 1
        for step in (Decimal(n).scaleb(power) for n in (1, 2, 5, 10, 20, 50, 100, 200)):
            first, last = math.floor(low / float(step)), math.ceil(high / float(step))
            if last - first <= MOST_STEPS:
                break
        return cls(tuple(float(n * step) for n in range(first, last + 1)))

    @classmethod
    def from_zero(cls, values: Iterable[float | None]) -> "Axis":
        """An axis that starts at zero, for a quantity that is never negative."""
        return cls(tuple(tick for tick in cls.around([0.0, *values]).values if tick >= 0))

    def position(self, value: float) -> float:
        """Where the value lies, from 0 at the left end to 1 at the right."""
        low, high = self.values[0], self.values[-1]
        return min(1.0, max(0.0, (value - low) / (high - low)))

    def point(self, value: float | None) -> float | None:
        return None if value is None or not math.isfinite(value) else self.position(value)

    def span(self, low: float | None, high: float | None) -> tuple[float, float] | None:
        if low is None or high is None or not math.isfinite(high - low):
            return None
        return self.position(low), self.position(high)

    def ticks(self, scale: Scale) -> tuple[tuple[float, str], ...]:
        """Each tick's position and label. Where labels are long, every other one is left out."""
        ticks = [(self.position(value), scale.exact(value)) for value in self.values]
        crowded = max(len(text) for _, text in ticks) > LONG_LABEL
        first = self.values.index(0) % 2 if 0 in self.values else 0
        return tuple(ticks[first::2] if crowded and len(ticks) > 3 else ticks)


RATE_AXIS = Axis((0.0, 0.25, 0.5, 0.75, 1.0))
