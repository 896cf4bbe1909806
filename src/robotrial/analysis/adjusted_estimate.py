"""A claim's estimate, adjusted for a stop that the data decided."""

import math
from collections.abc import Sequence
from itertools import compress, pairwise

from robotrial.analysis.looks import FURTHEST_Z, ClaimAtLook
from robotrial.analysis.planning.boundaries import bounds_of
from robotrial.protocol.rules import Rule
from robotrial.stats.crossed import SPANS
from robotrial.stats.sequential.counts import Bound
from robotrial.stats.sequential.estimate import median_unbiased


def adjusted_estimate(path: Sequence[ClaimAtLook], could_stop: Sequence[bool]) -> float | None:
    """The median-unbiased estimate at the end of a claim's path, if its rule has a single bound.

    `could_stop` says for each earlier look whether the study's other claims were settled at it.
    """
    *earlier, last = path
    bounds = bounds_of(last.claim.supported_if)
    estimate, z, ends = last.answered.finding.value, last.z, last.ends(1.0)
    if len(bounds) != 1 or estimate is None or z is None or ends is None or ends[0] == ends[1]:
        return None
    null, sign = float(bounds[0].value), bounds[0].side
    gain = sign * (estimate - null)
    # The boundaries are on the scale of z, which near a rate of 0 or 1 is not that of the width.
    error = gain / z if 1 <= abs(z) < FURTHEST_Z else float(ends[1] - ends[0]) / 2
    sizes = [point.look.resets for point in path]
    least_z = _least_gain(last.claim.supported_if, bounds[0]) / error
    above, below = [math.inf] * len(earlier), [-math.inf] * len(earlier)
    open_to_stop = list(compress(range(len(earlier)), could_stop))
    # Up to a look at which all was settled and the study went on, a check was holding it open.
    held = max((i for i in open_to_stop if earlier[i].is_settled), default=-1)
    for i in open_to_stop:
        look, seen = earlier[i].look, earlier[i].z
        if i > held and seen is not None:
            high = max(look.support_z, least_z * math.sqrt(sizes[i] / sizes[-1]))
            above[i] = high if seen <= high else math.inf  # Doubtful trials withheld support.
            below[i] = look.futility_z.get(last.claim.name, -math.inf)
    gain = median_unbiased(gain, error, resets=sizes, stops_above=above, stops_below=below)
    adjusted = null + sign * gain
    low, high = SPANS[last.answered.question.scale]
    return round(min(max(adjusted, low), high), last.answered.finding.decimals)


def _least_gain(rule: Rule, bound: Bound) -> float:
    """How far past the bound the rule wants the estimate itself, however narrow the interval is."""
    gains = sorted({bound.side * (number - bound.value) for _, _, number in rule.thresholds})
    for gain, further in pairwise([*gains, gains[-1] + 1]):
        estimate = bound.value + bound.side * (gain + further) / 2
        if gain >= 0 and rule.holds(estimate, estimate, estimate):
            return float(gain)
    return math.inf
