"""What the top of a study's report says of its evidence, and when an older page is kept."""

import json
import re
import shutil
from pathlib import Path

import pytest

from robotrial import Study
from robotrial.evidence.hashing import digest
from robotrial.evidence.seal import seal_of, sealed
from toy_study import edit, entries, forge, write_candidates

PUBLISHED = Path(__file__).parents[2] / "studies"


def top(study):
    """The names of the checks that the top of the report lists, by their heading."""
    page = study.report().read_text(encoding="utf-8")
    found = re.findall(r"<dt>(Failed|Verified|Not verified)</dt><dd>([^<]*)", page)
    return {heading: set(names.strip().split(", ")) for heading, names in found}


def forge_lock(study, change):
    path = study.path / "lock.json"
    lock = json.loads(path.read_text())
    change(lock)
    path.write_text(json.dumps(lock))
    first, *rest = entries(study.path)
    forge(study.path, [first | {"lock": digest(path.read_bytes())}, *rest])


def test_the_top_names_what_verify_checks(finished):
    passed = {check.name for check in finished.verify().checks if check.status == "pass"}
    assert top(finished) == {
        "Verified": passed - {"schedule", "report"},
        "Not verified": {"published digest", "replay"},
    }


def test_the_top_says_how_far_a_choice_of_checkpoints_was_checked(tmp_path):
    study = Study(write_candidates(tmp_path))
    study.freeze(progress=False)
    study.run(workers=1, progress=False)
    assert "choice" in top(study)["Verified"]
    shutil.rmtree(tmp_path / "traces" / "validation")
    assert "choice (in part)" in top(study)["Not verified"]


def test_a_study_with_lax_boundaries_says_under_its_verdict_that_it_fails(finished):
    for name in ("lock.json", "trials.jsonl", "extracts.bin"):
        (finished.path / name).unlink()
    shutil.rmtree(finished.path / "traces")
    edit(finished.path / "protocol.toml", "[[claims]]", "[stopping]\nevery = 5\n[[claims]]")
    finished.freeze(progress=False)
    forge_lock(finished, lambda lock: [look.update(support_z=1.96) for look in lock["looks"]])
    finished.run(workers=1, progress=False)
    found = top(finished)
    assert (found["Failed"], "looks" in found["Verified"]) == ({"looks"}, False)
    page = (finished.path / "report.html").read_text(encoding="utf-8")
    assert "at a nominal 95.00% to allow for the planned looks" in page  # That of z = 1.96.
    assert page.index("This study fails verify:") < page.index("<dt>Frozen")


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="The published studies are not here.")
def test_a_page_of_format_1_tells_by_its_caveat_whether_it_lacked_traces(tmp_path):
    seal, page = seal_of(PUBLISHED / "integral-gain" / "report.html"), tmp_path / "report.html"
    assert (seal.format, seal.lacked_traces) == (1, False)
    caveat = "<li>The traces were not shipped with the folder, so no outcome was scored again."
    page.write_bytes(sealed(caveat, seal))
    assert seal_of(page).lacked_traces
    page.write_bytes(sealed(caveat, seal.model_copy(update={"format": 2})))
    assert not seal_of(page).lacked_traces
