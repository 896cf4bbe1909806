"""Size and power under the rule and the interval that will decide a claim."""

from robotrial.analysis.planning.rates import plan
from robotrial.analysis.planning.results import Plan
from robotrial.analysis.planning.study import StudyPlan, plan_protocol

__all__ = ["Plan", "StudyPlan", "plan", "plan_protocol"]
