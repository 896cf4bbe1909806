"""The numbers that are taken from a trace: reduced from a channel, counted over stages, or computed
by the study's own code. Also those that every study of latency gets."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from robotrial.errors import InputError
from robotrial.protocol.fields import Channel, ProtocolTable, Reference, Text, is_reference
from robotrial.protocol.steps import StepRule

PROGRESS = "progress"
SECONDS = "seconds"  # of a trial, as its operator timed it
FAILURE_MODE = "failure_mode"
STAGE_COLUMN = "stage_"  # begins the name of a stage's column in a table of trials
MOST_STAGES = 50
UNBOUNDED = (-math.inf, math.inf)

Bound = Annotated[float, Field(strict=True)]


class Metric(ProtocolTable):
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
        _require_range(self.range)
        return self

    @property
    def rules(self) -> tuple[StepRule, ...]:
        """All that it reads of a trace."""
        return tuple(filter(None, (self.channel, self.during, self.against)))

    @property
    def span(self) -> tuple[float, float]:
        """The least and the most that it can be, as stated or as its reduction implies."""
        is_rule = self.channel.channel is None and self.reduce not in ("sum", "change")
        if self.range or self.reduce == "correlation":
            return self.range or (-1, 1)
        if is_rule or self.reduce == "fraction":
            return 0, 1
        return (0, math.inf) if self.reduce == "rms" else UNBOUNDED


class PythonMetric(ProtocolTable):
    """One number an episode, which the study's own code computes from the trace."""

    function: Reference
    """`file.py:function`, in place of `channel` and `reduce`. It gives a number, or None."""
    unit: Text | None = None
    """The unit that the report shows."""
    range: tuple[Bound, Bound] | None = None
    """The least and the most that it can be, at which a claim counts an episode with no value."""

    rules: ClassVar[tuple[StepRule, ...]] = ()  # Only running it shows what it reads.

    @model_validator(mode="after")
    def _has_room(self) -> "PythonMetric":
        _require_range(self.range)
        return self

    @property
    def span(self) -> tuple[float, float]:
        return self.range or UNBOUNDED


@dataclass(frozen=True)
class Progress:
    """The share of the stages that an episode completed, in their order."""

    rules: tuple[StepRule, ...]
    """One for each stage."""

    unit: ClassVar[None] = None
    span: ClassVar[tuple[float, float]] = (0, 1)


AnyMetric = Metric | PythonMetric | Progress


def _require_range(stated: tuple[float, float] | None) -> None:
    if stated is not None and stated[0] >= stated[1]:
        raise InputError(f"range = {list(stated)} is empty. Write [least, most].")


def _as_written(value: Any, info: ValidationInfo) -> Metric | PythonMetric:
    """An entry of `[metrics]`. A function's name alone is short for a table with `function`."""
    if isinstance(value, Metric | PythonMetric):
        return value
    if isinstance(value, str) and not is_reference(value):
        raise InputError(
            f'{value!r:.80} will not do. Write "file.py:function", or a table such as '
            '{ channel = "info.force", reduce = "max" }.'
        )
    table = {"function": value} if isinstance(value, str) else value
    is_python = isinstance(table, dict) and "function" in table
    if is_python and (mixed := table.keys() & {"channel", "reduce", "during", "against"}):
        raise InputError(f'"function" computes the whole metric. Remove it, or "{min(mixed)}".')
    return (PythonMetric if is_python else Metric).model_validate(table, context=info.context)


WrittenMetric = Annotated[
    Metric | PythonMetric,
    PlainValidator(_as_written, json_schema_input_type=Metric | PythonMetric | str),
    PlainSerializer(lambda metric: metric.model_dump(mode="json")),
]


def python_metrics(metrics: Mapping[str, AnyMetric]) -> dict[str, str]:
    """The function of each metric that is written in Python."""
    return {name: m.function for name, m in metrics.items() if isinstance(m, PythonMetric)}


@cache
def progress_over(rules: tuple[str, ...]) -> Progress:
    return Progress(tuple(map(StepRule.parse, rules)))


def stage_values(stages: Iterable[str], progress: float | None) -> dict[str, float]:
    """For each stage, 1 if a trial with this progress completed it, and else 0."""
    names = list(stages)
    if progress is None:
        return {}
    return {name: float(round(progress * len(names)) > i) for i, name in enumerate(names)}


def mode_metric(failure_mode: str) -> str:
    """The name of the metric that is 1 in a trial with this failure mode, and else 0."""
    return f"{FAILURE_MODE}.{failure_mode}"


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
