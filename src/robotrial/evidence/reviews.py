"""Which trials a second judge is shown. The freeze decides that, and not anyone who knows how a
trial went."""

import math
from collections import defaultdict

from robotrial.evidence.history import History
from robotrial.protocol.schedule import Trial, stream_seed


def drawn_for_review(history: History) -> list[int]:
    """The numbers of the trials in the frozen share that have an outcome, in a random order.

    Each condition gives the same share, and conditions give the same placements where they can.
    """
    frozen = history.primary
    assert frozen.protocol.operator is not None
    share = frozen.protocol.operator.review_share

    def draw(*parts: object) -> int:
        return stream_seed("review", history.digest, *parts)

    by_condition: defaultdict[int, list[Trial]] = defaultdict(list)
    for trial in sorted(frozen.trials.values(), key=lambda t: draw(t.reset, t.run)):
        by_condition[trial.condition].append(trial)
    drawn = (
        trial.number
        for own in by_condition.values()
        for trial in own[: math.ceil(round(share * len(own), 9))]
    )
    return sorted(filter(history.outcomes.__contains__, drawn), key=draw)
