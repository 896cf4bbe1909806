"""A claim's estimate, adjusted for a stop that the data decided."""

import math
from collections.abc import Sequence
from itertools import compress

from robotrial.analysis.looks import FURTHEST_Z, ClaimAtLook
from robotrial.analysis.planning.boundaries import bounds_of
from robotrial.stats.crossed import SPANS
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
    above, below = [math.inf] * len(earlier), [-math.inf] * len(earlier)
    for i in compress(range(len(earlier)), could_stop):
        look = earlier[i].look
        above[i], below[i] = look.support_z, look.futility_z.get(last.claim.name, -math.inf)
    sizes = [point.look.resets for point in path]
    gain = median_unbiased(gain, error, resets=sizes, stops_above=above, stops_below=below)
    adjusted = null + sign * gain
    low, high = SPANS[last.answered.question.scale]
    return round(min(max(adjusted, low), high), last.answered.finding.decimals)
