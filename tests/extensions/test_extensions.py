"""The package of docs/extending.md adds a policy kind, an interval and a results format."""

import ast
import json
import re
import shutil
import sys
import tomllib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy.stats import multinomial

import robotrial
from robotrial import InputError, Study, extensions
from robotrial.extensions import Declaration
from robotrial.protocol.conditions import conditions
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.schema import Setup
from robotrial.running.recipe import Recipe
from robotrial.stats.intervals import TANGO, ends_by
from robotrial.stats.power.exact import exact_probability
from robotrial.stats.power.outcomes import Interval, paired_rows
from robotrial.stats.power.signs import Criterion

PACKAGE, ROOT = Path(__file__).parent / "package", Path(__file__).parents[2]
PROTOCOL = (PACKAGE / "protocol.toml").read_text()


def install(site, version="1.0", **groups):
    """What pip would leave in site-packages. `groups` replace those of the package."""
    info = site / "acme-1.0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    for module in PACKAGE.glob("*.py"):
        shutil.copy(module, site)
    points = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]["entry-points"]
    points |= {f"robotrial.{group}": named for group, named in groups.items()}
    lines = []
    for group, named in points.items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in named.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    (info / "METADATA").write_text(f"Name: acme\nVersion: {version}\n")
    (info / "top_level.txt").write_text("acme\n")
    return site


def forget():
    sys.modules.pop("acme", None)
    for cached in (extensions._entry_points, extensions.installed, extensions.interval_method):
        cached.cache_clear()


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = install(tmp_path / "site-packages")
    monkeypatch.syspath_prepend(folder)
    forget()
    yield folder
    forget()


def study_in(folder, protocol=PROTOCOL):
    folder.mkdir()
    (folder / "protocol.toml").write_text(protocol)
    return Study(folder)


def test_an_installed_policy_kind_and_interval_reach_a_verdict(site, tmp_path):
    folder = tmp_path / "study"
    study = study_in(folder)
    study.freeze()
    lock = json.loads((folder / "lock.json").read_text())
    assert "module:acme.py" in lock["sources"]
    assert lock["versions"]["acme"] == "1.0"
    study.run()
    (claim,) = study.verdict().claims
    assert (claim.verdict, claim.method, claim.estimate) == ("supported", "adjusted-wald", 1)
    # 10 wins to none become 11 to 1 in 12.
    assert claim.lower == pytest.approx(10 / 12 - 1.959964 * ((1 - (10 / 12) ** 2) / 12) ** 0.5)
    study.report()
    assert "the adjusted Wald interval for pairs" in (folder / "report.html").read_text()

    shutil.rmtree(site)
    forget()
    Study(folder).status()
    with pytest.raises(InputError, match='No installed package has "adjusted-wald"'):
        Study(folder).verdict()


def test_a_reader_needs_no_policy_kind(site, tmp_path):
    study = study_in(tmp_path / "study", PROTOCOL.replace('interval = "adjusted-wald"', ""))
    study.freeze()
    study.run()
    shutil.rmtree(site)
    forget()
    reopened = Study(tmp_path / "study")
    assert reopened.verdict().verdict == "supported"
    assert reopened.verify().passed


def test_the_version_of_an_intervals_package_is_recorded(site, tmp_path):
    protocol = PROTOCOL.replace(
        'policy = "push"\npolicy_args = { force = 0.8 }', 'policy = "random"'
    )
    study = study_in(tmp_path / "study", protocol)
    study.freeze()
    lock = json.loads((study.path / "lock.json").read_text())
    assert (lock["context"]["acme"], "acme" in lock["versions"]) == ("1.0", False)


def test_an_installed_format_is_scored(site, tmp_path):
    (tmp_path / "a.ticks").write_text("+++-")
    (cell,) = robotrial.score(tmp_path / "a.ticks").cells
    assert cell.mean == 0.75


@pytest.mark.parametrize("threshold", [Fraction(0), Fraction(1, 2), Fraction(-9, 10)])
def test_the_power_of_an_installed_interval_is_the_sum_over_all_outcomes(site, threshold):
    from acme import adjusted_wald

    n, rule = 25, (("lower", ">", threshold),)
    b, c = np.array([(b, c) for b in range(n + 1) for c in range(n + 1 - b)]).T
    lower, _ = adjusted_wald(b, c, n, confidence=0.95, design_effect=1)
    chances = multinomial.pmf(np.stack([b, c, n - b - c], 1), n, [0.8 * 0.7, 0.2 * 0.3, 0.38])
    criterion = Criterion(rule, lambda signs: signs("lower", threshold) > 0)
    found = exact_probability(
        paired_rows(0.8, 0.3, n, 0), Interval("adjusted-wald", 0.95), criterion
    )
    assert found[0] == pytest.approx(chances[lower > float(threshold)].sum(), abs=1e-8)


def test_a_draft_is_read_without_importing_what_it_names(site):
    parse_protocol(PROTOCOL)
    assert "acme" not in sys.modules


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('policy = "push"', 'policy = "pushh"', r'line 11: .* Did you mean "push"'),
        ("adjusted-wald", "adjusted-walt", r'line 20: .* Did you mean "adjusted-wald"'),
    ],
)
def test_a_misspelt_name_is_refused_with_its_line(site, old, new, message):
    with pytest.raises(InputError, match=message):
        parse_protocol(PROTOCOL.replace(old, new))


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("tango", "acme:ADJUSTED_WALD", 'Two installed packages define "tango"'),
        ("mine", "acme:absent", "cannot be imported"),
        ("mine", "acme:adjusted_wald", "must be a robotrial.extensions.IntervalMethod"),
    ],
)
def test_a_faulty_entry_point_is_named(site, name, target, message):
    install(site, intervals={name: target})
    with pytest.raises(InputError, match=message):
        extensions.interval_method(name)


def test_a_faulty_interval_does_not_disturb_the_others(site, tmp_path):
    install(site, intervals={"mine": "acme:absent"})
    (tmp_path / "a.ticks").write_text("+++-")
    assert robotrial.score(tmp_path / "a.ticks").cells[0].method == "clopper-pearson"


@pytest.mark.parametrize("ends", [([np.nan], [1]), ([0.5], [0.1]), (0, 1), ([0], [0], [1]), None])
def test_ends_that_are_no_interval_reach_no_rule(ends):
    method = replace(TANGO, name="odd", function=lambda *counts, **options: ends)
    with pytest.raises(InputError, match="The odd interval"):
        ends_by(method, ([3], [1], [10]), 0.95)


def test_an_installed_suite_gives_the_tasks(site):
    protocol = 'format = 1\ntitle = "t"\nsuite = "acme/hills"\n[setup]\npolicy = "push"\n'
    found = [(c.task, c.setup.env_args) for c in conditions(parse_protocol(protocol))]
    assert found == [("arrive", {"goal_velocity": 0}), ("arrive-fast", {"goal_velocity": 0.04})]


def test_the_manual_shows_this_package():
    shown = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
    files = [path.read_text() for path in PACKAGE.glob("*.*")]
    assert len(shown) >= 3
    assert [block for block in shown if not any(block in text for text in files)] == []


def test_the_stack_names_no_bundled_environment_or_baseline():
    """Training and its files are left out, as they are made of the baselines."""
    stack = "protocol running freezing checks analysis stats report evidence".split()  # noqa: SIM905
    source, named = Path(robotrial.__file__).parent, re.compile(r"robotrial(\.envs|\.learn|/)")
    files = [source / "parts.py", *(f for layer in stack for f in (source / layer).rglob("*.py"))]
    naming = {
        file.relative_to(source).as_posix()
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        for text in (getattr(node, "value", None), getattr(node, "module", None))
        if isinstance(text, str) and named.match(text)
    }
    assert naming == set()


def test_a_strangers_environment_is_trusted_only_as_far_as_it_declares(monkeypatch):
    def isolations():
        setups = (Setup(env="acme/Task", env_args={"gravity": g}, policy="random") for g in (1, 9))
        return {Recipe(setup, 0).isolation for setup in setups}

    declared = {"acme/Task-v10": Declaration(contract=bool), "acme/Task-v9": None}
    monkeypatch.setattr("robotrial.extensions.namespace_of", lambda _: mock.Mock())
    monkeypatch.setattr("robotrial.extensions.load", lambda *_: declared)
    assert len(isolations()) == 2
    declared["acme/Task-v10"] = Declaration(contract=bool, shares_process=True)
    assert len(isolations()) == 1
