"""Independently computed values, and the figures printed in the literature where there are any.

Published figures are those of Newcombe (1998), as transcribed by the DBCI and ratesci packages, and
of the ratesci and contingencytables test suites. The per-reset outcomes are synthetic.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from robotrial import stats
from robotrial.stats import Block, crossed_t

VALUES = json.loads(Path(__file__).with_name("reference_values.json").read_text())


def outcomes(rows):
    return np.array([[int(digit) for digit in row] for row in rows])


def difference(y1, y0, shared):
    first = Block(outcomes(y1), runs=1, resets=0)
    second = Block(outcomes(y0), runs=1 if shared else 0, resets=0, weight=-1)
    return crossed_t([first, second], scale="difference")


def macro(y1, y0, per_task):
    blocks = [
        Block(outcomes(rows), runs=(sign, task * per_task), resets=task, weight=sign / len(side))
        for sign, side in ((1, y1), (-1, y0))
        for task, rows in enumerate(side)
    ]
    return crossed_t(blocks, scale="difference")


def cell(y):
    return [Block(outcomes(y), runs=0, resets=0)]


CROSSED = {
    "crossed_t_level": lambda y: crossed_t(cell(y), scale="rate"),
    "crossed_t_independent_runs": lambda **y: difference(**y, shared=False),
    "crossed_t_paired": lambda **y: difference(**y, shared=True),
    "crossed_t_macro_contrast, per-task trainings": lambda **y: macro(**y, per_task=True),
    "crossed_t_macro_contrast, one checkpoint for all tasks": lambda **y: macro(
        **y, per_task=False
    ),
    "crossed_bootstrap_sd": lambda y, draws: stats.crossed_bootstrap_draws(
        cell(y), draws=draws
    ).std(),
}


@pytest.mark.parametrize("case", VALUES, ids=lambda case: case["method"])
def test_reference_value(case):
    compute = CROSSED.get(case["method"]) or getattr(stats, case["method"])
    result = compute(**case["inputs"])
    assert result == pytest.approx(case["expected"], abs=case["tolerance"])
    if "published" in case:
        assert result == pytest.approx(case["published"], abs=case["published_tolerance"])
