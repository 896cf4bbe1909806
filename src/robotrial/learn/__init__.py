"""Baseline policies learned from demonstrations. Only training and acting import PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrial.learn.checkpoint import Metadata, read_metadata
from robotrial.learn.dataset import Dataset, open_dataset
from robotrial.learn.settings import Settings
from robotrial.learn.training import Trained, train

if TYPE_CHECKING:
    from robotrial.learn.policy import Policy

__all__ = [
    "Dataset",
    "Metadata",
    "Policy",
    "Settings",
    "Trained",
    "open_dataset",
    "read_metadata",
    "train",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """`Policy` is imported on first use, which tells a freeze that a study names it."""
        if name == "Policy":
            return import_module("robotrial.learn.policy").Policy
        raise AttributeError(f"module 'robotrial.learn' has no attribute {name!r}")
