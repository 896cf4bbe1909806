"""The value types that protocol tables are built from."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    WithJsonSchema,
)

from robotrial.errors import InputError, suggest
from robotrial.extensions import INTERVALS, installed
from robotrial.protocol.keys import KEY_MEND
from robotrial.protocol.resets import parse_resets, reset_ranges
from robotrial.protocol.rules import Rule
from robotrial.protocol.steps import StepRule

T = TypeVar("T")

LONGEST_LABEL = 200  # characters
MOST_STEPS = 1_000_000
DRAFT = "draft"  # The context of checks that a frozen protocol is spared, since it must open.
SERVERS = ("openpi://", "vla-eval://")

_REFERENCE = re.compile(r"(.+\.py|[\w.]+):[A-Za-z_][\w.]*|.+\.pkl")
_ADDRESS = re.compile(r"([a-z-]+://)(\[[0-9a-fA-F:.]+\]|[\w.-]+):([0-9]{1,5})/?", re.ASCII)


class ProtocolTable(BaseModel):
    """A table of the protocol. An unknown key is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def is_reference(text: str) -> bool:
    """Whether the text names code: `file.py:Name`, `package.module:Name` or a stored object."""
    return _REFERENCE.fullmatch(text) is not None


def place_named(reference: str) -> str:
    """The file or module in which a reference looks for its object."""
    return reference if reference.endswith(".pkl") else reference.rpartition(":")[0]


def is_server(text: str) -> bool:
    return text.startswith(SERVERS)


def is_kind(policy: str) -> bool:
    """Whether a `policy` is the name of a kind, such as "random": neither code nor a server."""
    return bool(policy) and not (is_reference(policy) or is_server(policy))


class Address(NamedTuple):
    """Where a policy server listens."""

    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = _ADDRESS.fullmatch(text)
        if found and is_server(text) and 0 < int(found[3]) < 2**16:
            return cls(found[1], found[2].strip("[]"), int(found[3]))
        mend = 'Write "openpi://host:port" or "vla-eval://host:port".'
        if re.fullmatch(r"[\w+-]+://[\w.-]*(:[0-9]{0,6})?/?", text):
            raise InputError(f'"{text}" is not the address of a server. {mend}')
        # The rest could be a key, so it is not repeated.
        raise InputError(f"the address has more than a host and a port. {mend} {KEY_MEND}")

    @property
    def netloc(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return self.scheme + self.netloc


def _from_text(parse: Callable[[str], T]) -> PlainValidator:
    def validate(value: object) -> T:
        if not isinstance(value, str | Rule | StepRule):
            raise InputError(f"{value!r} is not a rule. Write the rule in quotes.")
        return parse(str(value))

    return PlainValidator(validate, json_schema_input_type=str)


def _success(text: str) -> StepRule | str:
    return text if is_reference(text) else StepRule.parse(text)


def _reference(text: str) -> str:
    if not is_reference(text):
        raise InputError(f'"{text}" names no code. Write "file.py:Name" or "package.module:Name".')
    return text


def _hold(value: Any) -> str | tuple[str | float, ...]:
    def fits(part: Any) -> bool:
        return part == "last" or (type(part) in (int, float) and math.isfinite(part))

    if isinstance(value, list | tuple) and all(map(fits, value)):
        return tuple(value)
    if value not in ("last", "zero"):
        raise InputError(
            f'{value!r:.80} will not do. Write "last", "zero", or a list with a number or "last" '
            "for each component of the action."
        )
    return str(value)


def _number(value: Any, info: ValidationInfo) -> Any:
    if info.context == DRAFT and isinstance(value, bool):
        raise InputError(f"{str(value).lower()} is not a number. Write one.")
    return value


def _steps(steps: int, info: ValidationInfo) -> int:
    if info.context == DRAFT and steps > MOST_STEPS:
        raise InputError(
            f"{steps:,} is over the limit of {MOST_STEPS:,} steps. Write the length at which an "
            "episode has failed."
        )
    return steps


def _interval(written: str, info: ValidationInfo) -> str:
    """An interval's name, in lower case with hyphens. Only a draft is checked, so a frozen study
    opens even where the package with its interval is not installed."""
    name = written.lower().replace("_", "-").replace(" ", "-")
    if info.context == DRAFT and name not in installed(INTERVALS):
        raise InputError(
            f'"{written:.80}" is not an interval of robotrial or of an installed package. '
            + suggest(name, installed(INTERVALS))
        )
    return name


def _list_intervals(schema: dict[str, Any]) -> None:
    schema["enum"] = list(installed(INTERVALS))


def _label(value: Any) -> Any:
    """TOML keys are text, so a level written as a number or a boolean in a claim is its text."""
    return str(value).lower() if isinstance(value, int | float) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _one_or_more(item: dict[str, Any], **limits: int) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [item, {"type": "array", "items": item, **limits}]})


# What may be written, for the JSON Schema, where that is more than the type that is read.
_TEXT = {"type": "string", "minLength": 1}
_LABEL = {"type": ["string", "number", "boolean"], "minLength": 1, "maxLength": LONGEST_LABEL}
_HOLD = {
    "anyOf": [
        {"enum": ["last", "zero"]},
        {"type": "array", "items": {"anyOf": [{"type": "number"}, {"const": "last"}]}},
    ]
}

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Label = Annotated[
    str,
    StringConstraints(min_length=1, max_length=LONGEST_LABEL),
    BeforeValidator(_label),
    WithJsonSchema(_LABEL),
]
Labels = Annotated[
    tuple[Label, ...],
    BeforeValidator(_listed),
    Field(min_length=1),
    _one_or_more(_LABEL, minItems=1),
]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed), _one_or_more(_TEXT)]
Flag = Annotated[bool, Field(strict=True)]
Count = Annotated[int, Field(strict=True, ge=1)]
Steps = Annotated[Count, AfterValidator(_steps), Field(json_schema_extra={"maximum": MOST_STEPS})]
NotBoolean = BeforeValidator(_number)
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
Interval = Annotated[str, AfterValidator(_interval), Field(json_schema_extra=_list_intervals)]
Reference = Annotated[Text, AfterValidator(_reference)]
ClaimRule = Annotated[Rule, _from_text(Rule.parse), PlainSerializer(str)]
Channel = Annotated[StepRule, _from_text(StepRule.parse), PlainSerializer(str)]
Success = Annotated[StepRule | str, _from_text(_success), PlainSerializer(str)]
Hold = Annotated[
    str | tuple[str | float, ...],
    PlainValidator(_hold),
    PlainSerializer(lambda hold: hold),
    WithJsonSchema(_HOLD),
]
_RANGES = PlainSerializer(lambda ids: ", ".join(reset_ranges(ids)), return_type=str)
Resets = Annotated[
    tuple[int, ...],
    PlainValidator(parse_resets, json_schema_input_type=str | list[int | str]),
    _RANGES,
]
PilotResets = Annotated[
    tuple[int, ...],
    PlainValidator(
        lambda written: () if written == [] else parse_resets(written),
        json_schema_input_type=str | list[int | str],
    ),
    _RANGES,
]
