"""The files of `report --paper`, through pdfLaTeX. `.ci/interop latex` runs this file."""

import shutil
import subprocess
from pathlib import Path

import pytest

from robotrial import Study

STUDIES = Path(__file__).parents[2] / "studies"
AWKWARD = r"a_b & 5% #1 {x} ~^ $ \undefined <é>"
PAPER = r"""\documentclass{article}
\usepackage{array,booktabs,graphicx,longtable}
\begin{document}
%s
\end{document}
"""


def compiled(folder, name):
    """Gives pdfLaTeX's log."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:]
    assert (folder / name).with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    return (folder / name).with_suffix(".log").read_text(errors="replace")


def require_paper_compiles(study, folder):
    """The whole report, and its parts in a paper with only the packages that the manual names."""
    study.report(paper=folder)
    assert "Missing character" not in compiled(folder, "report.tex")
    parts = [rf"\input{{{f.stem}}}\clearpage" for f in folder.glob("*.tex") if f.stem != "report"]
    assert len(parts) > 2
    (folder / "paper.tex").write_text(PAPER % "\n".join(parts))
    compiled(folder, "paper.tex")


@pytest.mark.parametrize("name", ["action-interface", "integral-gain", "latency"])
def test_a_published_study_compiles(name, tmp_path):
    study = Study(shutil.copytree(STUDIES / name, tmp_path / name))
    require_paper_compiles(study, tmp_path / "paper")


def test_a_users_text_stays_text(tmp_path):
    study = Study.create(
        tmp_path / "study",
        title=AWKWARD,
        hypothesis=f"{AWKWARD} 抓",
        setup={"env": "robotrial/Drawer-v0", "resets": range(1000, 1012)},
        factors={"policy": {"the_expert": {"policy": "expert"}, "still": {"policy": "constant"}}},
        claims=[
            {
                "name": AWKWARD,
                "compare": {"policy": ["the_expert", "still"]},
                "supported_if": "lower > 0",
                "refuted_if": "lower <= 0",
            }
        ],
    )
    study.freeze()
    study.run(workers=1, progress=False)
    require_paper_compiles(study, tmp_path / "paper")
