"""Made-up trials and traces for any protocol, analysed as a study's are. Nothing is simulated."""

from collections import Counter
from dataclasses import replace
from importlib.resources import files

import numpy as np

from robotrial.analysis.joints import Channels
from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.evidence.traces import Trace
from robotrial.protocol.conditions import conditions
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.schedule import schedule, stream_seed
from robotrial.trials.table import analysed, tabulate


def template(name, file="protocol.toml"):
    return (files("robotrial") / "templates" / name / file).read_text(encoding="utf-8")


class MadeUp:
    def __init__(self, text, *, longest=900):
        self.protocol, self.longest = parse_protocol(text), longest
        self.conditions = conditions(self.protocol)
        self.reads = Counter()

    def success(self, levels, run, reset):
        rate = 0.15 + 0.8 * stream_seed(*levels) / 2**31 + 0.1 * stream_seed(levels, run) / 2**31
        return stream_seed(levels, run, reset) / 2**31 < (0.97 if run is None else rate)

    def columns(self, levels, run, reset):
        """With the reset in row 0. A success ends early."""
        random = np.random.default_rng(stream_seed("trace", levels, run, reset))
        rows = self.longest + 1
        if self.success(levels, run, reset):
            rows = int(random.integers(2, rows))
        size = 1 + stream_seed(levels) / 2**31
        return {
            "reward": np.zeros(rows),
            "info.grasped": random.random(rows) < 0.4 * size,
            "info.saturated": random.random(rows) < 0.002 * size,
            "info.station_error_m": 0.01 * size * random.random(rows),
            "info.attitude_error_deg": 2 * size * random.random(rows),
            "info.motor_rms_n": 5 * size * random.random(rows),
            "info.progress_deg": np.cumsum(random.normal(0.1 * size, 0.3, rows)),
        }

    def matrix(self, *levels):
        """Runs by resets."""
        (found,) = (c for c in self.conditions if tuple(c.levels.values()) == levels)
        resets = found.setup.resets
        return np.array([[self.success(levels, r, x) for x in resets] for r in found.checkpoints])

    def results(self, *, quick=True):
        rows = []
        for trial in schedule(self.conditions, 0):
            levels = tuple(self.conditions[trial.condition].levels.values())
            status = TrialStatus(self.success(levels, trial.run, trial.reset))
            rows.append(TrialRow(trial, status, {"steps": trial.reset % 7 + 9 * status}))

        def trace(cell, run, reset):
            key = tuple(cell.levels.values()), run, reset
            self.reads[key] += 1
            return Trace.from_columns(self.columns(*key))

        channels = Channels(self.protocol.diagnostics, trace, lambda cell: 30.0)
        found = analysed(
            self.protocol,
            tabulate(self.protocol, self.conditions, rows, {}),
            quick=quick,
            mode="confirmatory",
            channels=channels if self.protocol.diagnostics else None,
        )
        return replace(found, rehearsal=self.protocol.rehearsal)
