"""A small flow-matching chunk policy for `robotrial/PickPlace-v0`, in NumPy alone.

It has its own network, trainer and checkpoint because the latency study must run without PyTorch,
and that study's lock holds the hash of an .npz file of its weights. `python -m robotrial.learn.flow
--help` shows how to train it.
"""

from robotrial.learn.flow.policy import FlowPolicy

__all__ = ["FlowPolicy"]
