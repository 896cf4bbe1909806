"""Trial tables written by hand: a string a run, and in it a character a reset."""

import numpy as np
import pytest

from robotrial.analysis import analyse
from robotrial.analysis.table import Cell, TrialStatus, TrialTable, count_statuses
from robotrial.protocol.schema import Analysis, Claim
from robotrial.report.readable import readable

CHARACTERS = "01Ex."  # In the order of TrialStatus: failure, success, error, excluded, pending.


class Build:
    @staticmethod
    def cell(levels, rows, *, keys=None, resets=None, **fields):
        """`levels` is "policy=a task=b", or a bare policy. Counts are a list of (k, n)."""
        named = dict(
            part.split("=") if "=" in part else ("policy", part) for part in levels.split()
        )
        rows = rows.split() if isinstance(rows, str) else rows
        runs = tuple(str(run) for run in range(len(rows)))
        fields = {"runs": runs, "task": named.get("task"), **fields}
        keys = tuple(keys or (f"{levels}/{run}" for run in runs))
        if isinstance(rows[0], tuple):
            counts = np.array([[n - k, k] + [0] * (len(TrialStatus) - 2) for k, n in rows])
            return Cell(named, run_keys=keys, counts=counts, **fields)
        status = np.array([[CHARACTERS.index(c) for c in row] for row in rows], dtype=np.int8)
        resets = np.array(resets or range(status.shape[1]))
        counts = count_statuses(status)
        return Cell(named, run_keys=keys, counts=counts, resets=resets, status=status, **fields)

    @staticmethod
    def claim(supported_if="lower > 0", refuted_if="lower <= 0", name="it holds", **selectors):
        return Claim(name=name, supported_if=supported_if, refuted_if=refuted_if, **selectors)

    @staticmethod
    def results(
        *cells,
        mode="exploratory",
        pairing="keys",
        confidence=0.95,
        ranges=None,
        methods=None,
        **options,
    ):
        factors = tuple(cells[0].levels)
        task = "task" if "task" in factors else None
        table = TrialTable(factors, cells, task, pairing, ranges=ranges or {}, methods=methods)
        settings = Analysis(bootstrap_draws=200, confidence=confidence)
        return readable(analyse(table, mode=mode, settings=settings, **options))


@pytest.fixture(scope="session")
def build():
    return Build
