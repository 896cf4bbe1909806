"""The operator's page for real-robot trials. Nothing that it shows or prints names a condition."""

from robotrial.console.rehearsal import rehearsal_study
from robotrial.console.serving import serve

__all__ = ["rehearsal_study", "serve"]
