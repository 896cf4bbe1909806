"""A trial's extract: the part of its trace that rescoring and diagnostics read.

A study keeps them all in extracts.bin, which is small enough to publish without the traces. The
file only ever grows. Each record is `MARK`, the trial's number and a zlib stream, and the ledger
has the hash of what that stream holds. So a torn or damaged record harms no other, and is mended
by appending it again.
"""

import json
import mmap
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from robotrial.errors import EvidenceError
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import digest
from robotrial.evidence.history import History
from robotrial.evidence.traces import GIVEN, LEFT_OUT, Array, Trace, read_trace
from robotrial.protocol.expressions import Name
from robotrial.protocol.schema import Protocol
from robotrial.protocol.steps import StepRule

MARK = b"\0extract"  # With a NUL at its start, git never changes the file's line ends.
LARGEST = 1 << 31  # bytes of one extract, unpacked
DIAGNOSTIC_BITS = 21  # A sample is rounded by at most 2^-21, or 4.8e-7, of its scale.
PHYSICAL_BITS = (4, 8, 12, 20)  # of the 52 in a fraction. The fewest that will do are kept.
FLAG = "info.is_success"

_RECORD = re.compile(re.escape(MARK) + b"(?=(.{4}))", re.DOTALL)
_SIGNALS = tuple(map(Name, ("reward", "terminated", "truncated")))
_TIMELINE = tuple(Name(f"latency.{n}") for n in ("source", "realised_ms", "requested", "missed"))
_HALF_BYTES = np.uint64(0x8080808080808080)

Contract = Callable[[Mapping[str, Array]], Array]
"""A bundled environment's physical contract: for each row of the columns, whether it holds."""


@dataclass(frozen=True)
class Diagnosed:
    """What a protocol's diagnostics read."""

    numbers: frozenset[Name]
    compared: frozenset[Name]
    """Those in rules, where rounding could turn a step's truth."""
    samples: int | None

    @classmethod
    def by(cls, protocol: Protocol) -> "Diagnosed":
        numbers: set[Name] = set()
        compared: set[Name] = set()
        for metric in protocol.diagnostics.values():
            for rule in metric.rules:
                is_number = rule.channel and rule is not metric.during
                (numbers if is_number and metric.reduce != "fraction" else compared).update(
                    rule.names
                )
        return cls(frozenset(numbers), frozenset(compared), protocol.analysis.diagnostic_samples)

    def covers(self, other: "Diagnosed") -> bool:
        return (
            other.numbers <= self.numbers | self.compared
            and other.compared <= self.compared
            and (other.samples or np.inf) <= (self.samples or np.inf)
        )

    def of(self, trace: Trace) -> Trace:
        """Those columns, with their numbers rounded. Past the samples that count, they are 0."""
        part = _selected(trace, self.numbers | self.compared)
        exact = {name.key for name in self.compared}
        for key in part:
            column = part.table[key]
            if column.dtype.kind == "f" and self.samples:
                late = column[self.samples + 1 :]
                late[np.isfinite(late)] = 0
            if column.dtype == np.float64 and key not in exact:
                column[...] = _rounded(column, part.given(key))
        return part


class Reading(NamedTuple):
    """What is read from the traces of one condition."""

    scored: frozenset[Name]
    diagnosed: Diagnosed

    @classmethod
    def of(cls, history: History, condition: int) -> "Reading":
        basis, original = history.basis(history.current.conditions[condition])
        protocol, success = basis.protocol, original.setup.success
        rules = [rule for metric in protocol.all_metrics.values() for rule in metric.rules]
        rules += [success] if isinstance(success, StepRule) else []
        names = (name for rule in rules for name in rule.names)
        drawn = _TIMELINE if protocol.studies_latency else ()
        return cls(frozenset((*_SIGNALS, *drawn, *names)), Diagnosed.by(protocol))


class Extract(NamedTuple):
    """The parts of one trace that let a study be scored and diagnosed without its traces."""

    start: Trace
    """The reset's row, with every column."""
    scored: Trace
    """What the success rule, the metrics and the latency timeline read, exactly. Also the physical
    quantities of a bundled environment's contract, to as few bits as give its answer."""
    diagnosed: Trace

    @classmethod
    def of(cls, trace: Trace, reading: Reading, contract: Contract | None) -> "Extract":
        physical = _physical(trace, reading, contract) if contract else {}
        scored = _selected(trace, reading.scored | frozenset(map(Name, physical)))
        for key, column in physical.items():
            scored.table[key] = column
        return cls(Trace(trace.table[:1]), scored, reading.diagnosed.of(trace))

    def is_of(self, trace: Trace, reading: Reading) -> bool:
        """Whether it holds that trace's values. Which physical quantities it has, and to how many
        bits, is left open, so that the answer does not depend on how a contract is written."""
        exact = {name.key for name in reading.scored}
        physical = [key for key in self.scored if key not in exact]
        scored = _selected(trace, reading.scored | frozenset(map(Name, physical)))
        if (scored.table.dtype, scored.steps) != (self.scored.table.dtype, self.scored.steps):
            return False
        for key in physical:
            own, coarsest = self.scored.table[key], PHYSICAL_BITS[0]
            if _cut(own, coarsest).tobytes() == _cut(scored.table[key], coarsest).tobytes():
                scored.table[key] = own
        expected = Trace(trace.table[:1]), scored, reading.diagnosed.of(trace)
        return all(
            a.table.dtype == b.table.dtype and a.table.tobytes() == b.table.tobytes()
            for a, b in zip(self, expected, strict=True)
        )

    def encode(self) -> bytes:
        """A line of JSON, the reset's row as a trace, and the two tables as `_packed` has them."""
        start, scored = self.start.encode(), _packed(self.scored.table)
        head = [self.scored.steps, len(start), len(scored), self.scored.fields]
        line = json.dumps([*head, self.diagnosed.fields], separators=(",", ":"))
        return b"".join((line.encode(), b"\n", start, scored, _packed(self.diagnosed.table)))

    @classmethod
    def decode(cls, content: bytes) -> "Extract":
        """Raises ValueError for anything but an extract."""
        line, _, rest = content.partition(b"\n")
        try:
            steps, first, second, *parts = json.loads(line)
            start = Trace.decode(rest[:first])
            scored, diagnosed = (_layout(start.table.dtype, tuple(keys)) for keys in parts)
            return cls(
                start,
                Trace(_unpacked(rest[first : first + second], scored, steps + 1)),
                Trace(_unpacked(rest[first + second :], diagnosed, steps + 1)),
            )
        except (TypeError, KeyError, IndexError, RecursionError):
            raise ValueError("it is not an extract") from None


def _selected(trace: Trace, names: frozenset[Name]) -> Trace:
    """A copy of the columns that are named. In a vector, the values that no name picks are 0."""
    dtype, picks = _picks(trace.table.dtype, names)
    table = np.zeros(len(trace.table), dtype)
    for key, index in picks:
        table[key][index] = trace.table[key][index]
    return Trace(table)


@lru_cache(maxsize=256)
def _picks(
    dtype: np.dtype[np.void], names: frozenset[Name]
) -> tuple[np.dtype[np.void], list[tuple[str, tuple[slice | int, ...]]]]:
    fields, picks = dtype.names or (), list[tuple[str, tuple[slice | int, ...]]]()
    for name in names:
        if name.key in fields:
            with suppress(IndexError):  # Scoring says so, since the column keeps its shape.
                np.empty(dtype[name.key].shape)[name.index]
                picks.append((name.key, (slice(None), *name.index)))
    keys = {name.key for name in names}
    marks = {GIVEN + key for key in keys} | {LEFT_OUT + key.partition(".")[0] for key in keys}
    picks += [(key, (slice(None),)) for key in fields if key in marks]
    return _layout(dtype, tuple(key for key in fields if key in keys or key in marks)), picks


@lru_cache(maxsize=256)
def _layout(dtype: np.dtype[np.void], keys: tuple[str, ...]) -> np.dtype[np.void]:
    return np.dtype([(key, dtype[key]) for key in keys])


def _rounded(column: Array, given: Array) -> Array:
    """A sample's scale is its size or, if less, the range that the steps so far have covered. So
    neither a large offset nor a later outlier costs precision."""
    with np.errstate(all="ignore"):
        seen = column.copy()
        seen[0] = seen[~given] = np.nan
        scale = np.minimum(np.abs(column), np.fmax.accumulate(seen) - np.fmin.accumulate(seen))
        last_bit = np.frexp(scale)[1] - DIAGNOSTIC_BITS
        rounded = np.ldexp(np.rint(np.ldexp(column, -last_bit)), last_bit)
    return np.where((scale > 0) & np.isfinite(rounded), rounded, column)


def _cut(column: Array, bits: int) -> Array:
    """With only the first bits of each fraction."""
    if column.dtype != np.float64:
        return column
    return (column.view(np.int64) & np.int64(-1 << (52 - bits))).view(np.float64)


def _physical(trace: Trace, reading: Reading, contract: Contract) -> dict[str, Array]:
    """Columns on which the contract answers in every row as it does on the trace. Where it cannot
    answer, or a value is not finite, they are all of `info`, so that rescoring finds the fault."""
    info = {key: trace.table[key] for key in trace if key.startswith("info.")}
    exact = {name.key for name in reading.scored}
    with suppress(ValueError, TypeError):
        if all(column.dtype.kind != "f" or np.isfinite(column).all() for column in info.values()):
            truth = contract(info)
            for bits in PHYSICAL_BITS:
                shown = _OnDemand({k: c if k in exact else _cut(c, bits) for k, c in info.items()})
                if np.array_equal(shown.answer(contract), truth):
                    return {key: info[key] for key in (FLAG,) if key in info} | shown.asked
    return info


class _OnDemand(Mapping[str, Array]):
    """Lists only the columns that have been asked for, to find those that a contract needs."""

    def __init__(self, columns: Mapping[str, Array]) -> None:
        self._columns = columns
        self.asked: dict[str, Array] = {}

    def answer(self, contract: Contract) -> Array:
        """That of the first run of the contract in which it asks for no further column."""
        while True:
            known, answer = len(self), contract(self)
            if len(self) == known:
                return answer

    def __getitem__(self, key: str) -> Array:
        return self.asked.setdefault(key, self._columns[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self.asked)

    def __len__(self) -> int:
        return len(self.asked)


def _packed(table: Array) -> bytes:
    """The rows' first bytes, then their second bytes and so on, after a bit for each that says
    whether it is ever other than 0. A float64 is given as the second difference of its bits down
    the rows, in signed bytes, so that a smooth or a rounded quantity is mostly zeros."""
    if not table.itemsize:
        return b""
    planes = np.ascontiguousarray(table).view(np.uint8).reshape(len(table), -1).copy()
    for bits in _floats(planes, table.dtype):
        for _ in range(2):
            bits[1:] = bits[1:] - bits[:-1]
        bits[...] = (bits + _HALF_BYTES) ^ _HALF_BYTES
    planes = np.ascontiguousarray(planes.T)
    used = planes.any(axis=1)
    return np.packbits(used).tobytes() + bytes(planes[used])


def _unpacked(content: bytes, dtype: np.dtype[np.void], rows: int) -> Array:
    if rows < 1 or rows * dtype.itemsize > LARGEST:
        raise ValueError(f"it claims {rows - 1:,} steps")
    if not dtype.itemsize:
        return np.zeros(rows, dtype)
    given, first = np.frombuffer(content, np.uint8), (dtype.itemsize + 7) // 8
    used = np.unpackbits(given[:first], count=dtype.itemsize).astype(bool)
    planes = np.zeros((rows, dtype.itemsize), np.uint8)
    planes[:, used] = given[first:].reshape(used.sum(), rows).T
    for bits in _floats(planes, dtype):
        bits[...] = ((bits ^ _HALF_BYTES) - _HALF_BYTES).cumsum(axis=0).cumsum(axis=0)
    return planes.view(dtype).reshape(rows)


def _floats(rows: Array, dtype: np.dtype[np.void]) -> Iterator[Array]:
    """The bits of each float64 column, as views of the rows' bytes."""
    table = rows.view(dtype).reshape(-1)
    return (table[key].view(np.uint64) for key in dtype.names or () if dtype[key].base == "<f8")


def append_extracts(folder: Folder, contents: Mapping[int, bytes]) -> None:
    """Add extracts, by trial, to extracts.bin. Returns once they are on disk."""
    records = (MARK + n.to_bytes(4, "little") + zlib.compress(c) for n, c in contents.items())
    if contents:
        with folder.extracts.open("ab") as file:
            file.write(b"".join(records))
            file.flush()
            os.fsync(file.fileno())


def extract_bytes(history: History, trial: int) -> bytes | None:
    """The content of a record of that trial which has the hash in the ledger."""
    if offsets := _offsets(history).get(trial):
        with history.folder.extracts.open("rb") as file:
            for offset in reversed(offsets):
                content = _inflated(file, offset)
                if digest(content) == history.outcomes[trial].extract:
                    return content
    return None


def stored_extract(history: History, trial: int) -> Extract:
    """A trial's extract from extracts.bin. Raises unless it has the ledger's hash."""
    place = f"{history.folder.extracts.name} (trial {trial})"
    if (content := extract_bytes(history, trial)) is None:
        raise EvidenceError(f"{place} is missing, or does not match its hash in the ledger.")
    try:
        return Extract.decode(content)
    except ValueError as error:
        raise EvidenceError(f"{place} is unreadable: {error}.") from None


def is_stored(history: History, trials: Iterable[int]) -> bool:
    """Whether the folder has extracts.bin, and the ledger an extract for each of the trials."""
    return history.folder.extracts.is_file() and all(history.outcomes[n].extract for n in trials)


def read_extract(history: History, trial: int, wanted: Diagnosed | None = None) -> Trace:
    """What the diagnostics read: the same values from extracts.bin as from the trace. `wanted` is
    for amended diagnostics that read more than was stored."""
    outcome = history.outcomes[trial]
    if wanted is None and is_stored(history, [trial]):
        return stored_extract(history, trial).diagnosed
    trace = read_trace(history.folder, trial, outcome.trace)
    if outcome.extract is None:
        return trace
    condition = history.current.trials[trial].condition
    return (wanted or Reading.of(history, condition).diagnosed).of(trace)


_INDEXES = WeakKeyDictionary[History, tuple[int, dict[int, list[int]]]]()


def _offsets(history: History) -> Mapping[int, list[int]]:
    """By trial: where its streams begin. The file is searched again only when it has grown."""
    path = history.folder.extracts
    size = path.stat().st_size if path.is_file() else 0
    if size and _INDEXES.get(history, (0,))[0] != size:
        found = defaultdict(list)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            for record in _RECORD.finditer(whole):
                found[int.from_bytes(record[1], "little")].append(record.end(1))
        _INDEXES[history] = size, found
    return _INDEXES[history][1] if size else {}


def _inflated(file: BinaryIO, offset: int) -> bytes:
    """Nothing, if the stream is torn or damaged."""
    file.seek(offset)
    stream, content = zlib.decompressobj(), bytearray()
    with suppress(zlib.error):
        while not stream.eof and len(content) <= LARGEST and (chunk := file.read(4096)):
            content += stream.decompress(chunk)
        return bytes(content) if stream.eof else b""
    return b""


def has_traces(history: History) -> bool:
    """False for a copy of a study from which all traces were left out."""
    return not any(outcome.trace for outcome in history.outcomes.values()) or any(
        history.folder.traces.glob("*.npy*")
    )
