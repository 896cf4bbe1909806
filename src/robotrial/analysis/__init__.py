"""Trial tables to cells, contrasts, claims and verdicts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["analyse"]

if TYPE_CHECKING:
    from robotrial.analysis.analysing import analyse
else:

    def __getattr__(name: str) -> Any:
        """Import the analysis on first use, as `run` and `status` do not need its SciPy."""
        if name == "analyse":
            return import_module("robotrial.analysis.analysing").analyse
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
