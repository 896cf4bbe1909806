"""What the readers of other tools' JSON share: checked shapes, and the tools' own summaries."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from robotrial.errors import InputError
from robotrial.importers.formats.file import File
from robotrial.importers.formats.frames import as_text
from robotrial.importers.spelling import agrees, quoted

Whole = Annotated[int, Field(ge=0)]


class Part(BaseModel):
    """A part of a document. Tools add keys between versions, so unknown ones are let through."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True
    )


P = TypeVar("P", bound=Part)


def parse(model: type[P], file: File, tool: str) -> P:
    try:
        return model.model_validate(file.json)
    except ValidationError as error:
        fault = error.errors()[0]
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"])
        value = fault["input"]
        found = "" if isinstance(value, dict | list) else f", found {quoted(str(value))}"
        raise InputError(
            f"{file.origin}, {path.lstrip('.')}: {fault['msg'].lower()}{found}. "
            f"Use the file as {tool} wrote it. If another tool did, name its list with --records."
        ) from None


@dataclass(frozen=True)
class Tally:
    """The episodes that one of a document's summaries covers."""

    where: str
    successes: int
    episodes: int

    def check_count(self, key: str, stated: int | None, actual: int) -> None:
        if stated is not None and stated != actual:
            raise self._contradiction(key, stated, f"{actual}")

    def check_rate(self, key: str, stated: float | None, scale: int = 1) -> None:
        text = as_text(stated)
        if not text or (not self.episodes and not stated):
            return
        if not (self.episodes and agrees(text, scale, self.successes / self.episodes)):
            raise self._contradiction(key, text, f"{self.successes} successes of {self.episodes}")

    def _contradiction(self, key: str, stated: object, actual: str) -> InputError:
        return InputError(
            f"{self.where}: {key} is {stated}, but the episodes give {actual}. The file was cut "
            "or edited: evaluate again, or correct whichever is wrong."
        )
