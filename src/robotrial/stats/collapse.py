"""What a few trainings cannot show: that some share of trainings fails outright.

If none of a side's runs collapsed, its data are the same whether that share is zero or not. No
interval allows for it, so these figures say how large the gap is.
"""

import math


def erasing_share(margin: float, mean: float) -> float:
    """The share of a side's trainings that, by scoring zero, would lower its mean by `margin`."""
    return min(margin / mean, 1.0)


def chance_missed(share: float, runs: int) -> float:
    """The chance that none of this many trainings collapses, if this share of all of them does."""
    return (1 - share) ** runs


def runs_to_rule_out(share: float, chance: float = 0.05) -> int:
    """The fewest trainings that would all miss a share above zero with less than this chance."""
    return 1 if share >= 1 else math.floor(math.log(chance) / math.log1p(-share)) + 1
