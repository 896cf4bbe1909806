"""The trial whose requests the report draws."""

from statistics import fmean

import numpy as np

from robotrial.evidence.extracts import is_stored, stored_extract
from robotrial.evidence.history import History
from robotrial.evidence.traces import read_trace
from robotrial.report.dossier import Inference, TrialTimeline


def trial_timeline(history: History) -> TrialTimeline | None:
    """The first trial of the condition with the longest delays; of several, the last one."""
    frozen = history.primary
    if not frozen.protocol.studies_latency:  # A metric of the same name is then the study's own.
        return None
    delayed: dict[int, dict[int, float]] = {}
    for number, trial in frozen.trials.items():
        outcome = history.outcomes.get(number)
        if outcome and (delay := outcome.metrics.get("realised_latency")) is not None:
            delayed.setdefault(trial.condition, {})[number] = delay
    if not delayed:
        return None
    longest = max(fmean(delays.values()) for delays in delayed.values())
    position = max(p for p, delays in delayed.items() if fmean(delays.values()) >= 0.9 * longest)
    number, rate_hz = min(delayed[position]), frozen.lock.apparatus[position].rate_hz or 1
    if is_stored(history, [number]):
        trace = stored_extract(history, number).scored
    else:
        trace = read_trace(history.folder, number, history.outcomes[number].trace)
    switches: dict[float, float] = {}
    if "latency.source" in trace:
        for step in np.flatnonzero(trace.given("latency.source")[1:]).tolist():
            switches.setdefault(trace.table["latency.source"][step + 1], step / rate_hz)
    return TrialTimeline(
        name=f"trial {number} ({frozen.conditions[position].name})",
        inferences=tuple(
            Inference(
                step / rate_hz,
                trace.table["latency.realised_ms"][step + 1] / 1000,
                switches.get(step),
            )
            for step in np.flatnonzero(trace["latency.requested"]).tolist()
        ),
        missed_s=tuple((np.flatnonzero(trace["latency.missed"]) / rate_hz).tolist()),
    )
