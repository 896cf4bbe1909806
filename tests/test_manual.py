"""The manual's example and links work."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_python_example_of_the_first_study_runs_as_a_script(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/first-study.md").read_text(), re.S)
    (tmp_path / "example.py").write_text(code)
    output = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, text=True)
    assert output.startswith("Supported: swing is better than nothing")


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for path, anchor in links:
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_the_scheduler_of_the_latency_page_gives_the_actions_shown():
    page = (ROOT / "docs/latency.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", page, re.S)
    names = {}
    exec(code, names)
    assert names["actions"] == [0] * 5 + [0, 1, 2, 3, 4, 10, 11]
