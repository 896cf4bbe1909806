"""The published studies that have extracts give their figures from them. Never regenerate one."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from robotrial import Study

PUBLISHED = Path(__file__).parents[2] / "studies"

# The ledger's digest, the cohorts, and the successes in all.
RESCORED = {
    "latency-bursts": ("39e2841fa4efda942c0332177701bdfe0b6afc54ee7778f41118f2a95145be19", 6, 792),
    "underwater-v1": ("3c82453c398c456cdb1ed6840a024b3803cea98c7cca11e98fea262d6e958ad8", 66, 1196),
    "integral-gain-v1": (
        "b3b6757ac4f28713ee8d4441bf029dabb96d653e9fba51f3faf8f9ae11bc1113",
        60,
        701,
    ),
    "action-interface-v1": (
        "2e98e6abb757690973a8829439e7cfeb0cbfdbdfa2e70a822c31552a14816a32",
        12,
        261,
    ),
}


@pytest.mark.parametrize("name", RESCORED)
def test_a_study_with_extracts_is_scored_again_to_its_published_figures(name, tmp_path):
    study = Study(shutil.copytree(PUBLISHED / name, tmp_path / name))
    digest, cohorts, successes = RESCORED[name]
    verification = study.verify(against=digest)
    assert verification.passed
    assert {check.name: check.status for check in verification.checks}["rescoring"] == "pass"
    results = study.verdict()
    assert sum(len(cell.runs) for cell in results.cells) == cohorts
    assert sum(cell.successes for cell in results.cells) == successes
    then = pl.read_csv(study.path / "trials.csv")
    assert pl.read_csv(study.export(tmp_path / "now.csv")).select(then.columns).equals(then)
    if name == "integral-gain-v1":
        found = {each.name: (each.estimate, each.lower, each.upper) for each in results.diagnostics}
        assert len(found) == 182
        assert not any(None in figures for figures in found.values())
        assert found[
            "(trained-at-0, Ki 0) minus (trained-at-1, Ki 1), hatch, nominal (RMS station error)"
        ] == pytest.approx((0.007869, 0.006657, 0.009080), abs=1e-6)
