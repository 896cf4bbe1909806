"""Files that were once read wrongly, through the command and the commands that it prints."""

import json
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from robotrial.cli.score import score
from robotrial.errors import InputError


@pytest.fixture(autouse=True)
def _among_the_cases(monkeypatch):
    monkeypatch.chdir(Path(__file__).with_name("cases"))


def scored(line):
    app = typer.Typer()
    app.command()(score)
    words = [*shlex.split(line), "--json"]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


def answered(line, ending):
    """The results of the printed command that ends so."""
    with pytest.raises(InputError) as caught:
        scored(line)
    printed = str(caught.value).replace(" --json", "").splitlines()
    (command,) = (text for text in printed if text.endswith(f"{line} {ending}"))
    return scored(command.strip().removeprefix("robotrial score "))


def counts(results):
    return " ".join(f"{cell['successes']}/{cell['trials']}" for cell in results["cells"])


@pytest.mark.parametrize(
    ("line", "ending", "expected"),
    [
        ("third-row-is-a-policy.csv", None, "5/10 7/10 12/20"),
        ("wandb-export.csv --trials 50", None, "49/50 42/50"),
        ("table.md", None, "31/50 40/50"),
        ("mean-and-std.csv", "--success success_once_mean", "46/50 32/50"),
        ("records-under-a-key.json", "--records results", "41/50 22/50"),
        (
            "derived-column.csv --run seed",
            "--success old_successes --success new_successes",
            "6/30 10/30",
        ),
        ("unbalanced-objects.csv", "--pool object", "39/100 74/100"),
    ],
)
def test_the_counts_are_right_at_once_or_after_one_question(line, ending, expected):
    assert counts(answered(line, ending) if ending else scored(line)) == expected


def test_stages_are_one_policy_and_each_is_named_with_its_count():
    results = answered("stage-columns.csv", "--success full_task_success")
    assert counts(results) == "2/4"
    for stage, count in (("reach", 4), ("grasp", 3), ("place", 2)):
        assert f'"{stage}_success" ({count} of 4 rows)' in results["notes"][0]


def test_a_policy_that_is_behind_on_every_object_is_not_ahead():
    contrasts = answered("unbalanced-objects.csv", "--task object")["contrasts"]
    assert [round(100 * contrast["estimate"]) for contrast in contrasts] == [-10, -13, -12]


def test_unnamed_trainings_do_not_pass_for_more_trials():
    (contrast,) = answered("unnamed-trainings.csv", "--run train_id")["contrasts"]
    assert contrast["lower"] < 0 < contrast["upper"]


@pytest.mark.parametrize(
    ("line", "expected", "interval"),
    [
        ("one-episode-a-task.csv", "90/200 124/200", (7.4, 26.3)),
        ("lerobot-seeds-a.json lerobot-seeds-b.json", "25/50 33/50", (7.7, 28.5)),
    ],
)
def test_trials_pair_on_what_they_share(line, expected, interval):
    results = scored(line)
    (contrast,) = results["contrasts"]
    assert (counts(results), contrast["paired"]) == (expected, True)
    assert tuple(round(100 * contrast[end], 1) for end in ("lower", "upper")) == interval


def test_the_page_says_what_was_read(tmp_path):
    scored(
        f"unbalanced-objects.csv --where object=mug --report {shlex.quote(str(tmp_path))}/a.html"
    )
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "--where object=mug keeps 100 of 200 rows" in page
    assert "&#34;policy&#34; as the condition; &#34;success&#34; as the outcome" in page
