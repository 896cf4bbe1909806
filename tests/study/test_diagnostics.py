from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_ind

from robotrial import Study, Trace
from robotrial.analysis import analyse
from robotrial.analysis.joints import Channels
from robotrial.analysis.table import Cell, TrialTable, count_statuses
from robotrial.protocol.metrics import Metric
from robotrial.protocol.schema import Analysis, Contrast
from toy_study import PROTOCOL, write

MEAN = {"error": Metric(channel="info.e", reduce="mean", unit="m")}


def episode(*samples):
    """The reset's sample is huge, so that it shows if it is ever counted."""
    values = np.array([1e6, *samples])
    flags = np.zeros(len(values), bool)
    columns = {"reward": 0 * values, "terminated": flags, "truncated": flags, "info.e": values}
    return Trace.from_columns(columns)


def diagnosed(episodes, keys=None, most=None, contrasts=None, factors=("ki",)):
    """`episodes` has, for each condition, a list of runs that each list their episodes."""
    cells = []
    for name, runs in episodes.items():
        status = np.ones((len(runs), len(runs[0])), np.int8)
        levels = dict(zip(factors, name.split(), strict=True))
        run_keys = (keys or {}).get(name, tuple(f"net{i}" for i in range(len(runs))))
        labels, resets = tuple(map(str, range(len(runs)))), np.arange(len(runs[0]))
        cells.append(Cell(levels, labels, run_keys, count_statuses(status), None, resets, status))
    channels = Channels(
        MEAN,
        lambda cell, run, reset: episodes[" ".join(cell.levels.values())][int(run)][reset],
        lambda cell: 30.0,
    )
    return analyse(
        TrialTable(factors, tuple(cells)),
        mode="confirmatory",
        contrasts=contrasts or [Contrast(compare={"ki": ["off", "on"]})],
        settings=Analysis(diagnostic_samples=most),
        channels=channels,
    )


def test_a_long_failure_is_cut_to_the_short_success_that_it_is_paired_with():
    on, off = [[episode(1, 2), episode(1, 1, 1)]], [[episode(1, 2, 99, 99), episode(1, 1, 1, 99)]]
    (found,) = diagnosed({"on": on, "off": off}).diagnostics
    assert (found.estimate, found.exposure_samples, found.pairs_observed) == (0, 2.5, 2)
    assert [side.mean for side in found.sides] == [1.25, 1.25]
    assert (found.unit, found.rate_hz) == ("m", 30)


def test_only_the_first_samples_count():
    on, off = [[episode(0, 0, 0)] * 2], [[episode(1, 3, 99), episode(4, 4, 99)]]
    (found,) = diagnosed({"on": on, "off": off}, most=2).diagnostics
    assert (found.estimate, found.exposure_samples, found.most_samples) == (3, 2, 2)


def test_an_empty_prefix_is_missing_and_resets_are_averaged_before_runs():
    on = [[episode(0), episode(0), episode(0)], [episode(0), episode(), episode()]]
    off = [[episode(1), episode(2), episode(3)], [episode(10), episode(7), episode(7)]]
    results = diagnosed({"on": on, "off": off})
    (found,) = results.diagnostics
    assert found.estimate == (2 + 10) / 2
    assert (found.pairs_observed, found.pairs_missing) == (4, 2)
    assert found.exposure_samples == pytest.approx(4 / 6)
    assert [cell.trials for cell in results.cells] == [6, 6]


def test_runs_are_paired_by_checkpoint():
    on = [[episode(1)] * 2, [episode(5, 5)] * 2]
    off = [[episode(6, 8)] * 2, [episode(3, 99)] * 2]
    (found,) = diagnosed({"on": on, "off": off}, {"off": ("net1", "net0")}).diagnostics
    assert (found.estimate, found.lower, found.upper) == (2, 2, 2)


def test_separate_trainings_share_the_shortest_episode_of_each_reset():
    on = [[episode(1), episode(1, 3, 99)], [episode(4, 99), episode(4, 6, 99)]]
    off = [[episode(k, 99), episode(k, k + 2, *[99] * (k - 5))] for k in (5, 6, 10)]
    for runs in (off, off[::-1]):
        (found,) = diagnosed({"on": on, "off": runs}, {"off": ("a", "b", "c")}).diagnostics
        assert [side.mean for side in found.sides] == [7.5, 3]
        assert (found.pairs_observed, found.exposure_samples) == (2, 1.5)
        # Each run has the same mean on both resets but for a shift, so this is Welch's interval.
        welch = ttest_ind([5.5, 6.5, 10.5], [1.5, 4.5], equal_var=False).confidence_interval()
        assert (found.lower, found.upper) == pytest.approx(tuple(welch))


def test_no_difference_of_differences_is_formed():
    episodes = {f"{ki} {water}": [[episode(1)] * 2] for ki in ("on", "off") for water in "ab"}
    both = Contrast(compare={"ki": ["off", "on"], "water": ["a", "b"]})
    results = diagnosed(episodes, contrasts=[both], factors=("ki", "water"))
    assert (len(results.contrasts), results.diagnostics) == (1, ())


@pytest.mark.usefixtures("same_tryout")
def test_a_studys_diagnostics_agree_with_its_trace_files(tmp_path):
    declared = (
        '[analysis]\ndiagnostic_samples = 8\n[diagnostics.travel]\nchannel = "info.x"\n'
        'reduce = "change"\nunit = "m"\n'
    )
    study = Study(write(tmp_path, protocol_toml=PROTOCOL + declared))
    study.freeze()
    study.run()
    pairs = []
    for _, rows in study.trials().sort("policy").group_by("reset"):
        fast, slow = (np.load(tmp_path / f"traces/{n:06d}.npy")["info.x"] for n in rows["trial"])
        end = min(len(fast) - 1, len(slow) - 1, 8)
        pairs.append(SimpleNamespace(samples=end, difference=fast[end] - slow[end]))
    results = study.verdict()
    (found,) = results.diagnostics
    assert found.estimate == pytest.approx(np.mean([pair.difference for pair in pairs]))
    assert 1 < found.exposure_samples == np.mean([pair.samples for pair in pairs]) < 8
    assert "Exposure of the diagnostics" in str(results)
    assert "sampled at 10 Hz" in study.report().read_text()
