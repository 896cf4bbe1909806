"""The values inside `env_args`, `policy_args` and the other tables of arguments."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from pydantic import JsonValue

FROM_ENV = "from_env"
SERVER_KEY = "api_key_env"


def variable_of(value: object) -> str | None:
    """The environment variable that an argument `{ from_env = "NAME" }` stands for."""
    name = value.get(FROM_ENV) if isinstance(value, dict) and len(value) == 1 else None
    return name if isinstance(name, str) else None


def variables_in(arguments: Mapping[str, JsonValue]) -> Iterator[str]:
    """Every variable that a table of arguments takes a value from."""
    waiting = list(arguments.values())
    while waiting:
        value = waiting.pop()
        if (name := variable_of(value)) is not None:
            yield name
        elif isinstance(value, list | dict):
            waiting += value.values() if isinstance(value, dict) else value


def texts_in(value: JsonValue) -> Iterator[str]:
    """Every text in an argument, however deeply it lies in lists and tables."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and variable_of(value) is None:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)


def named_in(arguments: JsonValue, files: Mapping[str, str]) -> dict[str, str]:
    """The members of `files` that the arguments name, or that lie in a folder which they name."""
    texts = set(texts_in(arguments)) - {"", "."} if files else set()
    return {name: files[name] for name in files if any(is_within(name, text) for text in texts)}


def is_within(name: str, other: str) -> bool:
    """Whether a path is the other, or lies in it."""
    return PurePosixPath(name).is_relative_to(other)
