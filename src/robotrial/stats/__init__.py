"""Intervals as plain functions on arrays. They read no files and keep no random state."""

from robotrial.stats.blocks import Block, CountBlock
from robotrial.stats.bootstrap import crossed_bootstrap, crossed_bootstrap_draws, crossed_bootstraps
from robotrial.stats.clusters import Origins
from robotrial.stats.crossed import crossed_t, crossed_t_from_counts
from robotrial.stats.intervals import (
    clopper_pearson,
    miettinen_nurminen,
    miettinen_nurminen_score,
    newcombe,
    tango,
    tango_score,
    wald,
    wilson,
)

__all__ = [
    "Block",
    "CountBlock",
    "Origins",
    "clopper_pearson",
    "crossed_bootstrap",
    "crossed_bootstrap_draws",
    "crossed_bootstraps",
    "crossed_t",
    "crossed_t_from_counts",
    "miettinen_nurminen",
    "miettinen_nurminen_score",
    "newcombe",
    "tango",
    "tango_score",
    "wald",
    "wilson",
]
