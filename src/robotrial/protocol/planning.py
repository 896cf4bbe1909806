"""What a protocol assumes for planning. None of it affects a verdict."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Annotated, Any

from pydantic import Field, PlainValidator, model_validator

from robotrial.errors import InputError
from robotrial.protocol.fields import Label, ProtocolTable

LOWEST_POWER = 0.5
HIGHEST_POWER = 0.999


def _rate(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{value!r} is not a rate. Write a fraction from 0 to 1: 0.55 for 55%.")
    return float(value)


def _rate_or_rates(value: Any) -> float | dict[str, float]:
    if isinstance(value, dict):
        return {str(level): _rate(rate) for level, rate in value.items()}
    return _rate(value)


Rate = Annotated[float, PlainValidator(_rate, json_schema_input_type=float)]
LevelRate = Annotated[
    float | dict[str, float],
    PlainValidator(_rate_or_rates, json_schema_input_type=float | dict[str, float]),
]
Positive = Annotated[float, Field(strict=True, gt=0, le=1e9)]
Spread = Annotated[float, Field(strict=True, ge=0, le=1e9)]
Mean = Annotated[float, Field(strict=True, ge=-1e12, le=1e12)]


class Planning(ProtocolTable):
    """The `[plan]` table."""

    power: Annotated[float, Field(ge=LOWEST_POWER, le=HIGHEST_POWER)] = 0.8
    """The chance of support that the study should have."""
    seconds_per_trial: Positive | None = None
    """The time of one trial with its reset."""
    budget_hours: Positive | None = None
    """The robot time that is available."""

    @model_validator(mode="after")
    def _budget_needs_seconds(self) -> "Planning":
        if self.budget_hours is not None and self.seconds_per_trial is None:
            raise InputError(
                "budget_hours needs seconds_per_trial: the time of one trial with its reset."
            )
        return self


class Assumption(ProtocolTable):
    """A claim's `assume` table."""

    rate: Rate | None = None
    """For a claim without `compare`."""
    rates: dict[Label, LevelRate] | None = None
    """By compared level; for two factors, by the first one's level and then the second's.
    For a claim with `first` and `second`, by those two words."""
    correlation: Annotated[float, Field(strict=True, ge=0, le=1)] | None = None
    """Of two outcomes from the same reset."""
    run_sd: Spread | None = None
    """Of the true success rate, or of a metric's mean, across training runs."""
    mean: Mean | None = None
    """In place of `rate`, for a numeric metric."""
    means: dict[Label, Mean | dict[Label, Mean]] | None = None
    """In place of `rates`, for a numeric metric. Give both to see what it saves over success."""
    sd: Positive | None = None
    """Of a numeric metric between the trials of one checkpoint. By default, the pilot's."""
    task_sd: Spread | None = None
    """Of the true effect between tasks, where `tasks = "sample"`."""

    def side_rates(self, compare: Mapping[str, Sequence[str]]) -> tuple[float, ...] | None:
        """One rate for each combination of compared levels, in order; None if none is assumed."""
        return _by_side("rate", self.rate, self.rates, compare)

    def side_means(self, compare: Mapping[str, Sequence[str]]) -> tuple[float, ...] | None:
        """As `side_rates`, for a numeric metric."""
        return _by_side("mean", self.mean, self.means, compare)

    def without(self, levels: Collection[str]) -> "Assumption":
        """What is left for a claim that does not compare these levels."""
        tables = {"rates": self.rates, "means": self.means}
        kept = {
            key: {level: value for level, value in table.items() if level not in levels}
            for key, table in tables.items()
            if table
        }
        return self.model_copy(update=kept)


def _by_side(
    key: str,
    single: float | None,
    by_level: Mapping[str, float | dict[str, float]] | None,
    compare: Mapping[str, Sequence[str]],
) -> tuple[float, ...] | None:
    if single is None and by_level is None:
        return None
    given: dict[tuple[str, ...], float] = {} if single is None else {(): single}
    for level, value in (by_level or {}).items():
        if isinstance(value, dict):
            given |= {(level, inner): number for inner, number in value.items()}
        else:
            given[(level,)] = value
    sides = list(product(*compare.values()))
    if set(given) != set(sides):
        raise InputError(
            f"assume gives {_written(key, list(given))}, which does not match what the claim "
            f"compares. Write assume = {{ {_written(key, sides)} }}."
        )
    return tuple(given[side] for side in sides)


def _written(key: str, sides: Sequence[tuple[str, ...]]) -> str:
    named = ", ".join(f"{'.'.join(side)} = ..." for side in sides if side)
    parts = [f"{key} = ..."] if () in sides else []
    if named:
        parts.append(f"{key}s = {{ {named} }}")
    return ", ".join(parts) or f"no {key}s"
