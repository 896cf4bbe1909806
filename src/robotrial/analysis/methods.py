"""Which interval decides, and why. The choice follows from the design, never from outcomes."""

from robotrial.analysis.pairing import Design
from robotrial.errors import InputError, listing
from robotrial.protocol.schema import Interval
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


def choose(design: Design, scale: Scale, chosen: Interval | None, name: str) -> tuple[str, str]:
    """The method and the reason for it. A chosen interval that does not fit is an error."""
    paired, reason = design.shared_resets == "all", _reason(design, scale)
    fitting = fitting_methods(scale, design.terms, design.most_runs, paired=paired)
    if chosen is None or chosen == fitting[0]:
        return fitting[0], reason
    if chosen not in fitting:
        raise InputError(
            f'"{name}": interval = "{chosen}" does not fit its data ({reason}). Leave the key '
            f"out, or use one that fits: {listing(fitting)}."
        )
    if fitting[0] == PAIRED:
        return chosen, "chosen in the protocol: one checkpoint a side, ignoring the shared resets"
    return chosen, f"chosen in the protocol: {reason}"


def fitting_methods(scale: Scale, terms: int, most_runs: int, *, paired: bool) -> tuple[str, ...]:
    """The default comes first."""
    if most_runs == 1 and (scale, terms) == ("rate", 1):
        return tuple(ONE_RATE)
    if most_runs == 1 and (scale, terms) == ("difference", 2):
        return (PAIRED, *UNPAIRED) if paired else tuple(UNPAIRED)
    return (CROSSED_T,)


def _reason(design: Design, scale: Scale) -> str:
    parts = ["a numeric metric"] if scale == "numeric" else []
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
