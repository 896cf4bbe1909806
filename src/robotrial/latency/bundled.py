"""The bundled schedulers, by the names that a protocol gives them."""

from robotrial.latency.adaptive import Adaptive
from robotrial.latency.interface import Scheduler
from robotrial.latency.schedulers import RTC, Async, Ensemble, Sync

__all__ = ["RTC", "SCHEDULERS", "Adaptive", "Async", "Ensemble", "Sync"]

SCHEDULERS: dict[str, type[Scheduler]] = {
    "sync": Sync,
    "async": Async,
    "ensemble": Ensemble,
    "rtc": RTC,
    "adaptive": Adaptive,
}
