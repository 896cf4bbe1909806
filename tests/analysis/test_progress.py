"""Claims on partial credit."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from robotrial.analysis import analyse
from robotrial.importers import parse_options, parse_sources, read_table
from robotrial.protocol.schema import Claim

FURTHER = Claim(
    name="further",
    metric="progress",
    compare={"policy": ["new", "old"]},
    supported_if="lower > 0",
    refuted_if="estimate <= 0",
)


@pytest.mark.parametrize(("graded", "verdict"), [(True, "supported"), (False, "inconclusive")])
def test_a_rival_that_breaks_off_puts_no_doubt_on_its_progress(graded, verdict):
    """On any other metric, its episodes count at their best."""
    rows = [
        (policy, reset, 0, progress + reset % period / 8)
        for policy, progress, period in (("old", 0, 2), ("new", 0.5, 3))
        for reset in range(20)
    ]
    frame = pl.DataFrame(rows, ["policy", "reset", "success", "progress"], orient="row")
    table = read_table(parse_sources([frame]), parse_options())
    old, new = table.cells
    cells = replace(old, cut_short=np.ones((1, 20), bool)), new
    table = replace(table, cells=cells, graded=graded, ranges={"progress": (0, 1)})
    assert analyse(table, mode="confirmatory", claims=[FURTHER]).verdict == verdict
