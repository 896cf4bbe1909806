"""Check a policy's action at the edge of an environment."""

import math
from typing import Any

import numpy as np

from robotrial.errors import InputError

OPEN, SHUT = 1.0, -1.0  # The last value of every action, which commands the gripper.


def parse_action(action: Any, size: int) -> list[float]:
    """`size` finite numbers, clipped to [-1, 1] as a real controller saturates.

    Plain floats, because NumPy costs more than it saves on so few values.
    """
    try:
        array = np.asarray(action)
    except (TypeError, ValueError) as error:
        raise _not_numbers(action, size) from error
    if array.dtype.kind not in "fiu":
        raise _not_numbers(action, size)
    if array.shape != (size,):
        raise InputError(
            f"The action has shape {array.shape}, and this action mode takes ({size},). "
            "Pass one action a step, shaped like env.action_space."
        )
    values: list[float] = array.tolist()
    if not all(map(math.isfinite, values)):
        raise InputError(f"The action {values} is not finite. Pass numbers from -1 to 1.")
    return [-1.0 if value < -1.0 else 1.0 if value > 1.0 else value for value in values]


def _not_numbers(action: Any, size: int) -> InputError:
    return InputError(f"The action {action!r} is not numeric. Pass {size} numbers from -1 to 1.")
