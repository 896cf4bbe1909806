"""An exception of a study's code, as the `Fault` that its worker sends back."""

import traceback
from collections.abc import Callable
from pathlib import Path

from robotrial.errors import EvidenceError, RobotrialError
from robotrial.running.messages import Fault, Phase
from robotrial.running.variables import UnsetVariableError
from robotrial.running.watching import is_users


def fault_of(error: BaseException, phase: Phase, hidden: Callable[[str], str]) -> Fault:
    """`hidden` takes the secrets out of a text."""
    return Fault(
        hidden(str(error) if isinstance(error, RobotrialError) else _describe(error)),
        fatal=isinstance(error, EvidenceError),
        phase=phase,
        unset=isinstance(error, UnsetVariableError),
        exhausted=_is_out_of_memory(error),
    )


def is_one_trials(error: BaseException) -> bool:
    """Whether the other trials of a batch can go on after this exception."""
    ends_all = isinstance(error, EvidenceError | UnsetVariableError | KeyboardInterrupt)
    return not (ends_all or _is_out_of_memory(error))


def _is_out_of_memory(error: BaseException) -> bool:
    """Also NumPy's and PyTorch's errors, and one that the user's code raised in their place."""
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and not any(cause is seen for seen in chain):
        chain.append(cause)
        cause = cause.__cause__ or cause.__context__
    return any(k.__name__.endswith("MemoryError") for e in chain for k in type(e).__mro__)


def _describe(error: BaseException) -> str:
    """The exception and the last line of the user's code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    mine = [f for f in frames if Path(f.filename).is_file() and is_users(Path(f.filename))]
    frame = (mine or frames)[-1]
    place = (
        ""
        if isinstance(error, SyntaxError)
        else f" ({Path(frame.filename).name}, line {frame.lineno})"
    )
    text = f"{type(error).__name__}: {error!s}{place}"
    return text.encode(errors="replace").decode()
