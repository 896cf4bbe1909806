"""A study with `[stopping]`: its planned looks, how it ended, and each claim's path."""

from collections.abc import Iterable, Iterator, Sequence

from robotrial.analysis.results import PathPoint, Results, StoppedClaim, StoppingResult
from robotrial.errors import counted
from robotrial.protocol.stopping import Look
from robotrial.report.amounts import scale_of
from robotrial.report.axes import Axis
from robotrial.report.columns import nominal_level
from robotrial.report.document import (
    Block,
    Chart,
    Column,
    Figure,
    Panel,
    Paragraph,
    Points,
    Row,
    table,
)
from robotrial.report.rounding import MISSING, Scale, percent

MOST_DRAWN = 12  # looks of one claim, in text
_Z = Scale(decimals=2)
_ENDINGS = {
    "support": "every estimate met its rule for support",
    "futility": "support had become too unlikely",
}
_KEY = (
    "Each dot is the evidence for the claim at one look, as a quantile of the normal distribution. "
    "The study goes on between the boundaries: above the upper one the interval supports the "
    "claim, and below the lower one support is too unlikely to wait for."
)


def beside_verdict(results: Results) -> Iterator[Paragraph]:
    """Where the study stopped, and what that means for its numbers."""
    if (stopping := results.stopping) is None:
        return
    allows = "The intervals allow for the planned looks."
    if stopping.reason == "cap":
        yield Paragraph(f"No planned look ended the study before its last reset. {allows}")
        return
    text = (
        f"after {stopping.resets_used:,} of at most {counted(stopping.most_resets, 'reset')}, as "
        f"{_ENDINGS[stopping.reason]}. {allows}"
    )
    adjusted = [amount for _, _, amount in _estimates(results, stopping)]
    if len(adjusted) == 1:
        text += f" An early stop favours extreme estimates: adjusted for it, this is {adjusted[0]}."
    elif adjusted:
        text += " An early stop favours extreme estimates, so adjusted ones stand under Stopping."
    yield Paragraph(text, "Stopped early:")


def stopping_blocks(results: Results) -> Iterator[Block]:
    """The paths against their boundaries, the adjusted estimates and the table of looks."""
    if (stopping := results.stopping) is None or not stopping.claims:
        return
    yield _figure(stopping)
    estimates = _estimates(results, stopping)
    if len(estimates) > (stopping.reason != "cap"):  # A single one stands beside the verdict.
        names, seen, adjusted = zip(*estimates, strict=True)
        yield table(
            "adjusted",
            "Estimates adjusted for the stop",
            Column("Claim", names, "name"),
            Column("Estimate", seen),
            Column("Adjusted", adjusted),
            notes=("The adjusted estimate is for the reader. The rules apply to the other.",),
        )


def stopping_methods(results: Results) -> Iterator[str]:
    """The sentences for a paper's methods paragraph."""
    if (stopping := results.stopping) is None:
        return
    yield (
        f"The design was group sequential, with at most {counted(stopping.most_resets, 'reset')} "
        "and frozen boundaries for support and for non-binding futility. It ended at look "
        f"{stopping.looks:,}, after {counted(stopping.resets_used, 'reset')}. The intervals are "
        "repeated confidence intervals (Jennison and Turnbull 1989): each was computed at that "
        f"look's nominal level, {nominal_level(stopping)}, for a level of "
        f"{percent(results.confidence)} over all looks."
    )


def planned_looks(looks: Sequence[Look]) -> Iterator[Paragraph]:
    """The looks of a preregistration."""
    if not looks:
        return
    first, last = looks[0], looks[-1]
    yield Paragraph(
        f"The study has {counted(len(looks), 'planned look')}, from {first.resets:,} to "
        f"{counted(last.resets, 'reset')}. It ends at the first at which every claim is supported, "
        "or too unlikely to become so. The rules read an interval that allows for the looks: it "
        f"reaches to the normal quantile {_Z.number(first.support_z)} at the first, and "
        f"{_Z.number(last.support_z)} at the last. lock.json has every boundary."
    )


def _estimates(results: Results, stopping: StoppingResult) -> list[tuple[str, str, str]]:
    """Each claim's name, with its estimate as seen and as adjusted."""
    claims = {claim.name: claim for claim in results.claims}
    return [
        (stopped.name, scale.amount(claims[stopped.name].estimate), scale.amount(adjusted))
        for stopped in stopping.claims
        if (adjusted := stopped.adjusted_estimate) is not None
        for scale in [scale_of(claims[stopped.name])]
    ]


def _figure(stopping: StoppingResult) -> Figure:
    drawn = {claim.name: _drawn(claim, stopping) for claim in stopping.claims}
    points = [point for path in drawn.values() for point in path]
    axis = Axis.around([0, *(z for p in points for z in (p.z, p.support_z, p.futility_z))])
    rows = tuple(
        _row(point, axis, series, name if len(drawn) > 1 and point is path[0] else "")
        for series, (name, path) in enumerate(drawn.items())
        for point in path
    )
    shown = len(points) // len(drawn)
    return Figure(
        "stopping",
        "The evidence at each look, against its boundaries",
        (Panel("Evidence for the claim (z)", axis.ticks(_Z), axis.position(0), rows),),
        notes=(_KEY,),
        key="o evidence, [-] where the study goes on"
        + (f", at {shown} of {stopping.looks} looks" if shown < stopping.looks else ""),
        charts=tuple(_chart(claim, stopping) for claim in stopping.claims),
    )


def _chart(claim: StoppedClaim, stopping: StoppingResult) -> Chart:
    """The path so far, and the boundaries of every planned look."""
    looks = claim.path
    across = Axis.from_zero([stopping.most_resets])
    up = Axis.around([0, *(z for p in looks for z in (p.z, p.support_z, p.futility_z))])

    def points(values: Iterable[float | None]) -> Points:
        return tuple(
            (across.position(look.resets), up.position(z))
            for look, z in zip(looks, values, strict=True)
            if z is not None
        )

    return Chart(
        heading=claim.name if len(stopping.claims) > 1 else "",
        x_axis="Resets",
        y_axis="Evidence for the claim (z)",
        x_ticks=across.ticks(_Z),
        y_ticks=up.ticks(_Z),
        path=points(look.z for look in looks),
        upper=points(look.support_z for look in looks),
        lower=points(look.futility_z for look in looks),
        above="supported",
        below="futile",
    )


def _drawn(claim: StoppedClaim, stopping: StoppingResult) -> Sequence[PathPoint]:
    """The looks that were taken, thinned evenly back from the last."""
    step = -(-stopping.looks // MOST_DRAWN)
    return claim.path[: stopping.looks][::-step][::-1]


def _row(point: PathPoint, axis: Axis, series: int, heading: str) -> Row:
    lowest = axis.values[0] if point.futility_z is None else point.futility_z
    bounds = f"support above {_Z.number(point.support_z)}"
    if point.futility_z is not None:
        bounds = f"{_Z.number(point.futility_z)} to {_Z.number(point.support_z)}"
    return Row(
        label=counted(point.resets, "reset"),
        text=f"{MISSING if point.z is None else _Z.number(point.z)} ({bounds})",
        estimate=axis.point(point.z),
        interval=axis.span(lowest, point.support_z),
        series=series,
        heading=heading,
    )
