"""Baseline policies learned from demonstrations. Only training and acting import PyTorch."""

from robotrial.learn.checkpoint import Metadata, read_metadata
from robotrial.learn.dataset import Dataset, open_dataset
from robotrial.learn.settings import Settings

__all__ = ["Dataset", "Metadata", "Settings", "open_dataset", "read_metadata"]
