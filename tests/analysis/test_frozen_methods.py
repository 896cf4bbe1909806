"""A study's intervals are those that it was frozen with."""

import numpy as np
import pytest

from robotrial.analysis.analysing import claim_methods
from robotrial.analysis.methods import DEFAULT_METHODS
from robotrial.analysis.table import TrialTable
from robotrial.errors import InputError

SELECTORS = {
    "rate": {"where": {"policy": ["a"]}},
    "paired": {"compare": {"policy": ["a", "b"]}},
    "unpaired": {"compare": {"policy": ["a", "c"]}},
    "touched": {"compare": {"policy": ["a", "b"]}, "metric": "touched"},
}


def cells(build, rows):
    fields = {"starts": np.arange(8) // 2, "metrics": {"touched": np.eye(1, 8)}}
    sides = zip("abc", rows, (range(8), range(8), range(8, 16)), strict=True)
    return tuple(build.cell(name, row, resets=ids, **fields) for name, row, ids in sides)


def results(build, intervals=None, **options):
    claims = [
        build.claim(name=name, interval=(intervals or {}).get(name), **keys)
        for name, keys in SELECTORS.items()
    ]
    played = cells(build, ["11111101", "00110000", "01000011"])
    return build.results(*played, claims=claims, metrics=["touched"], **options)


def test_later_defaults_change_nothing_that_was_frozen(build, monkeypatch):
    frozen, before = dict(DEFAULT_METHODS), results(build)
    for kind, method in {"one rate": "wilson", "unpaired": "wald", "paired": "newcombe"}.items():
        monkeypatch.setitem(DEFAULT_METHODS, kind, method)
    assert results(build, methods=frozen) == before
    assert [c.method for c in results(build).claims] == ["wilson", "newcombe", "wald", "newcombe"]


def test_the_method_found_before_any_outcome_reads_as_not_chosen(build):
    pending = TrialTable(("policy",), cells(build, ["." * 8] * 3))
    found = claim_methods(pending, [build.claim(name=n, **keys) for n, keys in SELECTORS.items()])
    assert list(found.values()) == ["clopper-pearson", "tango", "miettinen-nurminen", "crossed-t"]
    assert results(build, found) == results(build)


def test_a_frozen_method_that_is_unknown_is_not_replaced(build):
    with pytest.raises(InputError, match='frozen with "other-score"'):
        results(build, methods=DEFAULT_METHODS | {"paired": "other-score"})
