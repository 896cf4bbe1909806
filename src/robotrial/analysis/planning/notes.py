"""What a plan took for granted and what its figures cannot show, as data.

`report.planning.notes` words these, and adds the caveats that a plan's own fields imply.
"""

from dataclasses import dataclass
from typing import Literal

from robotrial.protocol.selection import Levels

AssumedTopic = Literal[
    "unequal resets",  # values: the fewest and the most in a cell
    "unequal runs",  # values: the fewest and the most in a cell
    "shared reset ids",
    "assume table unused",
    "correlation unused",
    "correlation capped",  # values: the highest that the pilot's rates admit
    "uncorrelated, paired",
    "uncorrelated, unpaired",
    "run SD unused",
    "no run SD",
    "run SD from pilot",  # values: that SD
    "run spread from pilot",  # values: that SD, of a numeric metric
    "means from pilot",  # values: its trials with a value
    "SD from pilot",  # values: that SD, and the trials with a value
    "values missing",  # values: the share of resets that count
    "no task SD",
    "task SD unused",
]
LimitTopic = Literal[
    "flat power",  # values: the power with twice the resets needed
    "counts drawn",
    "shared checkpoints",
    "normal model",
]


@dataclass(frozen=True)
class Assumed:
    """Something that the plan took for granted, or a setting that it could not use."""

    topic: AssumedTopic
    values: tuple[float, ...] = ()


@dataclass(frozen=True)
class PilotCount:
    """One cell's outcomes in the pilot, summed over its runs."""

    levels: Levels
    successes: int
    trials: int
    runs: int


@dataclass(frozen=True)
class RatesFromPilot:
    """The claim assumes no rates, so the plan took those of the pilot."""

    cells: tuple[PilotCount, ...]


@dataclass(frozen=True)
class SimulationLimit:
    """A way in which a simulated plan is only approximate."""

    topic: LimitTopic
    values: tuple[float, ...] = ()


PlanNote = Assumed | RatesFromPilot | SimulationLimit
