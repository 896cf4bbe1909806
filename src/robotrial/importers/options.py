"""What the user says about the columns: the flags of `robotrial score`."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any

from robotrial.errors import InputError, refusal
from robotrial.importers.spelling import quoted

FILE_COLUMN = "file"  # --by, --task, --run and --reset may name it: the file that a row is from.
POLICY_FACTOR = "policy"  # The factor that tells sources, or the columns of wide rows, apart.


@dataclass(frozen=True, kw_only=True)
class Options:
    by: tuple[str, ...] = ()
    task: str | None = None
    run: str | None = None
    reset: tuple[str, ...] = ()
    success: tuple[str, ...] = ()
    """Each `COL` or `NAME=COL`."""
    success_value: tuple[str, ...] = ()
    trials: str | None = None
    """A column or a number."""
    where: tuple[tuple[str, str], ...] = ()
    same_runs: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    """Their columns or, with `last_stage`, their names."""
    last_stage: str | None = None
    progress: str | None = None
    out_of: str | None = None
    failure_mode: str | None = None
    pool: tuple[str, ...] = ()
    sheet: str | None = None
    records: str | None = None
    formulas: bool = False
    """Read a workbook's formulas as they were typed, in place of their values."""
    expected_sheets: tuple[str, ...] = ()
    """Worksheets that hold no trials, and need no note to say that they are not used."""

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that are said to identify a trial."""
        return (*self.by, *(name for name in (self.task, self.run) if name), *self.reset)

    @property
    def grades(self) -> tuple[str, ...]:
        """The columns that are said to hold partial credit or failure modes."""
        single = filter(None, (self.last_stage, self.progress, self.failure_mode))
        return (*(() if self.last_stage else self.stages), *single)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every text that may name a column."""
        return (
            *self.keys,
            *(text.partition("=")[2] or text for text in self.success),
            *([self.trials] if self.trials and not self.trials.isdecimal() else []),
            *(column for column, _ in self.where),
            *self.metrics,
            *self.grades,
            *self.pool,
        )


def parse_options(**given: object) -> Options:
    """Options from values as a caller writes them: one or several, text or numbers, or mappings."""
    parsed: dict[str, Any] = {}
    for name, value in given.items():
        texts = _texts(value, name)
        if getattr(Options, name) is not None:
            parsed[name] = tuple(map(_condition, texts)) if name == "where" else texts
        elif len(texts) > 1:
            raise InputError(f"{_flag(name)} takes one value, and has {len(texts)}. Give it once.")
        elif texts:
            parsed[name] = texts[0]
    return Options(**parsed)


def _flag(name: str) -> str:
    return "--" + {"metrics": "metric", "stages": "stage"}.get(name, name.replace("_", "-"))


def _texts(value: object, name: str) -> tuple[str, ...]:
    if isinstance(value, Mapping) and name in ("success", "where"):
        return tuple(f"{key}={text}" for key, item in value.items() for text in _each(item, name))
    return () if value is None else _each(value, name)


def _each(value: object, name: str) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple | set | range) else [value]
    for item in items:
        too_long = isinstance(item, int) and item.bit_length() > 128
        if too_long or not isinstance(item, str | Number) or not str(item).strip():
            raise refusal(_flag(name), item, "Give a name or a value.")
    return tuple(str(item).strip() for item in items)


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not (column and equals) or column[-1] in "!<>" or value.startswith("="):
        raise InputError(f"--where {quoted(text)} is not COL=VALUE. Write it like step=2000000.")
    return column.strip(), value.strip()


@dataclass(frozen=True)
class Choice:
    """One answer to a question: the flag to add, once for each of `columns`."""

    meaning: str
    flag: str
    columns: tuple[str, ...]


class AmbiguousColumnError(InputError):
    """A file can be read in several ways. The command line words the choices as whole commands."""

    def __init__(self, question: str, choices: tuple[Choice, ...]) -> None:
        super().__init__(question, choices)
        self.question = question
        self.choices = choices

    def __str__(self) -> str:
        lines = (
            f"  {choice.meaning}: {choice.flag}="
            + repr(choice.columns[0] if len(choice.columns) == 1 else list(choice.columns))
            for choice in self.choices
        )
        return "\n".join((self.question, *lines))
