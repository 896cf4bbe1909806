"""Standard streams that behave in a pipe, on any system."""

import errno
import io
import sys
from typing import Any, TextIO

_READER_LEFT = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _Outlet(io.FileIO):
    """Discards output once its reader has left, as `head` does.

    The command then finishes its work, and its exit code still tells the verdict.
    """

    broken = False

    def write(self, content: Any, /) -> int:
        if self.broken:
            return len(content)
        try:
            return super().write(content)
        except OSError as error:
            self.broken = True  # A full disk is reported once, and not again at exit.
            if error.errno not in _READER_LEFT:
                raise
            return len(content)


def prepare_streams() -> None:
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def flush_output() -> None:
    if sys.stdout is not None:
        sys.stdout.flush()


def _prepared(stream: TextIO) -> TextIO:
    """The stream, made to survive a closed pipe and to spell out what its encoding lacks."""
    if stream not in (sys.__stdout__, sys.__stderr__) or not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty():
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False)),
        stream.encoding,
        stream.errors,
        line_buffering=bool(stream.line_buffering or stream.write_through),
    )
