"""The errors that robotrial raises on purpose. Each message names the place, value and mend."""

import difflib
import re
import reprlib
import shlex
import sys
import warnings
from collections.abc import Iterable
from importlib.util import find_spec

MOST_NAMES_LISTED = 20
MOST_NAMED = 4  # in the middle of a sentence
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class RobotrialError(Exception):
    """Base of all robotrial errors. The command prints the message and exits with `exit_code`."""

    exit_code = 2


class InputError(RobotrialError, ValueError):
    """A protocol, file, argument, policy or environment that cannot be used as it stands."""


class IncompleteError(RobotrialError):
    """Results were asked for while planned trials have no outcome."""

    exit_code = 5


class EvidenceError(RobotrialError):
    """The study's files contradict each other, or differ from what was frozen."""

    exit_code = 6


_ON_WINDOWS = ("win32job",) if sys.platform == "win32" else ()
EXTRAS = {
    "cluster": ("distributed",),
    "console": ("fastapi", "psutil", "segno", "uvicorn", *_ON_WINDOWS),
    "learn": ("torch", "safetensors"),
    "remote": ("msgpack", "websockets"),
    "stamp": ("rfc3161_client",),
    "video": ("imageio_ffmpeg",),
}
_PACKAGES = {  # where the names differ
    "imageio_ffmpeg": "imageio-ffmpeg",
    "rfc3161_client": "rfc3161-client",
    "win32job": "pywin32",
}


def require_extra(extra: str, what: str) -> None:
    """Say how to install what is missing, without the cost of importing it."""
    if not all(map(find_spec, EXTRAS[extra])):
        packages = " ".join(_PACKAGES.get(module, module) for module in EXTRAS[extra])
        raise InputError(
            f'{what} needs the {extra} extra: run `pip install ".[{extra}]"` in robotrial\'s '
            f"folder, or `pip install {packages}`."
        )


def listing(names: Iterable[object], most: int = MOST_NAMES_LISTED) -> str:
    """Join names with commas, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "none") + rest


def joined(words: Iterable[str], last: str = "and") -> str:
    """Join words as in a sentence: "a, b and c"."""
    *others, final = list(words) or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def refusal(name: str, value: object, mend: str) -> InputError:
    """The error for a bad argument. It shows the value briefly, whatever its type and size."""
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 80
    try:
        shown = brief.repr(value)
    except ValueError:  # Python prints no integer of thousands of digits.
        shown = "so large"
    return InputError(f"{name} cannot be {shown}. {mend}")


def shortened(text: str, most: int) -> str:
    """The text without its middle, as a message begins with the place and ends with the mend."""
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-most // 2 :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """The text with "?" for control codes, so that a stranger's study cannot drive a terminal."""
    return _CONTROL.sub("?", text)


def command_line(*words: object) -> str:
    """The words, quoted for this system's shell. cmd.exe knows no single quotes."""
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(map(str, words))
    return shlex.join(map(str, words))


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def plain_warnings() -> None:
    """Strip colour from warnings. Gymnasium adds it even in a pipe, and in spite of NO_COLOR."""
    coloured = warnings.formatwarning
    warnings.formatwarning = lambda *parts, **named: uncoloured(coloured(*parts, **named))


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, then all of them."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.55)
    guess = f'Did you mean "{by_folded[nearest[0]]}"? ' if nearest else ""
    return f"{guess}Valid names: {listing(by_folded.values())}."
