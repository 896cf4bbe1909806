"""Trial tables to cells, contrasts, claims and verdicts."""

from robotrial.analysis.scoring import analyse

__all__ = ["analyse"]
