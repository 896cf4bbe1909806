"""Checks on what a plan is asked for."""

import math

from robotrial.analysis.planning.truths import Truth
from robotrial.arguments import checked
from robotrial.errors import InputError, refusal
from robotrial.protocol.rules import Rule, example
from robotrial.stats.power.outcomes import correlation_range


def number(name: str, value: object, low: float, high: float, usual: float) -> float:
    """A number from `low` to `high`. A refusal offers `usual` as an example."""
    mend = f"Give a number from {low:g} to {high:g}, say {usual:g}."
    if isinstance(value, int | float) and high <= 1 and 1 < value <= 100 * high:
        mend = f"Write a percentage as a fraction: {value / 100:g}."
    return checked(value, float, f"`{name}`", mend, ge=low, le=high)


def rule(name: str, written: str | Rule, truth: Truth) -> Rule:
    """The rule, parsed. One that no result could meet is refused."""
    if not isinstance(written, str | Rule):
        raise refusal(f"`{name}`", written, 'Give a rule, such as "lower > 0".')
    parsed = Rule.parse(str(written))
    if example(parsed, span=truth.span) is None:
        low, high = truth.span
        raise InputError(
            f'`{name}` "{parsed}" can never hold: {low} <= lower <= estimate <= upper <= {high}. '
            "Check its signs, and write a percentage as a fraction (0.10)."
        )
    return parsed


def exclusive(supported_if: Rule, refuted_if: Rule, truth: Truth) -> None:
    """Refuse two rules that one result could both meet."""
    if both := example(supported_if, refuted_if, span=truth.span):
        raise InputError(
            f'"{supported_if}" and "{refuted_if}" both hold for an estimate of '
            f"{both['estimate']:g} with an interval from {both['lower']:g} to {both['upper']:g}. "
            "Change one, so that no result is both supported and refuted."
        )


def highest_correlation(truth: Truth) -> float:
    return correlation_range(*truth.compared)[1]


def admitted_correlation(correlation: float, truth: Truth) -> None:
    """Refuse a correlation that outcomes with these rates cannot have."""
    first, second = truth.compared
    least, most = correlation_range(first, second)
    if not least - 1e-12 <= correlation <= most + 1e-12:
        raise InputError(
            f"correlation {correlation:g} is impossible for rates of {first:g} and {second:g}. "
            f"Give one from {math.ceil(least * 1000) / 1000:g} to "
            f"{math.floor(most * 1000) / 1000:g}."
        )


def admitted_run_sd(run_sd: float, rates: tuple[float, ...]) -> None:
    """Refuse an SD that runs with these mean rates cannot have. A rate of 0 or 1 is fixed."""
    for rate in rates:
        most = math.sqrt(rate * (1 - rate))
        if 0 < most <= run_sd:
            raise InputError(
                f"runs with a mean rate of {rate:g} cannot have an SD of {run_sd:g}. Give a "
                f"between-run SD under {math.floor(most * 1000) / 1000:g}."
            )
