"""Which interval decides, and why.

The choice follows from the design. Outcomes have one say: a metric whose values are all 0 or 1
gets the intervals of success.
"""

from collections.abc import Mapping

from robotrial.analysis.pairing import Design
from robotrial.errors import InputError, listing
from robotrial.stats.crossed import CROSSED_T, Scale
from robotrial.stats.intervals import ONE_RATE, PAIRED, UNPAIRED

_RESETS = {"all": "on shared resets", "some": "on partly shared resets", "none": "not paired"}
_RUNS = {
    "all": "the same training runs on each side",
    "some": "several training runs, some shared between sides",
    "none": "separate training runs on each side",
}

DEFAULT_METHODS = {
    "one rate": "clopper-pearson",
    "unpaired": "miettinen-nurminen",
    "paired": "tango",
    "other": CROSSED_T,
}
"""The interval of each kind of design, where a protocol names none. A freeze keeps a copy."""


def choose(
    design: Design,
    scale: Scale,
    chosen: str | None,
    name: str,
    *,
    frozen: Mapping[str, str] | None = None,
    of_metric: bool = False,
) -> tuple[str, str]:
    """The method and the reason for it. A chosen interval that does not fit is an error.

    `frozen` replaces the defaults. `of_metric` says that 0/1 values are those of a metric.
    """
    paired, reason = design.shared_resets == "all", _reason(design, scale, of_metric)
    shape = design.terms, design.most_runs
    fitting = fitting_methods(scale, *shape, paired=paired, frozen=frozen)
    # Before there are values, the default of a metric is that of any number.
    foreseen = fitting_methods(
        "numeric" if of_metric else scale, *shape, paired=paired, frozen=frozen
    )
    if chosen in (None, fitting[0], foreseen[0]):
        return fitting[0], reason
    if chosen not in fitting:
        raise InputError(
            f'"{name}": interval = "{chosen}" does not fit its data ({reason}). Leave the key '
            f"out, or use one that fits: {listing(fitting)}."
        )
    if paired and chosen in UNPAIRED:
        return chosen, "chosen in the protocol: one checkpoint a side, ignoring the shared resets"
    return chosen, f"chosen in the protocol: {reason}"


def fitting_methods(
    scale: Scale,
    terms: int,
    most_runs: int,
    *,
    paired: bool,
    frozen: Mapping[str, str] | None = None,
) -> tuple[str, ...]:
    """The default comes first, and the rest in the order of their names."""
    kind, fitting = "other", {CROSSED_T}
    if most_runs == 1 and (scale, terms) == ("rate", 1):
        kind, fitting = "one rate", set(ONE_RATE)
    elif most_runs == 1 and (scale, terms) == ("difference", 2):
        kind, fitting = ("paired", {PAIRED, *UNPAIRED}) if paired else ("unpaired", set(UNPAIRED))
    default = {**DEFAULT_METHODS, **(frozen or {})}[kind]
    if default not in fitting:
        raise InputError(
            f'the study was frozen with "{default}" as its interval for "{kind}" designs, where '
            f"this robotrial has {listing(sorted(fitting))}. Use the version that froze it."
        )
    return default, *sorted(fitting - {default})


def _reason(design: Design, scale: Scale, of_metric: bool) -> str:
    parts = ["a numeric metric"] if scale == "numeric" else ["a metric of 0 or 1"] * of_metric
    if scale == "difference of differences":
        parts.append("a difference of differences")
    if design.strata > 1:
        parts.append("an equal-weight average")
    parts.append(_runs(design))
    if design.counts_only and design.most_runs > 1 and scale != "numeric":
        parts.append("counts only")
    elif design.compares:
        parts.append(_RESETS[design.shared_resets])
    elif parts == ["one checkpoint"]:
        parts.append("one rate")
    return ", ".join(parts)


def _runs(design: Design) -> str:
    if design.most_runs == 1 and design.strata > 1:
        return "one checkpoint a cell"
    if design.most_runs == 1:
        return "one checkpoint a side" if design.compares else "one checkpoint"
    if not design.compares:
        return "several training runs"
    if design.fewest_runs == 1:
        return "several training runs against a fixed checkpoint"
    return _RUNS[design.shared_runs]
