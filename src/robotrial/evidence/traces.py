"""A trial's per-step record: a NumPy table with one row for the reset and one for each step."""

import io
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from robotrial.errors import EvidenceError, RobotrialError, listing
from robotrial.evidence.folder import Folder, trace_name, unfinished
from robotrial.evidence.hashing import read_matching
from robotrial.protocol.schema import FORMAT

GIVEN = "given."  # begins the name of a column that says in which rows another has a value
ACTION_TYPE = "type."  # begins the name of a column with each action's dtype, where that varies
LEFT_OUT = "left_out."  # with "observation" or "info": says that parts of it were too wide to keep
WIDEST = 2048  # values that a row keeps of the observation, and again of the info
LONGEST_HEADER = 1_000_000  # bytes

Array = NDArray[Any]


class LeftOutError(RobotrialError):
    """A read of what was too wide to keep. It is no InputError, which scoring takes to mean that
    the environment did not give a channel."""


class Trace(Mapping[str, Array]):
    """Columns by name: `action`, `observation`, `reward`, `terminated`, `truncated`, `info.KEY`.

    Indexing gives one row a step, without the reset. A key that the environment left out on some
    steps comes as a masked array.
    """

    def __init__(self, table: NDArray[np.void]) -> None:
        self.table = table
        self.fields: tuple[str, ...] = table.dtype.names or ()

    @classmethod
    def from_columns(cls, columns: Mapping[str, Array]) -> "Trace":
        """Each column has the reset in row 0."""
        layout = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
        table = np.zeros(len(columns["reward"]), dtype=[("format", np.uint8), *layout])
        table["format"] = FORMAT
        for name, column in columns.items():
            table[name] = column
        return cls(table)

    @property
    def steps(self) -> int:
        return len(self.table) - 1

    @property
    def at_reset(self) -> dict[str, Any]:
        """The observation and info that `reset` returned."""
        names = (name for name in self if name.startswith(("observation", "info.")))
        return {name: self.table[name][0] for name in names if self.given(name)[0]}

    def given(self, name: str) -> NDArray[np.bool_]:
        """For every row, the reset's too: whether the column has a value there."""
        if GIVEN + name in self.fields:
            return self.table[GIVEN + name].astype(bool)
        self._require_kept(name)
        return np.full(len(self.table), name in self.fields)

    def leaves_out(self, name: str) -> bool:
        """Whether the column may be absent only because the rows were too wide."""
        return name not in self.fields and LEFT_OUT + name.partition(".")[0] in self.fields

    def _require_kept(self, name: str) -> None:
        if self.leaves_out(name):
            whole = name.partition(".")[0]
            mend = (
                "Put the value to be read into info, in a wrapper, and read it there."
                if whole == "observation"
                else "Drop the keys of info that nothing reads, in a wrapper."
            )
            raise LeftOutError(
                f"{name} is not in the trace, which keeps at most {WIDEST:,} values of a step's "
                f"{whole}. {mend}"
            )

    def __getitem__(self, name: str) -> Array:
        if name not in self.fields:
            self._require_kept(name)
            raise KeyError(f"{name} (the trace has {listing(self)})")
        values, given = self.table[name][1:], self.given(name)[1:]
        return values if given.all() else np.ma.masked_array(values, mask=~given)

    def __iter__(self) -> Iterator[str]:
        hidden = (GIVEN, ACTION_TYPE, LEFT_OUT, "format")
        return (name for name in self.fields if not name.startswith(hidden))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def encode(self) -> bytes:
        return _header(self.table.dtype, len(self.table)) + self.table.tobytes()

    @classmethod
    def decode(cls, content: bytes) -> "Trace":
        """Raises ValueError for anything but a trace of this format."""
        body = 12 + int.from_bytes(content[8:12], "little")
        dtype, rows = _layout(content[:body])
        table = np.frombuffer(content, dtype=dtype, count=rows, offset=body)
        if not {"format", "reward", "terminated", "truncated"} <= set(dtype.names or ()):
            raise ValueError("its columns are not those of a trace")
        if not rows or table["format"][0] != FORMAT:
            raise ValueError(f"it is not of format {FORMAT}")
        return cls(table)


@lru_cache(maxsize=4096)
def _header(dtype: np.dtype[np.void], rows: int) -> bytes:
    """As `numpy.save` writes it, which takes longer than the rest of a short trace."""
    if dtype.hasobject:
        raise ValueError("a trace holds no Python objects")
    buffer = io.BytesIO()
    npy.write_array_header_2_0(
        buffer, {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": (rows,)}
    )
    return buffer.getvalue()


@lru_cache(maxsize=4096)
def _layout(header: bytes) -> tuple[np.dtype[np.void], int]:
    """Parsing the header is most of the cost of a short trace, and a study has few headers."""
    buffer = io.BytesIO(header)
    if npy.read_magic(buffer) != (2, 0):
        raise ValueError("its header is not that of a trace")
    shape, _, dtype = npy.read_array_header_2_0(buffer, max_header_size=LONGEST_HEADER)
    if len(shape) != 1:
        raise ValueError("it is not a table")
    return dtype, shape[0]


def read_trace_bytes(folder: Folder, trial: int, expected: str) -> bytes:
    """The file's content, if it is what the ledger says."""
    path = folder.trace(trial)
    for candidate in (path, unfinished(path), path):  # A live run may rename it in between.
        if (content := read_matching(candidate, expected)) is not None:
            return content
    fault = "does not match its hash in the ledger" if path.exists() else "is missing"
    raise EvidenceError(f"{trace_name(trial)} (trial {trial}) {fault}.")


def read_trace(folder: Folder, trial: int, expected: str) -> Trace:
    """A trial's trace. Raises unless its file has the `expected` hash."""
    content = read_trace_bytes(folder, trial, expected)
    try:
        return Trace.decode(content)
    except ValueError as error:
        raise EvidenceError(
            f"{trace_name(trial)} (trial {trial}) is unreadable: {error}."
        ) from None
