"""Read protocol.toml, turning every fault into a message with its place and mend."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from robotrial.errors import InputError, shortened, suggest
from robotrial.protocol.arguments import FROM_ENV, SERVER_KEY, variable_of
from robotrial.protocol.blocks import blocks
from robotrial.protocol.candidates import check_choosing
from robotrial.protocol.checks import check, check_operated, check_skips
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.defaults import frozen_suite, with_values
from robotrial.protocol.fields import DRAFT
from robotrial.protocol.keys import ALLOWLIST, keys_in, mark_secret, undeclared, variable_values
from robotrial.protocol.learning_checks import check_learning
from robotrial.protocol.merging import merge
from robotrial.protocol.places import Place, ProtocolError, line_of
from robotrial.protocol.policies import require_installed
from robotrial.protocol.schedule import check_order
from robotrial.protocol.schema import FORMAT, Protocol, Setup, Suite
from robotrial.protocol.suites import check_overrides, with_suite, with_tasks

PROTOCOL_FILE = "protocol.toml"
LARGEST_PROTOCOL = 1_000_000  # bytes
DEEPEST_NESTING = 32
MOST_DIGITS = 100
MOST_FAULTS_SHOWN = 10
LONGEST_FAULT = 1500  # characters

_WHY_NEEDED = {
    "refuted_if": 'A claim must say what would refute it: add, say, refuted_if = "upper < 0.05".',
    "supported_if": 'Say what would support the claim: add, say, supported_if = "lower > 0".',
    "format": f"Begin the file with format = {FORMAT}.",
}


def read_text(path: Path) -> str:
    """The file's text, the same whatever line ends or byte order mark an editor gave it."""
    if path.stat().st_size > LARGEST_PROTOCOL:
        raise InputError(f"{path} is larger than the limit of {LARGEST_PROTOCOL:,} bytes.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 at byte {error.start}. Save it as UTF-8.") from None


def parse_protocol(text: str, source: str = PROTOCOL_FILE, suite: Suite | None = None) -> Protocol:
    """A protocol whose conditions resolve and whose claims can be decided. An amendment gives the
    `suite` that was frozen, which then stands in the place of the installed one."""
    return _parse(text, source, None, suite)[0]


def parse_frozen(
    text: str, source: str, values: Mapping[str, Any] | None
) -> tuple[Protocol, tuple[Condition, ...]]:
    """A protocol and its conditions. Whatever the text leaves out has its value in `values`, as
    `resolve` wrote them into a lock. None reads a draft, with today's defaults."""
    return _parse(text, source, values, None)


def _parse(
    text: str, source: str, values: Mapping[str, Any] | None, suite: Suite | None
) -> tuple[Protocol, tuple[Condition, ...]]:
    try:
        tables = _tables(text)
        variables = dict(_variables(tables))
        mark_secret(variables.values())
        if values is None:  # First, since other faults quote the value.
            _require_no_key(text, source, variables)
        tables = with_suite(tables, suite if values is None else frozen_suite(values))
        protocol = Protocol.model_validate(tables, context=DRAFT if values is None else None)
        protocol = with_tasks(protocol)
        protocol, setups = (protocol, []) if values is None else with_values(protocol, values)
        check(protocol)
        resolved = conditions(protocol, setups)
        if values is None:
            require_installed(merge(protocol, condition.levels) for condition in resolved)
            check_overrides(protocol, resolved)
            check_order(protocol, resolved)
        check_skips(protocol, resolved)
        check_choosing(protocol, resolved)
        check_learning(protocol, resolved)
        if protocol.operator is not None:
            blocks(protocol.operator, resolved, protocol.stopping)
            check_operated(protocol, resolved)
    except ValidationError as error:
        faults = list(_faults(error))
    except ProtocolError as error:
        faults = [error]
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{source} is not valid TOML: {error}. {_odd_character(text, error)}Text goes in "
            "straight quotes, and each key and table is written once."
        ) from None
    else:
        return protocol, resolved
    lines = []
    for fault in faults[:MOST_FAULTS_SHOWN]:
        line = line_of(fault.place, text)
        lines.append(f"{source}{f', line {line}' if line else ''}: {fault}")
    raise InputError("\n".join(shortened(line, LONGEST_FAULT) for line in lines))


def _variables(tables: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    """The environment variables that hold secrets, by the place that names each."""
    for place, value in _values(tables, ()):
        if any(str(part).endswith("_args") for part in place[:-1]):
            name = value if place[-2:] == ("policy_args", SERVER_KEY) else variable_of(value)
            if isinstance(name, str):
                yield place, name


def _require_no_key(text: str, source: str, variables: Mapping[Place, str]) -> None:
    for line, key in undeclared(text, keys_in(text, variable_values(certain=True))):
        name = key.name if key.name and key.name.isidentifier() else "api_key"
        raise InputError(
            f"{source}, line {line}: this looks like a key, and the protocol is published. Put it "
            f'in an environment variable, and write {name} = {{ {FROM_ENV} = "MY_KEY" }} among the '
            f'arguments, or policy_args.{SERVER_KEY} = "MY_KEY" for a server. A launch command '
            f"inherits the variable. If it is no key, end the line with `{ALLOWLIST}`."
        )
    for place, name in variables.items():
        if not name.isidentifier():
            raise ProtocolError(
                place, 'give the name of an environment variable, such as "MY_KEY", not its value.'
            )


def _odd_character(text: str, error: tomllib.TOMLDecodeError) -> str:
    """A sentence that names the character at a TOML error, if it is not ASCII. Text that is copied
    from a web page has characters that look like the right ones."""
    at, lines = re.search(r"line (\d+), column (\d+)\)$", str(error)), text.split("\n")
    found = lines[int(at[1]) - 1][int(at[2]) - 1 :][:1] if at else ""
    if found.isascii():
        return ""
    return f"That is a {unicodedata.name(found, 'character beyond ASCII').lower()}. "


def _tables(text: str) -> dict[str, Any]:
    too_deep = ProtocolError((), f"values are nested deeper than the limit of {DEEPEST_NESTING}.")
    too_long = f"a number has more than the limit of {MOST_DIGITS} digits."
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:  # Python's own limit on digits.
        raise ProtocolError((), too_long) from None
    for place, value in _values(tables, ()):
        if isinstance(value, dict | list) and len(place) >= DEEPEST_NESTING:
            raise too_deep
        if isinstance(value, int) and abs(value) >= 10**MOST_DIGITS:
            raise ProtocolError(place, too_long)
    written = tables.get("format", FORMAT)
    if written != FORMAT:
        raise ProtocolError(
            ("format",),
            f"this robotrial reads format {FORMAT}, not {written!r}. Write format = {FORMAT}, or "
            "upgrade robotrial if the study comes from a later one.",
        )
    return tables


def _values(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """Every value with its place, each table or list before what it holds."""
    yield place, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(inner, (*place, key))


def _faults(error: ValidationError) -> Iterator[ProtocolError]:
    """Pydantic's errors as faults of the protocol. A misspelt key also leaves its right spelling
    missing, which is not a second fault."""
    details = error.errors()
    misspelt = {d["loc"][:-1] for d in details if d["type"] == "extra_forbidden"}
    for detail in details:
        if not (detail["type"] == "missing" and detail["loc"][:-1] in misspelt):
            yield ProtocolError(detail["loc"], _explain(detail))


def _explain(detail: ErrorDetails) -> str:
    place, value = detail["loc"], detail["input"]
    key = str(place[-1])
    match detail["type"]:
        case "extra_forbidden":
            valid = _keys_at(place[:-1])
            homes: dict[str, type[BaseModel]] = {
                "under [setup]": Setup,
                "above the first table": Protocol,
            }
            home = [where for where, table in homes.items() if key in table.model_fields]
            mend = f"It belongs {home[0]}." if home else suggest(key, valid)
            return f'"{key}" is not a key here. {mend}'
        case "missing":
            return f"missing. {_WHY_NEEDED.get(key, 'Add it.')}"
        case "value_error":
            return str(detail["ctx"]["error"])
        case "string_type" if place[-2:-1] in (("first",), ("second",)):
            return f"{value!r:.80} will not do. A side has one level of each factor."
        case "tuple_type" if key == "skip":
            return 'write a list of tables: skip = [{ FACTOR = "LEVEL", OTHER = "LEVEL" }].'
        case "tuple_type" if isinstance(value, dict):
            return f"write [[{key}]], with double brackets, above each one."
        case "model_type" if place[0] == "factors":
            return f"a level is a table. Write [factors.{place[1]}.LEVEL], with its keys below."
        case "model_type" | "dict_type":
            return f"{value!r:.80} should be a table, such as {{ key = value }}."
    return f"{value!r:.80} will not do. {detail['msg'].replace('Input', 'It', 1)}."


def _keys_at(place: Place) -> list[str]:
    kind: Any = Protocol
    for part in place:
        if get_origin(kind) in (dict, tuple):
            kind = get_args(kind)[1 if get_origin(kind) is dict else 0]
        else:
            kind = kind.model_fields[part].annotation
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
    kinds = get_args(get_args(kind)[0]) if get_origin(kind) is Annotated else (kind,)
    return list({key: 0 for k in kinds if issubclass(k, BaseModel) for key in k.model_fields})
