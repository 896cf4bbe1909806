"""Check the arguments that only the underwater tasks take."""

from numbers import Integral
from typing import Any

import numpy as np

from robotrial.envs.arguments import is_number, parse_amount
from robotrial.envs.underwater import VERSIONS
from robotrial.envs.underwater.task import Task
from robotrial.errors import InputError

LARGEST_INTEGRAL_GAIN = 10
FASTEST_CURRENT_M_S = 2
STRONGEST_TURBULENCE_M_S = 0.5
STRONGEST_TUG_N = 200
LARGEST_IMAGE_PX = 4096


def parse_integral_gain(gain: Any) -> float:
    mend = "Use a number from 0 to {most}; 1 is the nominal controller."
    return parse_amount("integral_gain", gain, LARGEST_INTEGRAL_GAIN, mend)


def parse_tugs(force: Any) -> float:
    return parse_amount("tugs_n", force, STRONGEST_TUG_N, "Use a force from 0 to {most} newtons.")


def parse_version(version: Any) -> int:
    if not is_number(version, Integral) or version not in VERSIONS:
        raise InputError(f"version is {version!r:.80}. Leave it out: the id's ending sets it.")
    return int(version)


def parse_turbulence(speed: Any, task: Task) -> float:
    if speed is None:
        return task.turbulence_m_s
    if not task.open_water:
        raise InputError(
            "turbulence_m_s needs an id that ends in -v1. The -v0 tasks have no eddies."
        )
    mend = "Use an RMS speed from 0 to {most} m/s, or leave it out for the task's own."
    return parse_amount("turbulence_m_s", speed, STRONGEST_TURBULENCE_M_S, mend)


def parse_current(current: Any) -> tuple[float, ...] | None:
    if current is None:
        return None
    parts = _parts(current)
    if len(parts) != 3 or not all(is_number(v) and abs(v) <= FASTEST_CURRENT_M_S for v in parts):
        raise InputError(
            f"current is {current!r:.80}. Give the water's velocity as [x, y, z], each within "
            f"{FASTEST_CURRENT_M_S} m/s, or leave it out for the task's own."
        )
    return tuple(map(float, parts))


def parse_image_size(size: Any) -> tuple[int, int] | None:
    """Height and width, or None for no camera."""
    if is_number(size, Integral) and size == 0:
        return None
    parts = [size, size] if is_number(size, Integral) else _parts(size)
    if len(parts) != 2 or not all(
        is_number(v, Integral) and 0 < v <= LARGEST_IMAGE_PX for v in parts
    ):
        raise InputError(
            f"image_size is {size!r:.80}. Give the side of a square or [height, width], in whole "
            f"pixels up to {LARGEST_IMAGE_PX}, or 0 for no camera."
        )
    return int(parts[0]), int(parts[1])


def _parts(value: Any) -> list[Any]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return list(value) if isinstance(value, list | tuple) else []
