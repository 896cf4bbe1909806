"""The bundled suites: a module for each benchmark, with its `SUITES` and a factory, `make`.

A lock names the factory and holds its arguments, so what a set of arguments gives must not change.
A simulator is imported only when an environment is made. docs/suites.md is the manual.
"""

from importlib import import_module
from types import ModuleType

from robotrial.errors import InputError


def simulator(module: str, package: str) -> ModuleType:
    """Import a module of a benchmark, or say how to install its package."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"this suite needs {package}. Run `pip install {package}`.") from None
