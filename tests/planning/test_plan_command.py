"""The `plan` command, its text and its figure."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import typer
from typer.testing import CliRunner

import robotrial
from robotrial.analysis.planning import plan_protocol
from robotrial.analysis.planning.results import SizePower
from robotrial.cli.plan import plan
from robotrial.errors import InputError
from robotrial.report.formats.terminal import document_text
from robotrial.report.planning.figure import power_figure
from robotrial.report.planning.outline import plan_outline

RATES = ["--baseline", "0.55", "--candidate", "0.75"]
RULE = ["--supported-if", "lower > 0 and estimate >= 0.10"]


def run(*arguments):
    app = typer.Typer()
    app.command()(plan)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_answer_comes_first_and_the_next_step_last():
    parts = run(*RATES, *RULE).split("\n\n")
    assert parts[0].startswith("80% power takes 89 trials a side (formula: 90)")
    assert any(part.startswith("Power by trials a side") for part in parts)
    assert parts[-1].startswith("What to do next")


def test_json_has_fractions():
    data = json.loads(run(*RATES, *RULE, "--trials", 90, "--refuted-if", "upper < 0", "--json"))
    assert (data["trials_per_arm"], data["stable_from"], data["formula"]) == (90, 89, 90)
    assert (data["power"], data["false_positive"]) == pytest.approx((0.812, 0.0254), abs=1e-4)
    assert all(data[key] for key in ("kill_rate", "detectable", "sensitivity", "power_curve"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--baseline", 0.9, "--candidate", 0.99, *RULE], "More trials cannot mend this."),
        ([*RATES, *RULE, "--trials", 30], "For 80% power, use 89 trials a side."),
        ([*RATES, "--run-sd", 0.15, "--trials", 10], "Train more runs"),
        (["--rate", 0.95, "--supported-if", "lower > 0.85"], "stays there only from 84"),
        (
            [*RATES, "--trials", 90, "--cells", 4, "--seconds-per-trial", 90, "--budget-hours", 6],
            "4 cells x 90 trials x 90 s is 9 robot-hours. A budget of 6 robot-hours fits 60 trials",
        ),
    ],
)
def test_advice(arguments, expected):
    text = run(*arguments)
    assert expected in " ".join(text.split())
    assert text.isascii()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to plan"),
        (["study", "--trials", 9], "--trials cannot go with"),
        ([*RATES, "--runs", 3], "need --run-sd"),
        ([*RATES, "--figure", "curve.docx"], "must end in .png"),
        ([*RATES, "--figure", "no/such/curve.png"], "does not exist"),
    ],
)
def test_errors_speak_of_flags(arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments)


def test_the_figure_leaves_json_alone_on_stdout(tmp_path):
    assert json.loads(run(*RATES, "--json", "--figure", tmp_path / "curve.png"))["formula"] == 90
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_study_shows_each_claim_with_what_is_known_of_it(make_protocol):
    assume = {"rates": {"old": 0.55, "new": 0.75}}
    settings = ({"assume": assume}, {"name": "blank"}, {"name": "faster", "metric": "steps"})
    claims = tuple(make_protocol(claim).claims[0] for claim in settings)
    study = plan_protocol(make_protocol().model_copy(update={"claims": claims}))
    text = document_text(plan_outline(study))
    assert all(f'Claim "{claim.name}"' in text for claim in claims)
    assert "robotrial pilot" in text
    by_size, by_effect, without_rates = power_figure(study).axes
    assert max(by_size.lines[1].get_xdata()) == 180
    assert by_effect.get_xlabel() == without_rates.get_xlabel() == "True effect (points)"


@pytest.mark.filterwarnings("error")
def test_a_claim_in_any_script_is_drawn_without_boxes():
    result = replace(robotrial.plan(0.1, 0.9, tables=False), name="抓取\U000e0fff")
    result = replace(result, power_curve=(SizePower(trials=5, runs=1, power=0.5),))
    (title,) = power_figure(result).subfigs[0].texts
    assert "[U+E0FFF]" in title.get_text()
    assert title.get_window_extent().width > 0  # Laying it out warns of any missing glyph.


def test_the_analysis_and_a_plan_from_rates_import_nothing_heavy():
    heavy = {"scipy.stats", "scipy.optimize", "polars", "matplotlib", "mujoco", "gymnasium"}
    script = (
        "import sys; from robotrial.cli.plan import plan; plan(baseline=0.55, candidate=0.75); "
        f"import robotrial.analysis; print({heavy} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("set()\n")
