"""Numbers that are reduced from a trace, and those that every study of latency gets."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field, model_validator

from robotrial.errors import InputError
from robotrial.protocol.fields import Channel, Table, Text

Bound = Annotated[float, Field(strict=True)]


class Metric(Table):
    """One number an episode, reduced from a per-step channel."""

    channel: Channel
    """What is read at each step: a name such as `info.force`, or a step rule."""
    reduce: Literal["last", "min", "max", "mean", "rms", "sum", "change", "fraction", "correlation"]
    """How the steps become one number."""
    during: Channel | None = None
    """A step rule that selects the steps of a `sum` or a `change`."""
    against: Channel | None = None
    """The second channel of a `correlation`."""
    unit: Text | None = None
    """The unit that the report shows."""
    range: tuple[Bound, Bound] | None = None
    """The least and the most that it can be, at which a claim counts an episode with no value."""

    @model_validator(mode="after")
    def _second_channel_fits(self) -> "Metric":
        if self.during is not None and self.reduce not in ("sum", "change"):
            raise InputError(
                f'"during" goes with reduce = "sum" or "change", not "{self.reduce}", which has '
                "no value when the other channel never holds."
            )
        if (self.against is None) == (self.reduce == "correlation"):
            raise InputError('reduce = "correlation" and "against" go together. Give both.')
        if self.range is not None and self.range[0] >= self.range[1]:
            raise InputError(f"range = {list(self.range)} is empty. Write [least, most].")
        return self


# Channel, reduction and unit. The first seven are the causal chain from delay to lost time.
_LATENCY = {
    "realised_latency": ("latency.realised_ms", "mean", "ms"),
    "staleness": ("latency.staleness_ms", "mean", "ms"),
    "chunk_disagreement": ("latency.disagreement", "mean", None),
    "switch_discontinuity": ("latency.discontinuity", "mean", None),
    "rms_jerk": ("motion.jerk", "rms", "m/s\N{SUPERSCRIPT THREE}"),
    "recovery_count": ("motion.retries", "last", None),
    "completion_time": ("motion.completion_s", "last", "s"),
    "deadline_miss_rate": ("latency.missed", "mean", None),
    "request_rate": ("latency.requested", "mean", "a step"),
    "late_tick_rate": ("latency.late", "mean", None),
    "prediction_error": ("latency.surprise_ms", "mean", "ms"),
    "prediction_coverage": ("latency.surprise_ms <= 0", "mean", None),
    "disagreement_correlation": ("latency.disagreement", "correlation", None),
}
LATENCY_METRICS = tuple(_LATENCY)
CAUSAL_CHAIN = LATENCY_METRICS[:7]
PIVOT_METRICS = LATENCY_METRICS[-3:]


@cache
def latency_metrics() -> dict[str, Metric]:
    return {
        name: Metric.model_validate(
            {"channel": channel, "reduce": reduce, "unit": unit}
            | ({"against": "latency.discontinuity"} if reduce == "correlation" else {})
        )
        for name, (channel, reduce, unit) in _LATENCY.items()
    }
