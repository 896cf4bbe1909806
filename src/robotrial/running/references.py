"""Load the code that a protocol names. Only `pilot`, `freeze`, `run` and their like get here."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from robotrial.errors import InputError, listing, suggest

STUDY_FOLDER = "ROBOTRIAL_STUDY"  # the environment variable that tells a worker its study
MIRROR = "ROBOTRIAL_MIRROR"  # and, on a cluster, where its copies of the coordinator's files are


def anchored(name: str) -> Path:
    """A path taken from the study folder, even if the user's code changes the working directory."""
    if MIRROR in os.environ and Path(name).is_absolute():
        copy = Path(os.environ[MIRROR], *Path(name).parts[1:])
        return copy if copy.exists() else Path(name)
    return Path(os.environ.get(STUDY_FOLDER, ""), name)


class FreshLoader(SourceFileLoader):
    """Compiles the source each time: cached bytecode could differ from what was hashed."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def load(reference: str) -> Any:
    """The object behind `file.py:Name`, `package.module:Name` or `objects/name.pkl`."""
    if reference.endswith(".pkl"):
        return pickle.loads(_existing(reference).read_bytes())
    place, _, name = reference.rpartition(":")
    found: Any = _import_file(_existing(place)) if place.endswith(".py") else _import_module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            public = [n for n, value in vars(found).items() if callable(value) and n[0] != "_"]
            raise InputError(f'{place} has no "{name}". {suggest(part, public)}')
        found = getattr(found, part)
    return found


def _existing(name: str) -> Path:
    path = anchored(name)
    if not path.is_file():
        near = [
            (Path(name).parent / file.name).as_posix()
            for file in path.parent.glob(f"*{path.suffix}")
        ]
        raise InputError(
            f'there is no file "{name}" in {anchored("").resolve()}. {suggest(name, near)}'
        )
    return path.resolve()


def _import_module(name: str) -> ModuleType:
    if not all(name.split(".")):
        raise InputError(f'"{name:.80}" is not the name of a module. Write "package.module".')
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f'the module "{name}" cannot be found. Install it, or put it in the study folder.'
        ) from None


def _import_file(path: Path) -> ModuleType:
    """Import under the file's own name where that is free, as its neighbours would import it."""
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    name = path.stem
    if not _leads_to(name, path):
        name = f"robotrial_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        loader = FreshLoader(name, str(path))
        spec = importlib.util.spec_from_loader(name, loader)
        assert spec is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _leads_to(name: str, path: Path) -> bool:
    spec = importlib.util.find_spec(name) if name.isidentifier() and name != "__main__" else None
    return spec is not None and spec.origin is not None and Path(spec.origin).resolve() == path


def check_arguments(
    target: Callable[..., Any], given: Sequence[str], keywords: dict[str, Any], what: str
) -> None:
    """Refuse a call that would not fit the signature. `given` names its positional arguments."""
    try:
        signature = inspect.signature(target)
    except ValueError:
        return  # Compiled callables have no signature to check.
    try:
        signature.bind(*given, **keywords)
    except TypeError as error:
        call = ", ".join([*given, *(f"{key}=..." for key in keywords)])
        raise InputError(
            f"{what} is called with ({call}), but takes ({listing(signature.parameters)}): "
            f"{error}. Change its arguments, or those that it is given."
        ) from None
