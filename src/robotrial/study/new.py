"""Start a study: from a template, or from Python values."""

import inspect
import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import cloudpickle
import tomli_w

from robotrial.arguments import templates
from robotrial.errors import InputError, listing, shortened, suggest
from robotrial.evidence.secrets import line_with_key, object_holds_key, without_secrets
from robotrial.protocol.arguments import FROM_ENV
from robotrial.protocol.checks import check_new
from robotrial.protocol.conditions import conditions
from robotrial.protocol.keys import ALLOWLIST
from robotrial.protocol.reading import LARGEST_PROTOCOL, PROTOCOL_FILE, parse_protocol
from robotrial.protocol.resets import parse_resets, reset_ranges
from robotrial.protocol.schema import CODE_KEYS, FORMAT, Protocol

QUICK_FILE = "quick.toml"  # a template's reduced protocol
NOT_A_KEY = "not_a_key"  # declares a false alarm from Python, where values have no comments
_SETUP_DEPTHS = {"setup": 2, "audits": 2, "factors": 4}  # where the keys of a setup stand


def copy_template(path: Path, template: str, quick: bool) -> None:
    homes = templates()
    if template not in homes:
        raise InputError(f'"{template:.80}" is not a template. {suggest(template, list(homes))}')
    contents = {f.name: f.read_bytes() for f in homes[template].iterdir() if f.is_file()}
    reduced = contents.pop(QUICK_FILE, None)
    if quick and reduced is None:
        sized = [name for name, home in homes.items() if (home / QUICK_FILE).is_file()]
        raise InputError(
            f'The template "{template}" has no quick size. Leave out --quick, or choose one of '
            f"{listing(sized)}."
        )
    write_all(path, contents | ({PROTOCOL_FILE: reduced} if quick and reduced else {}))


def write_protocol(path: Path, tables: Mapping[str, Any]) -> None:
    write_all(path, protocol_files(tables))


def protocol_files(tables: Mapping[str, Any]) -> dict[str, bytes]:
    """A checked protocol from Python values, and the live objects that it names, by file name."""
    objects: dict[str, bytes] = {}
    declared: list[str] = []
    try:
        given = _without_unset({"format": FORMAT, **tables}, (), tables.get("setup"))
        text = tomli_w.dumps(_unwrapped(_plain(given, (), objects), declared))
        text = "\n".join(_commented(line, declared) for line in text.split("\n"))
        size = len(text.encode())
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"A protocol cannot hold these values ({error!s:.120}). Use plain numbers, text, lists "
            "and dicts."
        ) from None
    if size > LARGEST_PROTOCOL:
        raise InputError(
            f"The protocol would be larger than the limit of {LARGEST_PROTOCOL:,} bytes. Put long "
            "values into a file that the study's code reads."
        )
    if line := line_with_key(text):
        shown = shortened(without_secrets(text.split("\n")[line - 1].strip()), 120)
        raise InputError(
            f"`{shown}` looks like a key, and the protocol is published. Put it in an environment "
            f'variable, and give {{"{FROM_ENV}": "MY_KEY"}} in its place. If it is no key, give '
            f'{{"{NOT_A_KEY}": VALUE}}.'
        )
    protocol = parse_protocol(text)
    check_new(protocol, conditions(protocol))
    return {**objects, PROTOCOL_FILE: text.encode()}


def _unwrapped(value: Any, declared: list[str]) -> Any:
    """The value without its `not_a_key` wrappers.

    Each `{"not_a_key": TEXT}` becomes TEXT. `declared` gets those texts as TOML writes them.
    """
    if isinstance(value, list):
        return [_unwrapped(item, declared) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and isinstance(text := value.get(NOT_A_KEY), str):
        declared.append(tomli_w.dumps({"a": text}).removeprefix("a = ").strip())
        return text
    return {name: _unwrapped(inner, declared) for name, inner in value.items()}


def _commented(line: str, declared: list[str]) -> str:
    return f"{line}  {ALLOWLIST}" if any(text in line for text in declared) else line


def write_all(path: Path, contents: Mapping[str, bytes]) -> None:
    """Write the files of a new study, or none if the folder has one of them."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Name a folder for the study.")
    if taken := [name for name in (*contents, "lock.json") if (path / name).exists()]:
        raise InputError(f"{path} already has {listing(taken)}. Choose another folder.")
    for name, content in contents.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)


def _without_unset(value: Any, place: tuple[str, ...], setup: object) -> Any:
    """The value without the keys that are set to None.

    None leaves out a key of the protocol. Anywhere else it would mean something, and TOML has no
    way to say it.
    """
    if type(value) in (list, tuple):  # A subclass may be live code.
        return [_without_unset(item, place, setup) for item in value]
    if value is None:
        raise InputError(
            f"{'.'.join(place)}: a protocol cannot hold None. Give another value, or leave it out "
            "here and in the setup, so that the code's own default holds."
        )
    if not isinstance(value, Mapping):
        return value
    entries = (((*place, str(key)), entry) for key, entry in value.items())
    return {
        at[-1]: _without_unset(entry, at, setup)
        for at, entry in entries
        if entry is not None or not _is_key(at) or _is_inherited(at, setup)
    }


def _is_key(place: tuple[str, ...]) -> bool:
    """Whether the schema names it, and not the user, as with an argument or a level."""
    kind: Any = Protocol
    is_key = False
    for name in place:
        while get_origin(kind) in (Annotated, Union, UnionType, tuple):
            kind = get_args(kind)[0]
        if is_key := name in getattr(kind, "model_fields", ()):
            kind = kind.model_fields[name].annotation
        else:
            kind = get_args(kind)[1] if get_origin(kind) is dict else None
    return is_key


def _is_inherited(place: tuple[str, ...], setup: object) -> bool:
    """Whether a level that left this key out would get the setup's value."""
    if place[0] != "factors" or len(place) < _SETUP_DEPTHS["factors"]:
        return False
    for name in place[_SETUP_DEPTHS["factors"] - 1 :]:
        setup = setup.get(name) if isinstance(setup, Mapping) else None
    return setup is not None


def _plain(value: Any, place: tuple[str, ...], objects: dict[str, bytes]) -> Any:
    """The value as TOML can hold it. Live code goes into `objects`, and leaves its path."""
    key = place[-1] if place and _SETUP_DEPTHS.get(place[0]) == len(place) else None
    if place[-2:-1] == ("demos",) and _SETUP_DEPTHS.get(place[0]) == len(place) - 1:
        key = place[-1]
    if isinstance(value, Mapping):
        return {k: _plain(v, (*place, k), objects) for k, v in value.items()}
    if key in ("resets", "pilot_resets") and not isinstance(value, str):
        ids = value.tolist() if hasattr(value, "tolist") else value
        return ", ".join(reset_ranges(parse_resets(ids)))
    if key in CODE_KEYS and not isinstance(value, str):
        return _store(value, place, objects)
    if isinstance(value, list | tuple | range):
        return [_plain(item, place, objects) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, str | int | float | PathLike):
        return fspath(value) if isinstance(value, PathLike) else value
    mend = (
        'Put the function in a file of the study, and name it as "file.py:function".'
        if place[0] == "metrics" and callable(value)
        else "Use numbers, text, lists and dicts, or bind the value to the policy or factory with "
        "functools.partial."
    )
    raise InputError(f"{'.'.join(place)}: a protocol cannot hold {value!r:.80}. {mend}")


def _store(live: Any, place: tuple[str, ...], objects: dict[str, bytes]) -> str:
    try:
        content = cloudpickle.dumps(live)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"{'.'.join(place)} cannot be stored ({error}). Pass the class that builds it."
        ) from None
    words = re.sub(r"[^a-z0-9]+", "-", "-".join(place[-2:]).lower())[:60]
    stem = f"objects/{sum(name.endswith('.pkl') for name in objects) + 1}-{words}"
    objects[f"{stem}.pkl"] = content
    with suppress(OSError, TypeError):  # The source is for readers, where Python still has it.
        kind = live if inspect.isroutine(live) or inspect.isclass(live) else type(live)
        objects[f"{stem}.txt"] = inspect.getsource(kind).encode()
    source = objects.get(f"{stem}.txt", b"").decode()
    if line_with_key(source) or object_holds_key(content, source):
        raise InputError(
            f"{'.'.join(place)} holds what looks like a key, and would be stored with it. Have it "
            f'take the key as an argument, and give {{"{FROM_ENV}": "MY_KEY"}} for that. If it is '
            f"no key, write it in the function or class, on a line that ends with `{ALLOWLIST}`."
        )
    return f"{stem}.pkl"
