"""Baseline policies learned from demonstrations. Only training and acting import PyTorch."""

from robotrial.learn.checkpoint import Metadata, read_metadata
from robotrial.learn.dataset import Dataset, open_dataset
from robotrial.learn.policy import Policy
from robotrial.learn.settings import Settings
from robotrial.learn.training import Trained, train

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
