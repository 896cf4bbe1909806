"""Action-chunk schedulers, and a virtual clock that delays inference. NumPy only."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrial.latency.clock import Tick, VirtualClock
from robotrial.latency.delays import Lost, bursty, heavy_tailed, lossy, replayed, uniform
from robotrial.latency.guidance import Flow, Guidance, infer, sample, soft_mask
from robotrial.latency.interface import Chunk, Command, Lead, Request, Scheduler

if TYPE_CHECKING:
    from robotrial.latency.schedulers import RTC, SCHEDULERS, Adaptive, Async, Ensemble, Sync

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
    "Lead",
    "Lost",
    "Request",
    "Scheduler",
    "Sync",
    "Tick",
    "VirtualClock",
    "bursty",
    "heavy_tailed",
    "infer",
    "lossy",
    "replayed",
    "sample",
    "soft_mask",
    "uniform",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """The schedulers are imported on first use, which tells a freeze that a study has one."""
        if name in __all__:
            return getattr(import_module("robotrial.latency.schedulers"), name)
        raise AttributeError(f"module 'robotrial.latency' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
