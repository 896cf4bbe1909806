"""The values inside `env_args`, `policy_args` and the other tables of arguments."""

from collections.abc import Iterator

from pydantic import JsonValue


def texts_in(value: JsonValue) -> Iterator[str]:
    """Every text in an argument, however deeply it lies in lists and tables."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)
