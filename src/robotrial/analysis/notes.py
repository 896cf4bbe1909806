"""What a reader of results should know, as data. `report.notes` turns each note into a sentence."""

from dataclasses import dataclass
from typing import Literal

Conclusion = Literal["no comparison", "positive", "negative", "no difference"]
"""What a contrast's interval shows. A claim's conclusion is its verdict."""

Topic = Literal[
    # `names` are cells.
    "cell not shown",
    "cell shown in part",
    "repeated checkpoint",
    "no task average",
    "success without a stage",
    # `names` are estimates.
    "one checkpoint a side",
    "fixed checkpoint",
    "overlapping resets",
    "overlapping runs",
    "pairs lost",
    "pairing ignored",
    "counts only",
    "two runs",
    "zero width",
    "zero-width bootstrap",
    "bootstrap of patterns",
    # `names` are factors.
    "equal weights",
    # There are no `names`.
    "paired by keys",
    "paired by starts",
    "not adjusted",
    "adjusted in part",
    "no letters in tasks",
    "too many to rank",
    "tasks sampled",
    "no tasks to sample",
    "diagnostics need a comparison",
    "diagnostics need traces",
    "amendment incomplete",
    "amendment needs traces",
    "pilot trained its own checkpoints",
]


@dataclass(frozen=True)
class Caveat:
    """A note that needs nothing but the names of what it applies to."""

    topic: Topic
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class NoEstimate:
    """Claims or contrasts that could not be estimated, all for the same reason."""

    names: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class MissingValues:
    """Finished trials in which a metric has no finite value."""

    metric: str
    missing: int
    trials: int


@dataclass(frozen=True)
class ExcludedTrials:
    """Trials that the analysis leaves out."""

    count: int


@dataclass(frozen=True)
class ErrorsAsFailures:
    """Errors were counted as failures, and the analysis was repeated without them."""

    errors: int
    changes: tuple[tuple[str, str, str], ...] | None
    """Each estimate whose conclusion changes: its name, and the conclusion with and without the
    errors. None if nothing was estimated."""


@dataclass(frozen=True)
class PilotResetsSkipped:
    """Resets that the pilot left out, because they give the starts of test resets."""

    resets: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Unfinished:
    """What an incomplete study is waiting for."""

    open_trials: int
    trials: int
    errors: int
    open_audit: bool
    awaits_recheck: bool
    """Every trial has an outcome, and only the replay of a sample of them is left."""
    untrained: int
    trainings: int
    failed_gates: tuple[str, ...]


@dataclass(frozen=True)
class WhatIf:
    """The verdict that the study would get if some trials had other outcomes."""

    verdict: str
    differs: bool


@dataclass(frozen=True)
class Retried:
    """Trials that gave an error and then an outcome."""

    count: int
    as_failures: WhatIf | None


@dataclass(frozen=True)
class Exclusions:
    """How many trials the operator excluded in each condition, by its name."""

    counts: tuple[tuple[str, int], ...]
    as_failures: WhatIf | None


@dataclass(frozen=True)
class UnbalancedExclusions:
    """One condition has far more exclusions than another."""

    condition: str


@dataclass(frozen=True)
class Corrections:
    """Judgements that the operator withdrew. `late` counts those after results could be read."""

    count: int
    late: int
    as_first_judged: WhatIf | None


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How often a second judge gave the operator's outcome, and why some were not compared."""

    agreed: int
    compared: int
    unrecorded: int
    waiting: int
    unclear: int
    as_reviewed: WhatIf | None


@dataclass(frozen=True)
class TracesWithoutEntries:
    """A run found traces that the ledger lacks, which shows that the ledger was cut back."""

    count: int


@dataclass(frozen=True)
class FilesWithoutEntries:
    """Stamps or a report that were made from entries which the ledger no longer has."""

    files: tuple[str, ...]


@dataclass(frozen=True)
class LittlePower:
    """The frozen plan's warnings: one for each claim that had little power or was out of reach."""

    warnings: tuple[str, ...]


Prominent = (
    LittlePower
    | Exclusions
    | UnbalancedExclusions
    | Corrections
    | Agreement
    | TracesWithoutEntries
    | FilesWithoutEntries
)
"""The notes that bear on whether the verdict can be trusted."""

Ordinary = (
    Caveat
    | NoEstimate
    | MissingValues
    | ExcludedTrials
    | ErrorsAsFailures
    | PilotResetsSkipped
    | Unfinished
    | Retried
    | str
)
"""Text, such as a note that a lock stores, is shown as it is. No code looks inside it."""

Note = Prominent | Ordinary
