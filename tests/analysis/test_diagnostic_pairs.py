"""Which episodes a diagnostic pairs."""

import numpy as np
import pytest

from robotrial.analysis.joints import Channels
from robotrial.analysis.table import TrialStatus
from robotrial.evidence.traces import Trace
from robotrial.protocol.metrics import Metric

FORCE = {"force": Metric.model_validate({"channel": "info.force", "reduce": "mean"})}


def diagnosed(build, *cells, diverges=None):
    """Policy b's force is its reset plus ten times its run. Policy a has none."""

    def trace(cell, run, reset):
        status = cell.status[cell.runs.index(run), cell.resets.tolist().index(reset)]
        assert status != TrialStatus.EXCLUDED, "an excluded trial has no trace"
        force = (reset + 10.0 * int(run)) * (cell.levels["policy"] == "b")
        force = np.inf if (cell.levels["policy"], reset) == diverges else force
        return Trace.from_columns({"reward": np.zeros(6), "info.force": np.full(6, force)})

    (found,) = build.results(*cells, channels=Channels(FORCE, trace, lambda _: 30.0)).diagnostics
    return found


def test_an_excluded_trial_takes_its_pair_out_of_the_estimate_and_the_exposure(build):
    found = diagnosed(build, build.cell("a", "x101", resets=[3, 2, 1, 0]), build.cell("b", "1x01"))
    assert found.estimate == pytest.approx((0 + 2) / 2)
    assert (found.pairs_observed, found.pairs_missing, found.exposure_samples) == (2, 0, 5)


@pytest.mark.parametrize("side", "ab")
def test_a_value_that_is_not_finite_makes_its_pair_missing(build, side):
    found = diagnosed(build, build.cell("a", "1101"), build.cell("b", "1001"), diverges=(side, 3))
    assert (found.estimate, found.pairs_observed, found.pairs_missing) == (1, 3, 1)


def test_with_every_pair_excluded_there_is_no_estimate(build):
    found = diagnosed(build, build.cell("a", "x1"), build.cell("b", "1x"))
    assert (found.estimate, found.pairs_observed, found.exposure_samples) == (None, 0, 0)


def test_runs_with_one_checkpoint_each_give_their_own_episodes(build):
    cells = (build.cell(policy, "10 01 11", keys="kkm") for policy in "ab")
    assert diagnosed(build, *cells).estimate == pytest.approx(0.5 + 10)
