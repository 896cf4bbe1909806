"""`plan`: the size and power of a claim from rates alone, with its notes in words."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from robotrial.analysis import planning
from robotrial.analysis.planning import Plan
from robotrial.report.planning.notes import worded

P = ParamSpec("P")


def _with_words(planner: Callable[P, Plan]) -> Callable[P, Plan]:
    @wraps(planner)
    def plan(*args: P.args, **kwargs: P.kwargs) -> Plan:
        return worded(planner(*args, **kwargs))

    return plan


plan = _with_words(planning.plan)
