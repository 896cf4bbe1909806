"""What `score` was given, sorted into files, frames, outcome lists and counts, each with a name."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from robotrial.errors import InputError, suggest
from robotrial.importers import limits
from robotrial.importers.spelling import label_key, quoted, tidy

_COUNT = re.compile(r"\s*([0-9]{1,18})\s*/\s*([0-9]{1,18})\s*")
_NUMERIC = re.compile(r"[-+0-9.,%/:\s]+")
_KINDS = (
    'a path, "17/20", a Polars or pandas frame, a list of outcomes, or a mapping of names to these'
)


@dataclass(frozen=True)
class Count:
    successes: int
    trials: int


@dataclass(frozen=True)
class Source:
    content: Any
    """A `Path`, a `Count`, a Polars or pandas frame, or outcomes in a list or by their resets."""
    name: str | None = None
    """As the user gave it."""
    label: str = ""
    """Tells it from the other sources: the shortest part of a path that does, or a letter."""
    short_path: str = ""
    """Reports are passed around, so they name a file with only the folders that its label has."""

    @property
    def typed_in(self) -> bool:
        return not (isinstance(self.content, Path) or is_frame(self.content))

    @property
    def title(self) -> str:
        if self.name is None and isinstance(self.content, Count):
            return f"{self.content.successes}/{self.content.trials}"
        return self.name or self.label


def is_frame(value: object) -> bool:
    return not {"DataFrame", "LazyFrame"}.isdisjoint(kind.__name__ for kind in type(value).__mro__)


def parse_sources(given: Sequence[object]) -> list[Source]:
    sources = [source for item in given for source in _unnamed(item)]
    if not sources:
        raise InputError(
            "There is nothing to score. Give a results file, or counts as in: "
            "robotrial score 17/20 11/20"
        )
    limits.CELLS.check(len(sources), "The sources")
    files = iter(_file_names([s.content for s in sources if isinstance(s.content, Path)]))
    for position, source in enumerate(sources):
        label, path = next(files) if isinstance(source.content, Path) else (_letter(position), "")
        sources[position] = replace(source, label=_name(label), short_path=_name(path or label))
    return sources


def _unnamed(item: object) -> list[Source]:
    if isinstance(item, Mapping):
        return [s for name, value in item.items() for s in _named(_name(str(name)), value)]
    if isinstance(item, str) and "=" in item and not os.path.lexists(item):
        name, _, text = item.partition("=")
        return [Source(_from_text(text), _name(name))]
    if isinstance(item, list | tuple) and item and all(isinstance(i, os.PathLike) for i in item):
        return [Source(_file(Path(path))) for path in item]
    return [Source(_content(item, "An argument"))]


def _name(text: str) -> str:
    if not tidy(text):
        raise InputError("A name is empty. Write NAME=FILE, as in act=results.csv.")
    return tidy(text.encode(errors="replace").decode())


def _named(name: str, value: object) -> list[Source]:
    if isinstance(value, list) and value and all(map(_is_count, value)):
        return [Source(_content(count, quoted(name)), name) for count in value]
    return [Source(_content(value, quoted(name)), name)]


def _is_count(value: object) -> bool:
    if isinstance(value, tuple):
        whole = (isinstance(n, Integral) and not isinstance(n, bool) for n in value)
        return len(value) == 2 and all(whole)
    return isinstance(value, str) and _COUNT.fullmatch(value) is not None


def _content(value: Any, what: str) -> Any:
    if isinstance(value, str):
        return _from_text(value)
    if isinstance(value, os.PathLike):
        return _file(Path(value))
    if _is_count(value):
        return _count(int(value[0]), int(value[1]))
    shape = getattr(value, "shape", None)
    vector = isinstance(shape, tuple) and len(shape) == 1
    if not (vector or is_frame(value) or isinstance(value, list | tuple | Mapping)):
        raise InputError(f"{what} is of type {type(value).__name__}. Give {_KINDS}.")
    return value


def _from_text(text: str) -> Path | Count:
    if count := _COUNT.fullmatch(text):
        return _count(int(count[1]), int(count[2]))
    if not text.strip() or (_NUMERIC.fullmatch(text) and not os.path.lexists(text)):
        raise InputError(
            f"{quoted(text)} is neither a file nor a count. Write successes/trials, as in 17/20."
        )
    return _file(Path(text))


def _count(successes: int, trials: int) -> Count:
    limits.TRIALS.check(trials, f"{successes}/{trials}")
    if not 0 <= successes <= trials or not trials:
        raise InputError(
            f"{successes}/{trials} is no count of successes. Write successes/trials, as in 17/20, "
            "with at least one trial."
        )
    return Count(successes, trials)


def _file(given: Path) -> Path:
    # These os.path functions answer False for a path that the system refuses; pathlib's raise.
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    study = path.parent if path.name == "trials.jsonl" else path
    if os.path.lexists(study / "lock.json"):
        raise InputError(
            f"{path} belongs to a study. Use `robotrial verdict`, or score what "
            "`robotrial export` writes."
        )
    if os.path.isfile(path) or os.path.isdir(path):  # noqa: PTH112, PTH113
        return path
    if os.path.lexists(path):
        raise InputError(f"{path} is not a regular file. Name the results file itself.")
    readable = os.path.isdir(path.parent) and os.access(path.parent, os.R_OK)  # noqa: PTH112
    nearby = sorted(entry.name for entry in path.parent.iterdir()) if readable else []
    hint = suggest(path.name, nearby) if nearby else "Check the path."
    raise InputError(f"There is no file {path}. {hint}")


def _letter(position: int) -> str:
    return ascii_uppercase[position] if position < len(ascii_uppercase) else f"#{position + 1}"


def _file_names(paths: Sequence[Path]) -> list[tuple[str, str]]:
    """Each file's label and short path, with as few folders as tell the files apart."""
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice. Give each file once; --by splits its rows.")
        seen.add(path.resolve())
    return next(names for names in _namings(paths) if _distinct([label for label, _ in names]))


def _namings(paths: Sequence[Path]) -> Iterator[list[tuple[str, str]]]:
    """From the shortest labels to those that cannot fail to differ."""
    yield [(path.stem, path.name) for path in paths]
    yield [(path.name, path.name) for path in paths]
    parts = [Path(os.path.abspath(path)).parts[1:] for path in paths]  # noqa: PTH100
    for length in range(2, max(map(len, parts)) + 1):
        tails = ["/".join(part[-length:]) for part in parts]
        yield [(tail.rpartition("/")[0], tail) for tail in tails]
        yield [(os.path.splitext(tail)[0], tail) for tail in tails]  # noqa: PTH122
        yield [(tail, tail) for tail in tails]
        if len(set(tails)) == len(tails):
            break
    yield [(f"{path.stem} ({n})", f"{path.name} ({n})") for n, path in enumerate(paths, start=1)]


def _distinct(labels: Sequence[str]) -> bool:
    return len({label_key(tidy(label)) for label in labels} - {""}) == len(labels)
