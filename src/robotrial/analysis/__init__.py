"""Trial tables to cells, contrasts, claims and verdicts."""

from robotrial.analysis.analysing import analyse

__all__ = ["analyse"]
