"""The `latency` table of a setup, and the stream of delays that it describes."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from robotrial.errors import InputError
from robotrial.latency import delays
from robotrial.protocol.fields import ProtocolTable, Text

Milliseconds = Annotated[float, Field(strict=True, ge=0, le=3_600_000)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]

# A key on the left has no effect without the one on the right.
_NEEDS = {"burst_share": "burst_ms", "burst_length": "burst_ms", "tail_index": "tail_ms"}


class Latency(ProtocolTable):
    """The round-trip delay of an inference: uniform around a mean, or replayed from a file.
    Bursts, a heavy tail and lost replies may come on top of either."""

    mean_ms: Milliseconds = 0
    """The usual delay, before bursts and the tail."""
    jitter_ms: Milliseconds = 0
    """Each delay is drawn uniformly within this of `mean_ms`."""
    file: Text | None = None
    """Measured delays, in place of `mean_ms`."""
    column: Text | None = None
    """The column of that file which holds them."""
    burst_ms: Milliseconds = 0
    """What a burst adds to each delay."""
    burst_share: Amount | None = None
    """The share of requests that fall in a burst."""
    burst_length: Amount | None = None
    """The mean number of requests in a burst."""
    tail_ms: Milliseconds = 0
    """The mean of a further, heavy-tailed wait."""
    tail_index: Amount | None = None
    """The Pareto index of that wait: 2 if left out, and lower for a heavier tail."""
    loss: Amount = 0
    """The share of replies that never come."""
    timeout_ms: Milliseconds | None = None
    """How long the robot waits for a reply before it gives up."""

    @property
    def varies(self) -> bool:
        """Whether two requests can meet different delays."""
        return bool(self.jitter_ms or self.file or self.burst_ms or self.tail_ms or self.loss)

    def check(self) -> None:
        """Refuse keys that do not go together. A level may complete the keys of `[setup]`, so
        this is for a whole condition."""
        if self.file is not None and (self.mean_ms or self.jitter_ms):
            raise InputError("give a file or a mean, not both.")
        if self.jitter_ms > self.mean_ms:
            raise InputError(
                f"{self.mean_ms:g} +/- {self.jitter_ms:g} ms can be negative. Keep jitter_ms at "
                "or under mean_ms."
            )
        for key, needed in _NEEDS.items():
            if getattr(self, key) is not None and needed not in self.model_fields_set:
                raise InputError(f"{key} does nothing without {needed}. Add, say, {needed} = 100.")
        if self.burst_ms and None in (self.burst_share, self.burst_length):
            raise InputError(
                "burst_ms needs the share of requests in bursts, and a burst's mean length. Add, "
                "say, burst_share = 0.2, burst_length = 6."
            )
        if self.loss and self.timeout_ms is None:
            raise InputError(
                "loss needs the time that the robot waits for a reply. Add, say, timeout_ms = 800."
            )
        if self.timeout_ms and self.timeout_ms < self.mean_ms - self.jitter_ms:
            raise InputError(
                f"every reply would come after the timeout_ms of {self.timeout_ms:g}. Raise it."
            )
        self.stream(0)

    def stream(self, seed: int, measured_ms: NDArray[np.float64] | None = None) -> delays.Delays:
        """The delays of one episode. `measured_ms` are those that `file` holds."""
        if measured_ms is None:
            stream = delays.uniform(self.mean_ms, self.jitter_ms, seed)
        else:
            stream = delays.replayed(measured_ms, seed)
        if self.burst_ms:
            share, length = self.burst_share or 0, self.burst_length or 0
            stream = delays.bursty(stream, self.burst_ms, share, length, seed)
        if self.tail_ms:
            index = delays.TAIL_INDEX if self.tail_index is None else self.tail_index
            stream = delays.heavy_tailed(stream, self.tail_ms, index, seed)
        if self.timeout_ms is not None:
            stream = delays.lossy(stream, self.loss, self.timeout_ms, seed)
        return stream
