"""What stopping early saves and risks, by exact recursion, by simulation and beside other tools.

    python benchmarks/stopping.py [savings nulls simulated bias desk peers]

Prints the Markdown tables of docs/stopping-design.md, and exits with 1 if a target is missed.
`desk` takes about five minutes, and the rest three together. `peers` installs STEP and fieldtrial
with uv, each into an environment of its own.
"""

import argparse
import json
import math
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from robotrial import Study, plan
from robotrial.analysis.planning import plan_protocol
from robotrial.analysis.planning.boundaries import looks
from robotrial.evidence.access import find_study
from robotrial.extensions import interval_method
from robotrial.operator.desk import Judgement, open_desk
from robotrial.protocol.conditions import conditions
from robotrial.protocol.schema import Protocol
from robotrial.protocol.stopping import Look
from robotrial.stats import Block, crossed_t
from robotrial.stats.checks import Floats
from robotrial.stats.sequential import counts
from robotrial.stats.sequential.estimate import median_unbiased

RULE = "lower > 0 and estimate >= 0.10"
LEVEL = 0.025
SEED = 20260929
CASES = ((0.55, 0.75), (0.65, 0.65), (0.5, 0.9))  # the baseline's rate, and the candidate's
REQUIRED, OPTIMUM, LARGEST_CAP = (68, 48, 35), (60, 36, 29), 130


@dataclass
class Table:
    title: str
    header: Sequence[str]
    rows: list[Sequence[object]] = field(default_factory=list)
    missed: bool = False

    def add(self, *cells: object, met: bool = True) -> None:
        self.rows.append([*cells[:-1], f"{cells[-1]}{'' if met else ' (MISSED)'}"])
        self.missed |= not met

    def __str__(self) -> str:
        rows = [" | ".join(map(str, row)) for row in (self.header, *self.rows)]
        lines = [f"| {row} |" for row in rows]
        return "\n".join([f"{self.title}\n", lines[0], "|---" * len(self.header) + "|", *lines[1:]])


def comparison(cap: int, every: int, claim: dict, setup: dict | None = None, **tables) -> Protocol:
    """A study of the policies `new` and `old`, which the arguments extend or override."""
    return Protocol.model_validate(
        {
            "format": 1,
            "title": "Stopping",
            "setup": {"env": "E-v0", "policy": "p.py:act", "resets": f"1-{cap}", **(setup or {})},
            "factors": {"policy": {"old": {}, "new": {}}},
            "claims": [{"name": "claim", "refuted_if": "upper < -0.99", **claim}],
            "stopping": {"every": every},
            **tables,
        }
    )


def frozen_looks(*arguments, **tables) -> list[Look]:
    """The looks that a freeze gives a `comparison`."""
    protocol = comparison(*arguments, **tables)
    return list(looks(protocol, conditions(protocol)))


COMPARE = {"compare": {"policy": ["new", "old"]}}
ALONE = {"where": {"policy": "new"}}


def savings() -> Table:
    header = ["Design", "Cap", "Power", "Mean: 55 v 75%", "65 v 65%", "50 v 90%"]
    table = Table("Mean resets, by exact recursion", header)
    fixed = plan(*CASES[0], supported_if=RULE, correlation=0, tables=False)
    table.add(
        "Fixed, paired", fixed.trials_per_arm, f"{fixed.power:.1%}", *[fixed.trials_needed] * 3
    )
    for name, correlation, every in (
        ("Paired", 0, 5),
        ("Paired", 0, 1),
        ("Unpaired", None, 5),
        ("Unpaired", None, 1),
    ):
        design = {"correlation": correlation, "every": every, "stop_early": True, "tables": False}
        found = plan(*CASES[0], supported_if=RULE, **design)
        cap = found.trials_per_arm
        means = [
            plan(*c, supported_if=RULE, trials=cap, **design).expected_trials.planned for c in CASES
        ]
        met = cap <= LARGEST_CAP and found.power >= 0.8 and all(np.less_equal(means, REQUIRED))
        texts = [f"{mean:.1f}" for mean in means]
        if name == "Paired":
            texts = [
                f"{m:.1f} ({m / best - 1:+.0%})" for m, best in zip(means, OPTIMUM, strict=True)
            ]
        table.add(f"{name}, `every = {every}`", cap, f"{found.power:.1%}", *texts, met=met)
    return table


def nulls() -> Table:
    """Each rule is read from its interval at every state, apart from the calibration's search."""
    header = ["Interval", "Rule", "Cap", "Every", "Last z", "Null points", "Most false positives"]
    table = Table("False positives without futility, by exact recursion", header)
    for method, rule, cap, every in (
        ("tango", "lower > 0", 119, 5),
        ("tango", "lower > 0", 128, 1),
        ("tango", "lower > 0", 20, 1),
        ("tango", "upper < 0", 60, 20),
        ("tango", "lower > -0.10", 350, 5),
        ("tango", "lower > 0.05", 130, 5),
        ("miettinen-nurminen", "lower > 0", 117, 5),
        ("miettinen-nurminen", "lower > 0", 124, 1),
        ("miettinen-nurminen", "lower > -0.10", 350, 10),
        ("newcombe", "lower > 0", 130, 5),
        ("clopper-pearson", "lower > 0.8", 100, 5),
        ("wilson", "upper < 0.1", 200, 1),
        ("tango", "lower > 0", 600, 5),
        ("tango", "lower > 0", 600, 200),
        ("tango", "lower > -0.02", 800, 20),
        ("tango", "lower > 0.01", 500, 50),
        ("miettinen-nurminen", "lower > 0", 500, 100),
        ("miettinen-nurminen", "lower > -0.05", 800, 10),
        ("tango", "upper < -0.004", 700, 100),
        ("miettinen-nurminen", "lower > 0.02", 450, 150),
        ("clopper-pearson", "lower > 0.99", 6000, 50),
        ("wilson", "lower > 0.5", 6000, 1000),
    ):
        design = interval_method(method).design
        claim = (ALONE if design == "one rate" else COMPARE) | {"supported_if": rule}
        planned = frozen_looks(cap, every, claim | {"interval": method})
        end, _, value = rule.split()
        points = counts.null_rates(design, float(value), 1001)
        worst = _crossing(method, end, Fraction(value), planned, points).max()
        cells = method, f"`{rule}`", cap, every, f"{planned[-1].support_z:.3f}", points.shape[1]
        table.add(*cells, f"{worst:.2%}", met=worst <= LEVEL)
    return table


def _crossing(method: str, end: str, value, planned: Sequence[Look], points: Floats) -> Floats:
    def holds(k: int, count, against):
        rows = counts.rows_at(planned[k].resets, against)
        signs = counts.interval_at(method, planned[k].support_z).signs(rows, count, end, value)
        return signs > 0 if end == "lower" else signs < 0

    found = counts.stops(interval_method(method).design, [x.resets for x in planned], holds)
    return found.means(np.ones((1, len(found.look))), points)


Draw = Callable[[np.random.Generator, tuple[int, ...]], Floats]


@dataclass(frozen=True)
class Scenario:
    """Studies with no effect beyond `null`. `draw` gives a cell's (studies, runs, resets)."""

    name: str
    draw: Draw
    metric: str = "success"
    null: float = 0.0
    sides: int = 2
    tasks: int = 1
    runs: int = 1
    cap: int = 120
    every: int = 5
    candidate: Draw | None = None


def graded(*chances: float) -> Draw:
    return lambda rng, shape: rng.choice(np.linspace(0, 1, len(chances)), shape, p=chances)


def trained(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    return 1.0 * (rng.random(shape) < rng.beta(14, 7.5, (*shape[:2], 1)))  # 65%, SD 10 points


SPREAD, FINISHED = graded(0.1, 0.2, 0.2, 0.2, 0.3), graded(0.05, 0.03, 0.02, 0.05, 0.85)
SCENARIOS = (
    Scenario("Progress, spread over 4 stages", SPREAD, "progress"),
    Scenario("The same, with a cap of 30 and `every = 1`", SPREAD, "progress", cap=30, every=1),
    Scenario("Progress, 85% finish", FINISHED, "progress"),
    Scenario(
        "The same, no worse by 0.05",
        FINISHED,
        "progress",
        -0.05,
        candidate=graded(0.1, 0.03, 0.02, 0.05, 0.8),
    ),
    Scenario("The same, one mean", FINISHED, "progress", 0.905, sides=1),
    Scenario("Average of 4 tasks at 65%", graded(0.35, 0.65), tasks=4, cap=40),
    Scenario("The same, with `every = 1`", graded(0.35, 0.65), tasks=4, cap=40, every=1),
    Scenario("Average of 2 tasks at 95%", graded(0.05, 0.95), tasks=2, cap=60),
    Scenario("One side's average of 2 tasks at 90%", graded(0.1, 0.9), null=0.9, sides=1, tasks=2),
    Scenario("3 equal runs a side", graded(0.35, 0.65), runs=3, cap=50),
    Scenario("3 runs a side, SD 10 points", trained, runs=3, cap=50),
    Scenario(
        "Normal metric, 3 equal runs a side", lambda r, s: r.normal(size=s), "steps", runs=3, cap=50
    ),
    Scenario(
        "Normal metric, cap 20, `every = 1`",
        lambda r, s: r.normal(size=s),
        "steps",
        cap=20,
        every=1,
    ),
    Scenario(
        "Count of 0 to 2, cap 20, `every = 1`",
        lambda r, s: 1.0 * r.binomial(2, 0.3, s),
        "steps",
        cap=20,
        every=1,
    ),
    Scenario("Lognormal metric", lambda r, s: r.lognormal(size=s), "steps"),
    Scenario(
        "Exponential metric, one mean, `upper < x`",
        lambda r, s: -r.exponential(size=s),
        "steps",
        -1,
        sides=1,
    ),
)


def simulated(studies: int = 20_000) -> Table:
    """A miss is a rate that is over the level, or the fixed design's, beyond simulation error.
    The mean of a skewed metric has no target: its interval is known to err, looks or no looks."""
    header = ["No true effect", "Cap", "First look", "With looks", "Fixed design"]
    error = math.sqrt(LEVEL * (1 - LEVEL) / studies)
    table = Table(
        f"False positives without futility, in {studies:,} studies (SE {error:.2%})", header
    )
    for case in SCENARIOS:
        planned, rng = _scenario_looks(case), np.random.default_rng(SEED)
        draws = (case.candidate or case.draw, case.draw)[: case.sides]
        cells = [
            (draw(rng, (studies, case.runs, case.cap)), side, task)
            for side, draw in enumerate(draws)
            for task in range(case.tasks)
        ]
        ever = np.any(
            [_above(case, cells, x.resets, 2 * ndtr(x.support_z) - 1) for x in planned], 0
        )
        looked, fixed = ever.mean(), _above(case, cells, case.cap, 0.95).mean()
        skewed = (case.metric, case.sides) == ("steps", 1)
        met = skewed or looked <= max(LEVEL, fixed) + 2 * error
        table.add(case.name, case.cap, planned[0].resets, f"{looked:.2%}", f"{fixed:.2%}", met=met)
    return table


def _scenario_looks(case: Scenario) -> list[Look]:
    claim = {"supported_if": f"lower > {case.null}", "metric": case.metric}
    factors = {"policy": {"old": {}, "new": {}}}
    if case.tasks > 1:
        ranges = (f"{1000 * task + 1}-{1000 * task + case.cap}" for task in range(case.tasks))
        factors["task"] = {f"t{task}": {"resets": own} for task, own in enumerate(ranges)}
    runs = {"runs": list(range(case.runs)), "checkpoint": "{policy}/{run}.pt"}
    stages = {name: f"info.{name}" for name in ("reach", "grasp", "lift", "place")}
    claim |= COMPARE if case.sides == 2 else ALONE
    setup = runs if case.runs > 1 else {}
    return frozen_looks(case.cap, case.every, claim, setup, factors=factors, stages=stages)


def _above(case: Scenario, cells: list, resets: int, confidence: float) -> Floats:
    blocks = [
        Block(y[..., :resets], runs=side, resets=task, weight=(1 - 2 * side) / case.tasks)
        for y, side, task in cells
    ]
    scale = "numeric" if case.metric == "steps" else ("rate", "difference")[case.sides - 1]
    _, lower, upper = crossed_t(blocks, scale=scale, confidence=confidence)
    return (lower > case.null) & (lower < upper)


def _stop(planned: Sequence[Look], new: Floats, old: Floats) -> tuple[int, float, float, str]:
    """One paired study under RULE: the look at which it stops, its estimate and z, and why."""
    for k, look in enumerate(planned):
        n = look.resets
        wins, losses = int((new > old)[:n].sum()), int((new < old)[:n].sum())
        z = (wins - losses) / math.sqrt(wins + losses or 1)
        if z > look.support_z and 10 * (wins - losses) >= n:
            return k, (wins - losses) / n, z, "support"
        if z <= look.futility_z.get("claim", -math.inf):
            return k, (wins - losses) / n, z, "futility"
    return k, (wins - losses) / n, z, "cap"


def bias(studies: int = 1000) -> Table:
    header = ["Truth", "Plain: median error", "mean error", "Adjusted: median error", "mean error"]
    table = Table(f"Error of the estimate at the stop, in points, in {studies:,} studies", header)
    planned = frozen_looks(120, 5, COMPARE | {"supported_if": RULE})
    rng = np.random.default_rng(SEED)
    for rates in ((0.65, 0.65), (0.6, 0.7), (0.55, 0.75), (0.5, 0.8), (0.5, 0.9)):
        errors = []
        for old, new in rng.random((studies, 2, 120)) < np.array(rates)[:, None]:
            k, estimate, z, _ = _stop(planned, new, old)
            n = planned[k].resets
            error = estimate / z if z else math.sqrt((new != old)[:n].sum() or 1) / n
            adjusted = median_unbiased(
                estimate,
                error,
                resets=[look.resets for look in planned[: k + 1]],
                stops_above=[look.support_z for look in planned[:k]],
                stops_below=[look.futility_z["claim"] for look in planned[:k]],
            )
            errors.append(100 * (np.array([estimate, adjusted]) - (rates[1] - rates[0])))
        both = (f"{f(column):+.1f}" for column in np.array(errors).T for f in (np.median, np.mean))
        table.add(_versus(rates), *both)
    return table


OPERATED = f"""format = 1
title = "Made-up judgements"
[setup]
resets = "1-120"
[factors.policy.old]
[factors.policy.new]
[operator]
rehearsal = true
rubric = "The mug stands on the coaster."
rubric_version = "1"
time_limit_s = 10
[stopping]
every = 5
[[claims]]
name = "claim"
compare = {{ policy = ["new", "old"] }}
supported_if = "{RULE}"
refuted_if = "lower <= 0 or estimate < 0.05"
assume = {{ rates = {{ new = 0.75, old = 0.55 }} }}
"""


def desk(studies: int = 150) -> Table:
    """Whole studies, from the freeze through the operator's desk and the ledger to the verdict."""
    header = ["Truth", "Studies", "Mean resets (SE)", "Planned", "Supported", "Planned"]
    table = Table("Whole studies through the desk", [*header, "Stopped where the recursion does"])
    rng = np.random.default_rng(SEED)
    with tempfile.TemporaryDirectory() as scratch:
        frozen, played = Path(scratch, "frozen"), Path(scratch, "played")
        frozen.mkdir()
        (frozen / "protocol.toml").write_text(OPERATED)
        Study(frozen).freeze()
        for expected in Study(frozen).plan().claims[0].outcomes[:2]:
            ends = []
            for new, old in rng.random((studies, 2, 120)) < np.array(expected.rates)[:, None]:
                ends.append(_judged(shutil.copytree(frozen, played), {"new": new, "old": old}))
                shutil.rmtree(played)
            resets, supported, agrees = np.array(ends).T
            error, share = resets.std(ddof=1) / math.sqrt(studies), expected.supported
            near = abs(resets.mean() - expected.mean_trials) < 3 * error
            near &= abs(supported.mean() - share) < 3 * math.sqrt(share * (1 - share) / studies)
            table.add(
                _versus(expected.rates[::-1]),
                studies,
                f"{resets.mean():.1f} ({error:.1f})",
                f"{expected.mean_trials:.1f}",
                f"{supported.mean():.1%}",
                f"{share:.1%}",
                agrees.sum(),
                met=near and agrees.all(),
            )
    return table


def _judged(folder: Path, outcomes: dict[str, Floats]) -> tuple[int, bool, bool]:
    """A study's resets, whether it is supported, and whether `_stop` ends it in the same way. Each
    policy's outcomes are handed out in the order in which its trials come up."""
    waiting = {policy: iter(own) for policy, own in outcomes.items()}
    with open_desk(find_study(folder)) as opened:
        opened.confirm("benchmark")
        study = opened.history.current
        while tickets := opened.open_tickets():
            policy = study.conditions[study.trials[tickets[0].trial].condition].levels["policy"]
            status = "success" if next(waiting[policy]) else "failure"
            opened.record([Judgement(tickets[0].code, status)])
    results, planned = Study(folder).verdict(), study.lock.looks
    k, _, _, reason = _stop(planned, outcomes["new"], outcomes["old"])
    found = results.stopping.resets_used, results.stopping.reason, results.verdict == "supported"
    named = "cap" if k == len(planned) - 1 else reason  # Support at the last look is no early stop.
    return found[0], found[2], found == (planned[k].resets, named, reason == "support")


PEER_RATES = (
    *((0.1, 0.3), (0.3, 0.5), (0.55, 0.75), (0.75, 0.95), (0.9, 0.99), (0.6, 0.7)),
    *((0.5, 0.9), (0.1, 0.9), (0.65, 0.65), (0.95, 0.95), (0.75, 0.55)),
)


def peers(studies: int = 4000) -> Table:
    sys.path.append(str(Path(__file__).with_name("peers")))
    from machine import PLAYERS, Machine

    columns: dict[str, list[Sequence[float]]] = {}
    for name, correlation in (("Ours, unpaired", None), ("Ours, paired", 0)):
        design = {"correlation": correlation, "every": 1, "trials": LARGEST_CAP, "tables": False}
        found = (plan(*r, supported_if="lower > 0", stop_early=True, **design) for r in PEER_RATES)
        columns[name] = [(own.power, own.expected_trials.planned) for own in found]
    columns["Ours, unpaired, no futility"] = list(_without_futility())
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path.home() / ".cache/robotrial-peers", Path(scratch), 1, 1)
        draws = np.random.default_rng(SEED).random((len(PEER_RATES), studies, LARGEST_CAP, 2))
        np.save(Path(scratch, "outcomes.npy"), draws < np.array(PEER_RATES)[:, None, None])
        for peer in ("sequentialized-barnard-tests", "fieldtrial"):
            python = machine.installed(peer) / "python"
            _, out = machine.timed(python, PLAYERS / "sequential.py", peer, "outcomes.npy", LEVEL)
            columns |= json.loads(out.splitlines()[-1])
    title = f"Share supported / mean resets, at a level of {LEVEL:.1%} and a cap of {LARGEST_CAP}"
    table = Table(title, ["Truth", *columns])
    for rates, *cells in zip(PEER_RATES, *columns.values(), strict=True):
        table.add(_versus(rates), *(f"{share:.1%} / {mean:.1f}" for share, mean in cells))
    return table


def _without_futility() -> Iterator[Sequence[float]]:
    for old, new in PEER_RATES:
        claim = {"supported_if": "lower > 0", "assume": {"rates": {"old": old, "new": new}}}
        claim |= COMPARE | {"interval": "miettinen-nurminen"}
        protocol = comparison(LARGEST_CAP, 1, claim, stopping={"every": 1, "futility": False})
        (found,) = plan_protocol(protocol, tables=False).claims
        yield found.power, found.expected_trials.planned


def _versus(rates: Sequence[float]) -> str:
    return f"{100 * rates[0]:g} v {100 * rates[1]:g}%"


PARTS = {part.__name__: part for part in (savings, nulls, simulated, bias, desk, peers)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"from {', '.join(PARTS)}; default: all")
    names = parser.parse_args().parts or PARTS
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f'there is no part "{unknown[0]}". Choose from {", ".join(PARTS)}.')
    missed = False
    for name in names:
        table = PARTS[name]()
        print(table, end="\n\n", flush=True)
        missed |= table.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
