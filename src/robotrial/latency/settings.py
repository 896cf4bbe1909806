"""Checks of a scheduler's settings."""

import math

from robotrial.errors import InputError


def whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least}.")
    return value


def amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise InputError(f"{name} is {value!r}. Give a number from 0.")
    return float(value)


def switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} is {value!r}. Give true or false, without quotes.")
    return value
