"""Compile with Numba on first use, and keep the machine code on disk."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


def compiled(function: Function, **options: Any) -> Function:
    """Numba notices a change only in the function's own file, and would go on running old physics
    from another. It names its cache after the function, so the name takes a digest of them all."""
    function.__qualname__ += f"_{_DIGEST[:16]}"
    try:
        return cast("Function", njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # No folder can be written, as in a read-only container.
        return cast("Function", njit(error_model="numpy", **options)(function))


def compiled_in_place(function: Function) -> Function:
    """For a function that makes no array. Numba then counts no references to the arrays that it is
    given, which otherwise takes a third of such a call."""
    return compiled(function, _nrt=False)


def shared(function: Function) -> Function:
    """A plain function that compiled ones may call too."""
    return register_jitable(forceinline=True, error_model="numpy")(function)
