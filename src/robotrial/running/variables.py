"""The arguments of a policy, environment or scheduler, as its code is given them."""

import os
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from robotrial.errors import InputError
from robotrial.protocol.arguments import variable_of
from robotrial.protocol.keys import mark_secret


class UnsetVariableError(InputError):
    """No trial is to blame, and none can run."""


def with_variables(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that the user's code may change, with the value of the environment variable in the
    place of each `{ from_env = "NAME" }`."""
    return {name: _filled(name, value) for name, value in deepcopy(dict(arguments)).items()}


def _filled(argument: str, value: Any) -> Any:
    if (variable := variable_of(value)) is not None:
        mark_secret([variable])
        if not os.environ.get(variable, "").strip():
            raise UnsetVariableError(
                f'the argument "{argument}" comes from the environment variable {variable}, which '
                "is not set. Set it where robotrial starts."
            )
        return os.environ[variable]
    if type(value) is dict:
        return {name: _filled(name, inner) for name, inner in value.items()}
    return [_filled(argument, item) for item in value] if type(value) is list else value
