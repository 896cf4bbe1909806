"""The manual's references agree with the code. tutorials/ runs what its pages show."""

import csv
import dataclasses
import json
import re
import runpy
from importlib import import_module

import typer

import robotrial
from manual import PAGES, ROOT, command_lines
from robotrial import Results
from robotrial.cli import app
from robotrial.cli.options import template_names
from robotrial.importers import limits
from robotrial.protocol.json_schema import schema_text

COMMANDS = typer.main.get_command(app).commands


def rows(page, heading):
    """The cells of the first table under a heading."""
    table = re.search(rf"^#+ {heading}\n.*?\|---\|\n(.*?)(\n\n|\Z)", PAGES[page], re.S | re.M)[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_every_command_line_parses():
    for page in PAGES:
        for name, *arguments in command_lines(page):
            if not name.startswith("-"):
                COMMANDS[name].make_context(f"{page}: {name}", arguments)


def test_the_generated_reference_is_current():
    renewed = runpy.run_path(str(ROOT / "docs/reference.py"))["renewed"]
    for page in ("commands", "protocol", "python"):
        assert "<!-- generated: " in PAGES[page]
        assert renewed(PAGES[page]) == PAGES[page], "Run `python docs/reference.py`."


def test_the_protocol_reference_has_every_table():
    tables = {"Protocol", *json.loads(schema_text())["definitions"]}
    generated = set(re.findall(r"<!-- generated: keys (\w+)", PAGES["protocol"]))
    # A contrast's keys are among a claim's, latency.md has a latency's, and a JsonValue has none.
    assert tables - generated == {"Contrast", "Latency", "JsonValue"}


def test_the_reference_has_every_template_public_name_and_field_of_results():
    assert sorted(quoted(name)[0] for name, _ in rows("commands", "Templates")) == template_names()
    fields = {name for names, _ in rows("python", "Results") for name in quoted(names)}
    assert fields == {field.name for field in dataclasses.fields(Results)}
    for name in robotrial.__all__:
        assert re.search(rf"`(robotrial\.)?{name}[`(]", PAGES["python"]), name


ENFORCED = {
    "Bytes in a protocol": "protocol.reading.LARGEST_PROTOCOL",
    "Levels of nesting in a protocol": "protocol.reading.DEEPEST_NESTING",
    "Conditions, before any are skipped": "protocol.conditions.MOST_CONDITIONS",
    "Digits in a protocol's number": "protocol.reading.MOST_DIGITS",
    "Trials in a study": "protocol.conditions.MOST_TRIALS",
    "Characters in a rule": "protocol.expressions.LONGEST_RULE",
    "Comparisons in a claim's rule": "protocol.rules.MOST_COMPARISONS",
    "Steps in `max_steps`": "protocol.fields.MOST_STEPS",
    "Steps of an episode with no time limit": "running.episode.LONGEST_UNLIMITED",
    "Files in a checkpoint folder": "evidence.hashing.MOST_FILES",
    "Values in a latency file": "importers.latencies.MOST_LATENCIES",
    "Episodes in a batch": "protocol.schema.MOST_BATCHED",
    "Stages": "protocol.metrics.MOST_STAGES",
    "An operator's count": "protocol.operator.MOST_COUNTED",
    "Bytes in a recording of a trial": "operator.recordings.LARGEST_RECORDING",
    "Workers": "arguments.MOST_WORKERS",
    "Characters in a path": "arguments.LONGEST_PATH",
    "Characters in the name of a file or folder": "arguments.LONGEST_NAME",
    "Bytes in a server's reply": "running.remote.link.LARGEST_REPLY",
    "Characters in a server's metadata": "running.remote.policy.LONGEST_METADATA",
    "Characters in an amendment's reason": "study.amend.LONGEST_REASON",
    "Characters in an operator's note": "operator.desk.LONGEST_NOTE",
    "Bytes in a photo": "operator.desk.LARGEST_PHOTO",
    "Bytes in `pilot.json`": "evidence.pilots.LARGEST_PILOTS",
    "Bytes in a folder's `manifest.json`": "learn.dataset.LARGEST_MANIFEST",
    "Characters in the name of a factor, level or metric": "protocol.fields.LONGEST_LABEL",
    "Resets in a list": "protocol.resets.MOST_RESETS",
    "Validation episodes of a freeze": "freezing.choosing.MOST_EPISODES",
    "Bytes in a lock": "evidence.lock.LARGEST_LOCK",
    "Episodes in a recording": "protocol.schema.MOST_DEMONSTRATIONS",
    "Windows in a training": "protocol.schema.MOST_WINDOWS",
    "Runs a side": "analysis.planning.rates.MOST_RUNS",
    "Resets a side": "protocol.resets.MOST_RESETS",
    "A count": "stats.checks.LARGEST_COUNT",
    "Draws of a bootstrap": "stats.bootstrap.MOST_DRAWS",
    "Cells in a budget": "analysis.planning.rates.MOST_CELLS",
}


def test_the_stated_limits_are_the_enforced_ones():
    for what, place in ENFORCED.items():
        module, name = f"robotrial.{place}".rsplit(".", 1)
        assert f"| {what} | {getattr(import_module(module), name):,} |" in PAGES["limits"]
    scoring = [limit.most for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    stated = [int(most.replace(",", "")) for _, most in rows("limits", "Scoring")]
    assert sorted(stated) == sorted([*scoring, csv.field_size_limit()])


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", PAGES[page.stem], re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page.stem]):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken, "\n".join(broken)


def test_the_first_page_lists_every_page():
    listed = set(re.findall(r"\(([\w-]+)\.md\)", PAGES["index"]))
    assert listed == {page.stem for page in ROOT.glob("docs/*.md")} - {"index"}
