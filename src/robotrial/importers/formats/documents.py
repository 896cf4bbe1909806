"""What the readers of other tools' JSON share: checked shapes, and the tools' own summaries."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from robotrial.errors import InputError
from robotrial.importers.formats.file import File
from robotrial.importers.formats.frames import as_text
from robotrial.importers.spelling import agrees, quoted


class Part(BaseModel):
    """A part of a document. Tools add keys between versions, so unknown ones are let through."""

    model_config = ConfigDict(
        extra="allow", coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True
    )

    def check(self, where: str, flags: Sequence[bool | None], errors: int | None = None) -> None:
        """Refuse a count or a rate among its keys that these episodes' flags contradict."""
        won, total = flags.count(True), len(flags)
        sizes = ("n_episodes", "num_episodes", "num_episodes_total", "total_episodes")
        counts = {**dict.fromkeys(sizes, total), "n_success": won, "num_errors": errors}
        rates = {
            "pc_success": (100, total),
            "success_rate": (1, total),
            "overall_success_rate": (1, total),
            "mean_success": (1, total - flags.count(None)),  # vla-eval skips those with no flag.
        }
        for key, stated in (self.model_extra or {}).items():
            text, actual = as_text(stated), counts.get(key)
            if text and key in rates:
                scale, size = rates[key]
                if not (agrees(text, scale, won / size) if size else not stated):
                    raise _contradiction(where, key, text, f"{won} successes of {size}")
            elif text and actual not in (None, stated):
                raise _contradiction(where, key, text, str(actual))


def _contradiction(where: str, key: str, stated: str, actual: str) -> InputError:
    return InputError(
        f"{where}: {key} is {quoted(stated)[1:-1]}, but the episodes give {actual}. The file was "
        "cut or edited: evaluate again, or correct whichever is wrong."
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
            f"{file.origin}, {path.lstrip('.')}: {fault['msg'].lower()}{found}. Use the file as "
            f"{tool} wrote it. If another tool did, name its list with --records."
        ) from None
