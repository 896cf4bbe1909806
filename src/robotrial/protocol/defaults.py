"""A protocol with every default filled in, as a lock holds it.

A frozen study is read with the lock's values, so a default that changes in a later release changes
nothing in it.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.places import Place, ProtocolError
from robotrial.protocol.schema import Protocol, Setup, Suite
from robotrial.protocol.suites import with_suite, with_tasks

_AS_WRITTEN = {"setup", "factors"}  # The conditions stand for these.
_MAY_BE_EMPTY = {"env": "", "policy": "", "pilot_resets": ()}


def resolve(protocol: Protocol, conditions: Sequence[Condition]) -> dict[str, Any]:
    """Every value of the protocol, with each condition's whole setup, as JSON holds it."""
    values = protocol.model_dump(mode="json", exclude=_AS_WRITTEN)
    values["conditions"] = [
        {"levels": dict(condition.levels), **condition.setup.model_dump(mode="json")}
        for condition in conditions
    ]
    return values


def with_values(written: Protocol, values: Mapping[str, Any]) -> tuple[Protocol, list[Setup]]:
    """The protocol with its unwritten keys taken from `values`, and the setups that those hold."""
    setups = values.get("conditions")
    if not (isinstance(setups, list) and setups and all(isinstance(s, dict) for s in setups)):
        raise ProtocolError((), "the resolved protocol has no conditions.")
    frozen = Protocol.model_validate({k: v for k, v in values.items() if k != "conditions"})
    frozen = frozen.model_copy(update={key: getattr(written, key) for key in _AS_WRITTEN})
    return _filled(written, frozen), list(map(_setup, setups))


def frozen_suite(values: Mapping[str, Any]) -> Suite | None:
    """The suite that a resolved protocol holds."""
    return Suite.model_validate(values["suite"]) if values.get("suite") else None


def by_todays_defaults(text: str, suite: Suite | None = None) -> dict[str, Any]:
    """What `resolve` gives in this release for a frozen protocol's text and its frozen suite."""
    written = with_tasks(Protocol.model_validate(with_suite(tomllib.loads(text), suite)))
    return resolve(written, conditions(written))


def with_old_defaults(values: dict[str, Any], old_text: str, old: Mapping[str, Any]) -> Any:
    """An amended protocol's `values`, where each default that has changed since the old text was
    frozen is put back. A default of one condition or claim is put back in all of them."""
    for place, then, today in differences(old, by_todays_defaults(old_text, frozen_suite(old))):
        values = _put_back(values, place, today, then)
    return values


def _put_back(value: Any, place: Place, today: object, then: object) -> Any:
    if not place:
        return then if value == today else value
    if isinstance(value, list):
        return [_put_back(item, place[1:], today, then) for item in value]
    if isinstance(value, dict) and place[0] in value:
        return value | {place[0]: _put_back(value[place[0]], place[1:], today, then)}
    return value


def differences(one: Any, other: Any, place: Place = ()) -> Iterator[tuple[Place, Any, Any]]:
    """Each place at which two resolved protocols differ, with both values."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from differences(one.get(key), other.get(key), (*place, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for position, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(*pair, (*place, position))
    elif one != other:
        yield place, one, other


def _setup(values: dict[str, Any]) -> Setup:
    empty = {key: nothing for key, nothing in _MAY_BE_EMPTY.items() if values.get(key) == ""}
    stated = {key: value for key, value in values.items() if key not in (*empty, "levels")}
    return Setup.model_validate(stated).model_copy(update=empty)


def _filled(written: Any, frozen: Any) -> Any:
    """A table with its unwritten keys taken from the frozen one. What is written always stays, so
    that a lock which says otherwise is found out."""
    if written is frozen or type(written) is not type(frozen):
        return written
    if isinstance(written, BaseModel):
        stated = written.model_fields_set
        fields = {
            name: _filled(getattr(written, name), value) if name in stated else value
            for name, value in frozen
        }
        return type(written).model_construct(stated, **fields)
    if isinstance(written, dict):
        return {key: _filled(value, frozen.get(key)) for key, value in written.items()}
    if isinstance(written, tuple) and len(written) == len(frozen):
        return tuple(map(_filled, written, frozen))
    return written
