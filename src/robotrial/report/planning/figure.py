"""A plan as a figure: power by size, and each verdict's chance by the true effect."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len

from robotrial.analysis.planning import Plan, StudyPlan
from robotrial.errors import InputError
from robotrial.report.planning.chart import size_name
from robotrial.report.planning.sentences import cap_text, chance, rates_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

SUFFIXES = (".png", ".svg", ".pdf")

_TITLE_LINE = 90  # Latin characters. A Chinese one is as wide as two.

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
_SUPPORTED, _REFUTED, _GUIDE = "#0072B2", "#D55E00", "#666666"


def write_power_curve(result: Plan | StudyPlan, path: Path) -> None:
    try:
        power_figure(result).savefig(path, dpi=150)
    except OSError as error:
        raise InputError(f'cannot write "{path}": {error.strerror}. Choose another.') from None


def power_figure(result: Plan | StudyPlan) -> "Figure":
    """A row for each claim that has a curve."""
    from matplotlib.figure import Figure

    claims = (result,) if isinstance(result, Plan) else result.claims
    plans = [plan for plan in claims if plan.power_curve or plan.effect_curve]
    if not plans:
        raise InputError("there is no power curve to draw: no claim is about success rates.")
    figure = Figure(figsize=(9, 3.6 * len(plans)), layout="constrained")
    for plan, row in zip(plans, figure.subfigures(len(plans), squeeze=False)[:, 0], strict=True):
        _draw(plan, row)
    return figure


def _write_title(plan: Plan, row: "SubFigure") -> None:
    """The claim's name is the only text that can be in any script."""
    from robotrial.report.formats.fonts import Fonts

    title = f"{plan.name + ': supported' if plan.name else 'Supported'} if {plan.supported_if}"
    fonts = Fonts.covering(title)
    title = fonts.spell(" ".join(title.split()))
    lines = textwrap.fill(title, _TITLE_LINE * len(title) // cell_len(title))
    row.suptitle(lines, fontsize=11, fontfamily=list(fonts.families), parse_math=False)


def _draw(plan: Plan, row: "SubFigure") -> None:
    _write_title(plan, row)
    curves = ((_by_size, plan.power_curve), (_by_effect, plan.effect_curve))
    panels = [draw for draw, curve in curves if curve]
    for panel, axes in zip(panels, row.subplots(1, len(panels), squeeze=False)[0], strict=True):
        axes.axhline(100 * plan.target_power, color=_GUIDE, linewidth=0.8, linestyle="--")
        axes.set_ylim(-2, 102)
        axes.spines[["top", "right"]].set_visible(False)
        panel(plan, axes)


def _by_size(plan: Plan, axes: "Axes") -> None:
    sizes = [point.trials for point in plan.power_curve]
    axes.plot(sizes, [100 * point.power for point in plan.power_curve], color=_SUPPORTED, lw=1.2)
    title = f"At {rates_text(plan, plan.rates or ())}"
    if plan.trials_per_arm is not None and plan.power is not None:
        axes.plot(plan.trials_per_arm, 100 * plan.power, "o", color="black")
        title += f" (dot: {chance(plan.power, plan.target_power)} at {plan.trials_per_arm:,})"
    axes.set_title(title, fontsize=10)
    axes.set(xlabel=size_name(plan).capitalize(), ylabel="Power (%)", xlim=(0, None))


def _by_effect(plan: Plan, axes: "Axes") -> None:
    curve = plan.effect_curve
    effects = [100 * outcome.effect for outcome in curve]
    axes.plot(effects, [100 * o.supported for o in curve], color=_SUPPORTED, label="supported")
    if plan.refuted_if:
        refuted = [100 * (outcome.refuted or 0) for outcome in curve]
        axes.plot(effects, refuted, color=_REFUTED, linestyle="-.", label="refuted")
    if plan.effect is not None:
        axes.axvline(100 * plan.effect, color=_GUIDE, linewidth=0.8, linestyle=":", label="planned")
    axes.legend(frameon=False, fontsize=9)
    centred = ", rates near 50%" if plan.source is None and plan.kind != "rate" else ""
    axes.set_title(f"With {cap_text(plan, plan.trials_per_arm or 0)}{centred}", fontsize=10)
    effect = "True rate (%)" if plan.kind == "rate" else "True effect (points)"
    axes.set(xlabel=effect, ylabel="Share of studies (%)")
