"""The exploratory work around the latency study. None of it touches the test resets, 1000-1089.

    python studies/latency/pilots.py tune     # both schedulers, with equal effort
    python studies/latency/pilots.py sweep    # five schedulers from 0 to 500 ms; writes the plot
    python studies/latency/pilots.py jumps    # the switch discontinuity of rtc beside async
    python studies/latency/pilots.py copies   # how often two copies of rtc are declared different

Each part runs throwaway studies with the template's setup. docs/latency-study.md has the results.
"""

import argparse
import tempfile
import tomllib
from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

import robotrial
from robotrial import Study, stats
from robotrial.latency import SCHEDULERS

HERE = Path(__file__).parent
TEMPLATE = Path(robotrial.__file__).parent / "templates/latency"
STUDY = Path(__file__).parent.resolve()
PROTOCOL = tomllib.loads((STUDY / "protocol.toml").read_text(encoding="utf-8"))
STRESSED = PROTOCOL["factors"]["latency"]["stressed"]["latency"]

# Three rounds, each with as many settings for one scheduler as for the other.
ROUNDS = (
    {
        "rtc": {"execute": [1, 6, 8], "beta": [1, 5, 10], "memory": [1, 10]},
        "adaptive": {"staleness": [8, 12, 14], "beta": [1, 5, 10], "window": [1, 3]},
    },
    {
        "rtc": {"execute": [6, 7, 8, 9], "memory": [1, 3, 10], "beta": [3, 5]},
        "adaptive": {
            "staleness": [12, 13, 14, 15],
            "quantile": [0, 0.25, 0.5],
            "urgency": [1.5, 4],
        },
    },
    {
        "rtc": {"execute": [7, 8, 9, 10], "memory": [1, 2], "beta": [2, 4]},
        "adaptive": {
            "staleness": [13, 14],
            "quantile": [0],
            "memory": [1, 3],
            "window": [1, 4],
            "urgency": [1.2, 2],
        },
    },
)
FINALISTS = 4
LATENCIES_MS = (0, 100, 200, 250, 300, 400, 500)
COPIES = 40


def play(levels: dict[str, dict], resets: range) -> pl.DataFrame:
    """The trials of one condition for each set of keys."""
    setup = PROTOCOL["setup"] | {
        "policy": f"{STUDY / 'policies.py'}:Flow",
        "checkpoint": TEMPLATE / "flow.npz",
        "latency": STRESSED,
        "resets": resets,
        "pilot_resets": range(900_000, 900_002),
    }
    with tempfile.TemporaryDirectory() as folder:
        study = Study.create(folder, title="Pilot", setup=setup, factors={"setting": levels})
        study.freeze()
        study.run()
        return study.trials().with_columns(success=pl.col("status") == "success")


def scheduled(name: str, **args: float) -> dict:
    """The baseline pilots chose `catch_up`, which suits absolute targets."""
    return {
        "scheduler": name,
        "scheduler_args": args | ({} if name == "sync" else {"catch_up": True}),
    }


def as_in_the_study(name: str) -> dict:
    return scheduled(name, **PROTOCOL["factors"]["scheduler"][name]["scheduler_args"])


def ranking(trials: pl.DataFrame) -> pl.DataFrame:
    """By successes, then by time."""
    means = pl.col("completion_time", "request_rate", "switch_discontinuity").mean().round(3)
    table = trials.group_by("setting").agg(pl.col("success").sum(), pl.len(), means)
    return table.sort("success", "completion_time", "setting", descending=[True, False, False])


def tune(rounds: Sequence[dict] = ROUNDS) -> None:
    """Every setting on 100 resets, and each round's best on 300 more."""
    for name, grid in (item for grids in rounds for item in grids.items()):
        settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        levels = {str(args): scheduled(name, **args) for args in settings}
        first = play(levels, range(100))
        best = ranking(first)["setting"][:FINALISTS]
        second = play({key: levels[key] for key in best}, range(100, 400))
        both = pl.concat([first.filter(pl.col("setting").is_in(best.implode())), second])
        print(name, ranking(first), ranking(both), sep="\n", flush=True)


def sweep() -> None:
    """Every scheduler with its defaults, and the study's two with their tuned settings."""
    tuned = {f"{name}, tuned": as_in_the_study(name) for name in ("rtc", "adaptive")}
    schedulers = {name: scheduled(name) for name in SCHEDULERS} | tuned
    share = STRESSED["jitter_ms"] / STRESSED["mean_ms"]
    levels = {
        f"{name}@{ms}": keys | {"latency": {"mean_ms": ms, "jitter_ms": share * ms}}
        for (name, keys), ms in product(schedulers.items(), LATENCIES_MS)
    }
    parts = pl.col("setting").str.split("@").list
    table = (
        play(levels, range(2000, 2100))
        .group_by(scheduler=parts.first(), latency_ms=parts.last().cast(int))
        .agg(
            pl.col("success").sum().alias("successes"),
            pl.len().alias("trials"),
            pl.col("switch_discontinuity", "rms_jerk", "request_rate").mean().round(4),
        )
        .sort("scheduler", "latency_ms")
    )
    table.write_csv(HERE / "sweep.csv")
    plot(table, list(schedulers))


def plot(table: pl.DataFrame, names: list[str]) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for position, name in enumerate(names):
        rows = table.filter(pl.col("scheduler") == name)
        x = rows["latency_ms"].to_numpy() + 3 * (position - len(names) // 2)
        k, n = rows["successes"].to_numpy(), rows["trials"].to_numpy()
        colour = f"C{list(SCHEDULERS).index(name.partition(',')[0])}"
        style = {"color": colour, "marker": "o", "ms": 3, "ls": "--" if "," in name else "-"}
        left.plot(x, 100 * k / n, label=name, **style)
        left.vlines(x, *(100 * end for end in stats.clopper_pearson(k, n)), colour, alpha=0.35)
        right.plot(x, rows["switch_discontinuity"], **style)
    left.set(xlabel="Mean latency (ms)", ylabel="Success (%), with 95% interval", ylim=(0, 102))
    right.set(xlabel="Mean latency (ms)", ylabel="Mean switch discontinuity", ylim=(0, None))
    left.legend(frameon=False)
    figure.suptitle("Exploratory: 100 resets a point")
    figure.savefig(HERE.parents[1] / "docs/images/latency-sweep.png", dpi=110)


def jumps() -> None:
    """The switch discontinuity of rtc and async with their defaults, on shared resets."""
    trials = play({name: scheduled(name) for name in ("rtc", "async")}, range(2000, 2300))
    means = trials.pivot("setting", index="reset", values="switch_discontinuity")
    differences = (means["rtc"] - means["async"]).to_numpy()[None]
    block = stats.Block(differences, runs="flow", resets="sweep")
    print(means.mean(), "rtc minus async:", stats.crossed_t([block], scale="numeric"))


def copies() -> None:
    """The same scheduler, scenes and delays on both sides. Only the policy's noise differs."""
    keys = as_in_the_study("rtc")
    trials = play({str(n): keys | {"noise_seed": n} for n in range(COPIES)}, range(3000, 3090))
    groups = trials.sort("reset").group_by("setting")
    pairs = list(combinations([group["success"].to_numpy() for _, group in groups], 2))
    counts = np.array([[(a & b), (a & ~b), (~a & b), (~a & ~b)] for a, b in pairs]).sum(axis=2)
    lower, upper = stats.tango(*counts.T)
    different = int(((lower > 0) | (upper < 0)).sum())
    print(f"{different} of {len(pairs)} pairs ({different / len(pairs):.1%}) exclude zero.")
    print(f"A pair disagrees on {counts[:, 1:3].sum(axis=1).mean():.1f} of 90 resets on average.")


if __name__ == "__main__":
    parts = {"tune": tune, "sweep": sweep, "jumps": jumps, "copies": copies}
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=parts)
    with pl.Config(tbl_rows=-1, fmt_str_lengths=60, tbl_width_chars=140):
        parts[parser.parse_args().part]()
