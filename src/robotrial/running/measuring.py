"""Metrics that the study's own code computes from a trace. Only workers get here."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.traces import Array, Trace
from robotrial.protocol.metrics import AnyMetric, python_metrics
from robotrial.running.bench import Bench
from robotrial.running.references import load


def measure(
    trace: Trace, metrics: Mapping[str, AnyMetric], reason: str | None, read: set[str] | None = None
) -> dict[str, float]:
    """The episode's return and each metric that has a value. `reason` is the episode's. The
    columns that Python metrics read are added to `read`."""
    return scoring.measure(trace, metrics) | computed(trace, python_metrics(metrics), reason, read)


def computed(
    trace: Trace, functions: Mapping[str, str], reason: str | None, read: set[str] | None = None
) -> dict[str, float]:
    """The finite values that these functions give, by metric. Like a contract, they are not shown
    an episode that a non-finite action broke off."""
    if reason == scoring.NON_FINITE_ACTION:
        return {}
    values = {}
    for name, function in functions.items():
        answer = load(function)(Consulted.of(trace, read))
        if isinstance(answer, np.ndarray) and answer.shape == ():
            answer = None if np.ma.is_masked(answer) else answer.item()
        if not (answer is None or isinstance(answer, numbers.Real | np.bool_)):
            raise InputError(
                f'the metric "{name}", "{function}", returned {answer!r:.80}. Return one number, '
                "or None where an episode has no value."
            )
        if answer is not None and math.isfinite(answer):
            values[name] = float(answer)
    return values


def disagreement(
    trace: Trace, recorded: Mapping[tuple[str, str], float | None], read: set[str]
) -> str | None:
    """The first Python metric to which a whole episode's trace gives another value than `recorded`
    has for its name and function. It reads on from "Trial 7 ..."."""
    for (name, function), value in recorded.items():
        found = computed(trace, {name: function}, None, read).get(name)
        if difference := scoring.difference(name, found, value):
            return f'is measured otherwise: "{function}" {difference}'
    return None


@dataclass(frozen=True)
class Remeasure:
    """The job that gives the Python metrics of a whole episode from its recorded trace."""

    functions: Mapping[str, str]
    timeout_s: float
    trace: bytes

    @property
    def isolation(self) -> str:
        return repr(sorted(self.functions.values()))

    def __call__(self, bench: Bench) -> dict[str, float]:
        bench.expect_loading(self.timeout_s)
        return computed(Trace.decode(self.trace), self.functions, None)


class Consulted(Trace):
    """A trace as a study's own code gets it: a copy that cannot be written to, and that notes
    which of its columns are read."""

    _read: set[str]

    @classmethod
    def of(cls, trace: Trace, read: set[str] | None) -> "Consulted":
        shown = cls(Trace.decode(trace.encode()).table)
        shown._read = set() if read is None else read
        return shown

    def __getitem__(self, name: str) -> Array:
        self._read.add(name)
        return super().__getitem__(name)
