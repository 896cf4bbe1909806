"""The lifecycle of a study: the one place that joins the other layers."""

from robotrial.study.api import Study

__all__ = ["Study"]
