import numpy as np
import pytest

from robotrial.analysis.table import Cell, TrialTable, count_statuses
from robotrial.protocol.conditions import conditions
from robotrial.protocol.schema import Protocol


@pytest.fixture
def make_protocol():
    """A comparison of `new` with `old`, which the arguments extend or override."""

    def make(claim=None, setup=None, factors=None, **tables):
        return Protocol.model_validate(
            {
                "format": 1,
                "title": "Planning",
                "setup": {"env": "E-v0", "policy": "p.py:act", "resets": "1-90", **(setup or {})},
                "factors": {"policy": {"old": {}, "new": {}}, **(factors or {})},
                "claims": [
                    {
                        "name": "better",
                        "compare": {"policy": ["new", "old"]},
                        "supported_if": "lower > 0 and estimate >= 0.10",
                        "refuted_if": "lower <= 0 or estimate < 0.05",
                        **(claim or {}),
                    }
                ],
                **tables,
            }
        )

    return make


@pytest.fixture
def make_table():
    """A protocol's trial table, from a function that gives each condition's statuses."""

    def make(protocol, statuses):
        cells = []
        for condition in conditions(protocol):
            status = np.array(statuses(condition), dtype=np.int8)
            cells.append(
                Cell(
                    levels=condition.levels,
                    runs=tuple(condition.checkpoints),
                    run_keys=tuple(p or condition.name for p in condition.checkpoints.values()),
                    counts=count_statuses(status),
                    task=condition.task,
                    resets=np.array(condition.setup.resets[: status.shape[1]]),
                    status=status,
                )
            )
        return TrialTable(tuple(protocol.factors), tuple(cells))

    return make
