"""The part of each trace that rescoring and diagnostics read."""

from robotrial.evidence.history import History
from robotrial.evidence.traces import Trace, read_trace


def read_extract(history: History, trial: int) -> Trace:
    return read_trace(history.folder, trial, history.outcomes[trial].trace)
