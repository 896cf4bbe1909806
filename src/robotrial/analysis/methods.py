"""Which interval decides, and why.

The choice follows from the design. Outcomes have one say: a metric whose values are all 0 or 1
gets the intervals of success.
"""

from collections.abc import Mapping

from robotrial.analysis.pairing import Design
from robotrial.errors import InputError, listing
from robotrial.extensions import INTERVALS, installed, interval_method
from robotrial.stats.crossed import CROSSED_T, Scale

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
    kind = _design_kind(scale, design.terms, design.most_runs, paired=paired)
    default = _default(kind, frozen)
    # Before a metric has values it is taken for any number, so the default for those is accepted.
    if chosen in (None, default) or (of_metric and chosen == _default("other", frozen)):
        return default, reason
    assert chosen is not None
    if not interval_method(chosen).fits(kind):
        raise InputError(
            f'"{name}": interval = "{chosen}" does not fit its data ({reason}). Leave the key '
            f"out, or use one that fits: {listing(_fitting(kind, frozen))}."
        )
    if paired and design_of(chosen) == "unpaired":
        return chosen, "chosen in the protocol: one checkpoint a side, ignoring the shared resets"
    return chosen, f"chosen in the protocol: {reason}"


def _design_kind(scale: Scale, terms: int, most_runs: int, *, paired: bool) -> str:
    """The key of `DEFAULT_METHODS` for an estimate made of this many cells and runs."""
    if most_runs == 1 and (scale, terms) == ("rate", 1):
        return "one rate"
    if most_runs == 1 and (scale, terms) == ("difference", 2):
        return "paired" if paired else "unpaired"
    return "other"


def design_of(method: str | None) -> str | None:
    """The kind of design that an installed interval is made for. None for any other name."""
    return interval_method(method).design if method and method in installed(INTERVALS) else None


def fitting_methods(scale: Scale, terms: int, most_runs: int, *, paired: bool) -> tuple[str, ...]:
    """The installed intervals that fit: the default, then the rest in the order of their names."""
    return _fitting(_design_kind(scale, terms, most_runs, paired=paired), None)


def _fitting(kind: str, frozen: Mapping[str, str] | None) -> tuple[str, ...]:
    fitting = (name for name in installed(INTERVALS) if interval_method(name).fits(kind))
    return tuple(dict.fromkeys((_default(kind, frozen), *fitting)))


def _default(kind: str, frozen: Mapping[str, str] | None) -> str:
    default = {**DEFAULT_METHODS, **(frozen or {})}[kind]
    if default not in installed(INTERVALS) or not interval_method(default).fits(kind):
        raise InputError(
            f'the study was frozen with "{default}" as its interval for "{kind}" designs, which '
            "this robotrial does not have for them. Use the version that froze it."
        )
    return default


def _reason(design: Design, scale: Scale, of_metric: bool) -> str:
    """The design in words, as a report gives it for the choice of interval."""
    parts = []
    if scale == "numeric":
        parts.append("a numeric metric")
    elif of_metric:
        parts.append("a metric of 0 or 1")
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
