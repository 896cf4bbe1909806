"""Format 1's release stored made-up keys in these studies' protocols, and in an error, a reason and
a diff of the one that has begun. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

from robotrial import Study

KEYS = ("3f9a1c7e5b2d4f60", "sesame")


@pytest.mark.parametrize("name", ["frozen", "begun"])
def test_nothing_new_repeats_a_stored_key(tmp_path, name):
    shutil.unpack_archive(Path(__file__).with_name("format-1-with-keys.zip"), tmp_path)
    study = Study(tmp_path / name)
    page = study.report(allow_incomplete=name == "begun", paper=tmp_path / "paper")
    files = [page, study.export(tmp_path / "trials.csv"), *(tmp_path / "paper").iterdir()]
    written = "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
    written += json.dumps(study.status().to_json())
    assert [key for key in KEYS if key in (study.path / "lock.json").read_text()] == list(KEYS)
    assert [key for key in KEYS if key in written] == []
    assert "&lt;key&gt;" in written
    assert study.verify().passed
