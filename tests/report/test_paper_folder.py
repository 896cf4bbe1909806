"""A paper's folder holds the parts of one report, and whatever its author put there."""

import pytest

from robotrial import score
from robotrial.report.formats import drawing


@pytest.fixture(autouse=True)
def _without_drawing(monkeypatch):
    monkeypatch.setattr(drawing, "save_figure", lambda _, path: path.write_text("drawn"))


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_parts_of_an_earlier_report_go_and_the_authors_files_stay(tmp_path):
    folder, own = tmp_path / "paper", {"table-ours.md", "table-ours.tex", "figure-robot.pdf"}
    score("1/2", paper=tmp_path / "fresh")
    score("a=9/10", "a=5/10", "b=1/10", "c=2/10", paper=folder)
    assert names(folder) > names(tmp_path / "fresh") | {"table-runs.tex", "figure-contrasts.pdf"}
    for name in own:
        (folder / name).write_text("By hand.")
    score("1/2", paper=folder)
    assert names(folder) == names(tmp_path / "fresh") | own


def test_a_report_of_the_authors_own_deletes_nothing(tmp_path):
    (tmp_path / "report.md").write_text("![Robot](figure-robot.svg)\n")
    (tmp_path / "figure-robot.svg").write_text("<svg/>")
    score("1/2", paper=tmp_path)
    assert "figure-robot.svg" in names(tmp_path)
