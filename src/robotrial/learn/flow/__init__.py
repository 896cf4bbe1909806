"""A small flow-matching chunk policy for `robotrial/PickPlace-v0`, in NumPy alone.

`python -m robotrial.learn.flow --help` shows how to train it.
"""

from robotrial.learn.flow.policy import FlowPolicy

__all__ = ["FlowPolicy"]
