"""The arguments of a policy, environment or scheduler, as its code is given them."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any


def with_variables(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that the user's code may change."""
    return deepcopy(dict(arguments))
