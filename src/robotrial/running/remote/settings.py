"""A server's `policy_args`, and its key."""

import os
import re
from typing import TypeVar

from pydantic import Field, JsonValue, StrictBool, ValidationError

from robotrial.errors import InputError, suggest
from robotrial.protocol.fields import ProtocolTable, Text, Texts
from robotrial.protocol.keys import HIDDEN, SHORTEST_SOUGHT_KEY
from robotrial.protocol.places import dotted
from robotrial.protocol.schema import Setup

T = TypeVar("T", bound=ProtocolTable)


class ServerSettings(ProtocolTable):
    observation: dict[str, JsonValue] | None = None
    prompt: str | None = None
    actions: Text = "actions"
    task: dict[str, JsonValue] = Field(default_factory=dict)
    api_key_env: JsonValue = None
    """Checked by `read_key`, which never repeats it: it may be a key, pasted by mistake."""
    tls: StrictBool = False
    concurrent: StrictBool = False
    open_loop: StrictBool = False
    metadata_ignores: Texts = ()


def read_settings(setup: Setup) -> ServerSettings:
    settings = validated(ServerSettings, setup.policy_args, "policy_args")
    if settings.task and is_openpi(setup):
        raise InputError("policy_args.task: openpi has no message for it. Use prompt.")
    return settings


def is_openpi(setup: Setup) -> bool:
    return setup.policy.startswith("openpi:")


def validated(kind: type[T], table: object, place: str) -> T:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
    name = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        valid = (field.alias or key for key, field in kind.model_fields.items())
        raise InputError(f'{place}: "{name}" is not a key here. {suggest(name, valid)}')
    problem = fault["msg"].replace("Input", "It", 1)
    raise InputError(f"{dotted((place, name))}: {fault['input']!r:.80} will not do. {problem}.")


def read_key(settings: ServerSettings) -> str | None:
    name = settings.api_key_env
    if name is None:
        return None
    key = os.environ.get(name, "").strip() if isinstance(name, str) else ""
    if not key:
        raise InputError(
            "policy_args.api_key_env names no environment variable that is set. Give the name of "
            'one, such as "POLICY_KEY", and put the key in that variable.'
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"the key in {name} has spaces or characters beyond ASCII. Set it again.")
    if len(key) >= SHORTEST_SOUGHT_KEY and key in settings.model_dump_json():
        raise InputError(f"policy_args hold the key in {name}, and would publish it. Remove it.")
    return key


def hidden(text: str, key: str | None) -> str:
    """The text without the key. A server may repeat the key, in an error or in its metadata."""
    return text.replace(key, HIDDEN) if key else text
