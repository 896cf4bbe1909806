"""Results across the range that reports have to cope with, all made by the real analysis."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from robotrial.analysis import analyse
from robotrial.analysis.results import ClaimResult, DiagnosticResult, Verdict
from robotrial.analysis.table import Cell, TrialStatus, TrialTable, count_statuses
from robotrial.protocol.schema import Analysis, Claim, Contrast
from robotrial.report import AuditRecord, Disagreement, Dossier, Event

BETTER = "lower > 0 and estimate >= 0.10"
KILL = "lower <= 0 or estimate < 0.05"
LATENCY_UNITS = {"request_rate": "a step"}
AWKWARD = (
    "<script>x</script> [red]a[/red] $x^$",
    "\\input{f} 5% a_b|c & #1 ~ `d` *e* --f",
    "\x1b[31m抓取\u202e Привет \x00\n",
)
DOSSIER = Dossier(
    title="A new policy against the old one",
    hypothesis="The new policy opens the drawer more often.",
    protocol='format = 1\ntitle = "A new policy against the old one"\n\n[setup]\nresets = "0-89"\n',
    digest="3f" * 32,
    ledger_digest="c9" * 32,
    plan=("90 trials a side give 81% power for 55% against 75%.",),
    timeline=(Event(time="2026-03-02T09:00:00Z", kind="freeze", text="270 trials planned."),),
    hashes={"policies.py": "a1" * 32},
    versions={"robotrial": "0.1.0", "mujoco": "3.14.0"},
)


def cell(successes, trials, *, errors=0, pending=0, role="primary", steps=None, **levels):
    """One run for each number in `successes`; the runs' successes fall on shuffled resets."""
    name = ",".join(levels.values())
    rng = np.random.default_rng(sum(name.encode("utf-8")))
    counts = np.atleast_1d(successes)
    status = np.full((len(counts), trials), TrialStatus.FAILURE, dtype=np.int8)
    for row, count in zip(status, counts, strict=True):
        row[:count] = TrialStatus.SUCCESS
        row[count : count + errors] = TrialStatus.ERROR
        row[trials - pending :] = TrialStatus.PENDING
        rng.shuffle(row)
    runs = tuple(str(17 + 13 * n) for n in range(len(counts))) if len(counts) > 1 else (None,)
    return Cell(
        levels=levels,
        runs=runs,
        run_keys=tuple(f"{name}/{run}" for run in runs),
        counts=count_statuses(status),
        task=levels.get("task"),
        resets=np.arange(trials),
        status=status,
        metrics={"steps": rng.normal(steps, 8, status.shape)} if steps else {},
        role=role,
    )


def analysed(cells, mode="confirmatory", units=LATENCY_UNITS, **options):
    factors = tuple(cells[0].levels)
    task = "task" if "task" in factors else None
    pairing = "keys" if mode == "exploratory" else "starts"
    table = TrialTable(factors, tuple(cells), task_factor=task, pairing=pairing, units=units)
    return analyse(table, mode=mode, settings=Analysis(bootstrap_draws=200), **options)


def claim(supported_if=BETTER, refuted_if=KILL, name="new beats old", **keys):
    keys = {"compare": {"policy": ["new", "old"]}, "pivot": "Study the grasp.", **keys}
    return Claim(name=name, supported_if=supported_if, refuted_if=refuted_if, **keys)


def duel(new=68, old=45, *rules, mode="confirmatory", pending=0, **keys):
    cells = [
        cell(new, 90, policy="new", steps=50, pending=pending),
        cell(old, 90, policy="old", steps=70),
        cell(0, 90, policy="nothing", steps=100),
    ]
    return analysed(cells, mode, claims=[claim(*rules, **keys)])


def drawer():
    names = ("ee_delta", "joint_delta", "torque")
    audits = [
        ClaimResult(
            name=f"audit in {name}",
            kind="audit",
            first={},
            second=None,
            estimate=None,
            verdict=Verdict.SUPPORTED,
            supported_if="no check fails",
            refuted_if="a check fails",
        )
        for name in names
    ]
    rules = {"expert": ("estimate >= 0.90", "estimate < 0.90")}
    rules |= dict.fromkeys(("retract", "push", "zero"), ("estimate == 0", "estimate > 0.05"))
    claims = [
        claim(
            *pair,
            f"{name} {'succeeds' if name == 'expert' else 'fails'}",
            compare={},
            where={"policy": name},
            interval="wilson",
        )
        for name, pair in rules.items()
    ]
    cells = [cell(199 * (name == "expert"), 200, policy=name) for name in rules]
    checks = (("determinism", "pass", "Equal episodes."), ("leak", "skipped", "No object named."))
    records = tuple(AuditRecord(name=audit.name, checks=checks) for audit in audits)
    dossier = replace(DOSSIER, title="The drawer opens through contact", audits=records)
    return analysed(cells, claims=claims, audits=audits), dossier


def two_by_two():
    counts = {("rtc", "none"): 80, ("rtc", "high"): 40, ("new", "none"): 81, ("new", "high"): 72}
    cells = [
        cell(count, 90, steps=140 - count, scheduler=scheduler, latency=latency)
        for (scheduler, latency), count in counts.items()
    ]
    pair = {"scheduler": ["new", "rtc"]}
    claims = [
        claim(name="better under latency", compare=pair, where={"latency": "high"}),
        claim(name="better without latency", compare=pair, where={"latency": "none"}),
        claim(
            "lower > 0", "upper < 0", "interaction", compare={**pair, "latency": ["high", "none"]}
        ),
        claim("upper < 0", "lower > 0", "faster", compare=pair, metric="steps"),
    ]
    return analysed(cells, claims=claims, metrics=["steps"]), DOSSIER


def benchmark(tasks, policies, runs=3, **options):
    rng = np.random.default_rng(5)
    cells = [
        cell(rng.binomial(30, rng.uniform(0.1, 0.95), runs), 30, task=task, policy=policy)
        for task, policy in product(tasks, policies)
    ]
    return analysed(cells, "exploratory", **options), Dossier(title="results.csv")


def with_errors():
    cells = [cell(463, 500, errors=30, policy="pi0"), cell(490, 500, policy="xvla")]
    return analysed(cells, "exploratory", errors="failures"), Dossier(title="Two result files")


def progress():
    cells = [cell((20, 9, 14), 30, pending=6, policy="new"), cell((9, 12, 8), 30, policy="old")]
    return analysed(cells, "progress", claims=[claim()]), DOSSIER


def amended():
    cells = [
        cell(58, 90, policy="new"),
        cell(50, 90, policy="old"),
        cell(88, 90, policy="oracle", role="reference"),
        cell(61, 90, policy="tuned", role="post hoc"),
    ]
    extra = [Contrast(compare={"policy": ["tuned", "old"]})]
    drift = DiagnosticResult(
        name="new minus old",
        kind="difference",
        metric="drift",
        unit="m",
        first={"policy": "new"},
        second={"policy": "old"},
        estimate=-0.0123,
        lower=-0.0201,
        upper=-0.0045,
        method="crossed-t",
        why="a numeric metric",
        pairs_observed=88,
        pairs_missing=2,
        exposure_samples=412.5,
        most_samples=600,
        rate_hz=30.0,
        labels=("sampled at 30 Hz",),
    )
    later = analysed(cells, claims=[claim("estimate > 0.05", "estimate <= 0")], contrasts=extra)
    first = analysed(cells, claims=[claim()], contrasts=extra)
    diff = (
        f'--- frozen\n+++ amended\n-supported_if = "{BETTER}"\n+supported_if = "estimate > 0.05"\n'
    )
    events = (
        Event(time="2026-03-03T10:00:00Z", kind="early look", text="After 120 trials."),
        Event(time="2026-03-04T11:00:00Z", kind="amendment", text="A looser rule.", diff=diff),
    )
    disagreements = tuple(
        Disagreement(
            reset=reset,
            run=None,
            succeeded={"policy": "new"},
            failed={"policy": "old"},
            trials=(2 * reset, 2 * reset + 1),
        )
        for reset in (3, 41)
    )
    dossier = replace(DOSSIER, timeline=DOSSIER.timeline + events, disagreements=disagreements)
    first = replace(first, amendments=1, early_looks=1)
    return replace(first, amended=later, diagnostics=(drift,)), dossier


def awkward():
    cells = [cell(5 + 4 * n, 20, policy=name) for n, name in enumerate(AWKWARD)]
    text = " ".join(AWKWARD)
    event = Event(time="2026-03-04T11:00:00Z", kind="amendment", text=text, diff=f"+```\n-{text}")
    dossier = Dossier(title=text, hypothesis=text, protocol=text, plan=(text,), timeline=(event,))
    return analysed(cells, "exploratory"), dossier


TASKS = ("OpenHatch", "RotateValve", "PushSlider", "PullLever", "PressButton", "PlugConnector")
LONG = [
    f"diffusion_policy_resnet18-{look}-light{level}"
    for look, level in product(("native", "turbid_green_water"), ("0.25", "0.5", "1.0"))
]
STUDIES = {
    "one rate": lambda: (analysed([cell(17, 20)], "exploratory"), Dossier(title="17/20")),
    "duel": lambda: (duel(), DOSSIER),
    "pilot": lambda: (duel(mode="pilot"), Dossier(title="A pilot")),
    "drawer": drawer,
    "two by two": two_by_two,
    "benchmark": lambda: benchmark(TASKS, ("ACT", "DP", "BC")),
    "long names": lambda: benchmark(TASKS[:2], LONG),
    "many cells": lambda: benchmark([f"task {n}" for n in range(100)], ("A", "B"), runs=1),
    "errors": with_errors,
    "progress": progress,
    "amended": amended,
    "awkward": awkward,
}


@cache
def _study(name):
    return STUDIES[name]()


@pytest.fixture(name="study")
def study_fixture():
    """Gives the results and dossier of a named study."""
    return _study


@pytest.fixture(params=STUDIES)
def any_study(request):
    return _study(request.param)


@pytest.fixture(name="duel")
def duel_fixture():
    """Gives results for `new` against `old`, from their successes in 90 and the claim's rules."""
    return duel


@pytest.fixture(name="cell")
def cell_fixture():
    return cell


@pytest.fixture(name="analysed")
def analysed_fixture():
    return analysed
