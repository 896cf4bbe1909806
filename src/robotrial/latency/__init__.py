"""Action-chunk schedulers, and a virtual clock that delays inference. NumPy only."""

from robotrial.latency.adaptive import Adaptive
from robotrial.latency.clock import Tick, VirtualClock
from robotrial.latency.delays import replayed, uniform
from robotrial.latency.guidance import Flow, Guidance, infer, sample, soft_mask
from robotrial.latency.interface import Chunk, Command, Request, Scheduler
from robotrial.latency.schedulers import RTC, Async, Ensemble, Sync

SCHEDULERS: dict[str, type[Scheduler]] = {
    "sync": Sync,
    "async": Async,
    "ensemble": Ensemble,
    "rtc": RTC,
    "adaptive": Adaptive,
}

__all__ = [
    "RTC",
    "SCHEDULERS",
    "Adaptive",
    "Async",
    "Chunk",
    "Command",
    "Ensemble",
    "Flow",
    "Guidance",
    "Request",
    "Scheduler",
    "Sync",
    "Tick",
    "VirtualClock",
    "infer",
    "replayed",
    "sample",
    "soft_mask",
    "uniform",
]
