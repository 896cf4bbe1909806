"""Finished studies of each format open whole. Never regenerate these files: migrate them."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from robotrial import Study

HERE = Path(__file__).parent
PUBLISHED = HERE.parents[1] / "studies"

# The ledger's digest, the verdict, and the last claim's estimate and interval.
STUDIES = {
    "format-1/simulated": (
        "c3de712a55fb92763c96aaa4294dfde6efa0148f8d84cdc08c48a603587b9fcb",
        "inconclusive",
        (0.75, -0.376058, 1.0),
    ),
    "format-1/operated": (
        "57f0e9320010e06d08574ec0252c1b06368fbd3a1632dc038f25de3c7677bf31",
        "refuted",
        (0.0, -0.557683, 0.557683),
    ),
    # These two stopped early, so `verify` also fails here if the boundaries of a look change.
    "format-2/simulated": (
        "34945d430fafb061d77177392eb30f7244aca15e8405fe6dea7c71ee67f5b0f9",
        "supported",
        (11 / 15, 0.140029, 0.924234),
    ),
    "format-2/operated": (
        "b9f212102ae2a3bce6da7050fb7111fe93e2609f292277bd8854b426bc454c46",
        "supported",
        (0.6, 0.002090, 0.866655),
    ),
    "latency": (
        "aaa8d828bc4969164d8f864cb5394a691d3b7980c0d0f3388f9933301f7bea60",
        "inconclusive",
        (7 / 90, 0.006602, 0.161216),
    ),
}

# Studies that only describe: the ledger's digest, the cohorts, and the successes in all.
DESCRIBING = {
    "underwater": ("eb9bda50fc92e903de9846b60768df6d94c224f8668075c56a55a4e26530b991", 60, 1697),
    "blank-image": ("4f0092356e823416641e5e50dcb60b8be2e5ae676553d06bd80e4beb1c0f6836", 24, 94),
    "integral-gain": ("2114f096b4f419e3ebf3de6bf2f4091b918e519ce4d1ed4ca99423cc394a706a", 42, 798),
    "action-interface": (
        "4b939b8dcc78dcaca99be8a6cccbbabcda84029b6d697b665c3bba9ba38836d1",
        12,
        356,
    ),
}


def opened(name, scratch):
    archive, _, inside = name.partition("/")
    if not inside:
        return Study(shutil.copytree(PUBLISHED / name, scratch / name))
    shutil.unpack_archive(HERE / f"{archive}.zip", scratch)
    return Study(scratch / inside)


@pytest.mark.parametrize("name", STUDIES)
def test_it_verifies_and_gives_its_verdict_trials_and_report(name, tmp_path):
    study, (digest, verdict, numbers) = opened(name, tmp_path), STUDIES[name]
    assert study.verify(against=digest).passed
    results = study.verdict()
    claim = results.claims[-1]
    assert results.verdict == verdict
    assert (claim.estimate, claim.lower, claim.upper) == pytest.approx(numbers, abs=1e-6)
    then = pl.read_csv(study.path / "trials.csv")
    assert pl.read_csv(study.export(tmp_path / "now.csv")).select(then.columns).equals(then)
    assert digest in study.report().read_text(encoding="utf-8")


@pytest.mark.parametrize("name", DESCRIBING)
def test_a_published_underwater_study_verifies_and_gives_its_counts(name, tmp_path):
    study, (digest, cohorts, successes) = opened(name, tmp_path), DESCRIBING[name]
    assert study.verify(against=digest).passed
    cells = study.verdict().cells
    assert sum(len(cell.runs) for cell in cells) == cohorts
    assert sum(cell.successes for cell in cells) == successes
    then = pl.read_csv(study.path / "trials.csv")
    assert pl.read_csv(study.export(tmp_path / "now.csv")).select(then.columns).equals(then)


def test_traces_amendments_and_looks_of_format_1_are_all_read(tmp_path):
    study = opened("format-1/simulated", tmp_path)
    statuses = {check.name: check.status for check in study.verify().checks}
    assert [statuses[name] for name in ("traces", "rescoring", "starts", "report")] == ["pass"] * 4
    results = study.verdict()
    assert (results.amended.verdict, results.amendments, results.early_looks) == ("supported", 1, 1)
    assert results.diagnostics[0].estimate == pytest.approx(0.672142245)
