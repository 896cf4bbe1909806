"""Preregistered experiments on robot manipulation policies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrial.audit import AuditResult, audit
from robotrial.errors import EvidenceError, IncompleteError, InputError, RobotrialError

if TYPE_CHECKING:
    from robotrial import latency, stats
    from robotrial.analysis.results import Results, Verdict
    from robotrial.evaluation import evaluate
    from robotrial.evidence.traces import Trace
    from robotrial.plans import plan
    from robotrial.protocol.schedule import policy_seed
    from robotrial.scores import score
    from robotrial.study import Study

__all__ = [
    "AuditResult",
    "EvidenceError",
    "IncompleteError",
    "InputError",
    "Results",
    "RobotrialError",
    "Study",
    "Trace",
    "Verdict",
    "audit",
    "evaluate",
    "latency",
    "plan",
    "policy_seed",
    "score",
    "stats",
]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Results": "analysis.results",
    "Study": "study",
    "Trace": "evidence.traces",
    "Verdict": "analysis.results",
    "evaluate": "evaluation",
    "plan": "plans",
    "policy_seed": "protocol.schedule",
    "score": "scores",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("latency", "stats"):
            return import_module(f"robotrial.{name}")
        if name in _HOMES:
            return getattr(import_module(f"robotrial.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'robotrial' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
