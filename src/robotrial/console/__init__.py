"""The pages for the operator and the second judge of real-robot trials. Nothing that they show or
print names a condition."""

from robotrial.console.rehearsal import rehearsal_study
from robotrial.console.serving import serve, serve_review

__all__ = ["rehearsal_study", "serve", "serve_review"]
