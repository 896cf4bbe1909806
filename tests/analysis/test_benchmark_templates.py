"""The three underwater studies on made-up trials, against calculations written out here."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import t as student

from made_up import MadeUp, template
from robotrial.protocol.conditions import conditions
from robotrial.protocol.learning import recordings, trainings
from robotrial.protocol.reading import parse_protocol
from robotrial.report import Dossier, render_html, results_text
from robotrial.report.document import Figure, Table
from robotrial.report.formats.latex import latex
from robotrial.report.formats.markdown import markdown
from robotrial.report.outline import outline

NAMES = ("underwater", "integral-gain", "action-interface")
TASKS = ("button", "valve", "hatch", "shell", "slider", "lever")


@cache
def study(name, file="protocol.toml"):
    """Ten resets a cell, and diagnostics that stop before the longest episodes do."""
    text = template(name, file).replace('029"', '009"').replace("= 1200", "= 12")
    made = MadeUp(text, longest=20)
    return made, made.results()


def half_width(*blocks):
    """The crossed t for separate trainings on one set of resets."""
    runs, resets = blocks[0].shape
    parts = [block.mean(1).var(ddof=1) / runs for block in blocks]
    df = sum(parts) ** 2 / sum(part**2 / (runs - 1) for part in parts) if any(parts) else 1
    residuals = [b - b.mean(0) - b.mean(1, keepdims=True) + b.mean() for b in blocks]
    noise = sum((r**2).sum() for r in residuals) / ((runs - 1) * (resets - 1) * runs * resets)
    starts = max(0, sum(block.mean(0) for block in blocks).var(ddof=1) / resets - noise)
    return np.hypot(
        student.ppf(0.975, df) * sum(parts) ** 0.5, student.ppf(0.975, resets - 1) * starts**0.5
    )


def check(contrast, *blocks, span=1):
    estimate = sum(block.mean() for block in blocks)
    half = max(half_width(*blocks), 1.959964**2 / (10 + 1.959964**2))
    ends = np.clip([estimate - half, estimate + half], -span, span)
    assert (contrast.estimate, contrast.lower, contrast.upper) == pytest.approx((estimate, *ends))


def every_format(results):
    dossier = Dossier(title="t")
    document = outline(results, dossier)
    texts = (
        results_text(results),
        render_html(results, dossier),
        markdown(document),
        latex(document),
    )
    return [" ".join(text.split()) for text in texts]


@pytest.mark.parametrize(
    ("name", "cohorts", "trained", "first"),
    [("underwater", 54, 54, 60000), ("integral-gain", 60, 18, 70000), (NAMES[2], 12, 12, 80000)],
)
def test_the_full_studies_have_the_benchmarks_cohorts_and_resets(name, cohorts, trained, first):
    protocol = parse_protocol(template(name))
    learned = [c for c in conditions(protocol) if c.setup.checkpoint]
    assert sum(len(c.checkpoints) for c in learned) == cohorts
    assert len(trainings(learned)) == trained
    assert (protocol.rehearsal, protocol.claims, protocol.secondary_metrics) == (False, (), ())
    for condition in conditions(protocol):
        played = ("sync", {"execute": 8}) if condition.setup.checkpoint else (None, {})
        assert (condition.setup.scheduler, condition.setup.scheduler_args) == played
        offset = 1000 * TASKS.index(condition.task)
        assert condition.setup.resets == tuple(range(first + offset, first + offset + 30))
        assert condition.setup.pilot_resets == tuple(range(50000 + offset, 50008 + offset))


@pytest.mark.parametrize("name", NAMES)
def test_a_template_is_the_protocol_of_its_published_study(name):
    published = Path(__file__).parents[2] / "studies" / f"{name}-v1" / "protocol.toml"
    assert parse_protocol(template(name)) == parse_protocol(published.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", NAMES)
def test_a_quick_study_is_self_contained_and_cannot_pass_for_the_benchmark(name):
    (quick, results), full = study(name, "quick.toml"), conditions(parse_protocol(template(name)))
    paths = {path for c in quick.conditions for path in c.checkpoints.values() if path}
    assert paths == set(trainings(quick.conditions))
    assert not paths & set(trainings(full))
    assert not set(recordings(quick.conditions)) & set(recordings(full))
    assert min(reset for c in quick.conditions for reset in c.setup.resets) >= 90000
    assert all("Rehearsal, not evidence" in text for text in every_format(results))
    blocks = outline(results, Dossier(title="t")).blocks
    assert all("Rehearsal" in b.title for b in blocks if isinstance(b, Table | Figure))


def test_underwater_weights_tasks_equally_and_keeps_the_expert_apart():
    made, results = study("underwater")
    means = {
        family: np.mean([made.matrix(task, family).mean() for task in TASKS])
        for family in ("act", "diffusion", "bc", "expert", "open-loop")
    }
    assert {a.levels["family"]: a.mean for a in results.averages} == pytest.approx(means)
    assert len(results.contrasts) == 21
    for contrast in results.contrasts:
        first, second = contrast.first["family"], contrast.second["family"]
        if task := contrast.first.get("task"):
            check(contrast, 1.0 * made.matrix(task, first), -1.0 * made.matrix(task, second))
        else:
            assert contrast.estimate == pytest.approx(means[first] - means[second])
    for text in every_format(results):
        assert "neither a baseline nor an upper bound" in text
        assert text.count("for expert") == 0


def test_a_reference_gets_no_contrast_by_default():
    text = template("underwater", "quick.toml").split("# Families are")[0]
    contrasts = MadeUp(text).results().contrasts
    assert len(contrasts) == 9
    assert all("expert" not in contrast.name for contrast in contrasts)


def test_interfaces_have_independent_runs_despite_equal_seeds():
    made, results = study("action-interface")
    for contrast, task in zip(results.contrasts, ("slider", "lever"), strict=True):
        check(contrast, 1.0 * made.matrix(task, "ee"), -1.0 * made.matrix(task, "native"))
    assert all("whole systems" in text for text in every_format(results))


def test_integral_gain_pairs_the_runs_of_one_training_and_compares_every_condition():
    made, results = study("integral-gain")
    assert len(results.contrasts) == 30
    for contrast in results.contrasts:
        blocks = defaultdict(float)
        for side in contrast.sides:
            blocks[side.levels["trained"]] += side.sign * 1.0 * made.matrix(*side.levels.values())
        check(contrast, *blocks.values(), span=len(contrast.sides) // 2)
    compared = {tuple(side.levels.values()) for c in results.contrasts for side in c.sides}
    assert compared == {tuple(c.levels.values()) for c in made.conditions}


def test_diagnostics_use_the_joint_prefix_and_read_each_trace_once():
    made, results = study("integral-gain")
    assert list(made.reads.values()) == [1] * 600
    assert [d.kind for d in results.diagnostics] == ["difference"] * 26 * 7

    def reduced(columns, steps):
        grasped, saturated, station, attitude, force, progress = (
            column[: steps + 1] for column in list(columns.values())[1:]
        )
        rms = [np.sqrt(np.mean(column[1:] ** 2)) for column in (station, attitude, force)]
        held = np.diff(progress)[grasped[1:] & grasped[:-1]].sum()
        return [grasped[1:].mean(), *rms, saturated[1:].mean(), progress[-1] - progress[0], held]

    policies = "valve", "trained-at-1"
    sides = (*policies, "Ki 0", "published both"), (*policies, "Ki 1", "nominal")
    found = [d for d in results.diagnostics if d.confounded and tuple(d.first.values()) == sides[0]]
    gaps, lengths = np.zeros((7, 3, 10)), np.zeros((3, 10))
    for row, column in np.ndindex(3, 10):
        a, b = (made.columns(side, ("17", "43", "101")[row], 71000 + column) for side in sides)
        lengths[row, column] = steps = min(12, len(a["reward"]) - 1, len(b["reward"]) - 1)
        gaps[:, row, column] = np.subtract(reduced(a, steps), reduced(b, steps))
    assert lengths.min() < lengths.max() == 12
    for diagnostic, gap in zip(found, gaps, strict=True):
        assert diagnostic.estimate == pytest.approx(gap.mean())
        assert diagnostic.exposure_samples == pytest.approx(lengths.mean())
        if gap.any():
            assert diagnostic.upper - diagnostic.estimate == pytest.approx(half_width(gap))


def test_labels_go_wherever_their_numbers_go_and_no_figure_drops_a_row():
    _, results = study("integral-gain")
    for text in (*every_format(results), json.dumps(results.to_json())):
        for words in ("changes two factors", "association, not a cause", "sampled at 30 Hz"):
            assert words in text
    blocks = list(outline(results, Dossier(title="t")).blocks)
    figures = [block for block in blocks if isinstance(block, Figure)]
    assert [len(figure.rows) for figure in figures] == [30, 30, *[26] * 7]
    tables = [block for block in blocks if isinstance(block, Table)]
    names = [row.label for f in figures for row in f.rows] + [r[0] for t in tables for r in t.rows]
    two = [name for name in names if name.startswith("(Ki 0, published both) minus")]
    assert len(two) == 2 * (8 + 8 + 1)
    assert all("changes two factors" in name for name in two)
    (force,) = (table for table in tables if "motor force" in table.title)
    assert "neither peaks nor energy" in " ".join(force.notes)
    (saturation,) = (table for table in tables if "saturation" in table.title)
    assert "Unseen pairs still could" in " ".join(saturation.notes)
    assert "Unseen pairs" not in " ".join(force.notes)
    assert sum("association" in table.title for table in tables) == 1
