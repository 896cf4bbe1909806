"""Whether the software that is installed here is what a study must run on."""

import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

from robotrial.evidence.hashing import path_digest


def changed_versions(versions: Mapping[str, str]) -> Iterator[str]:
    for package, frozen in versions.items():
        installed = next((d.version for d in metadata.distributions(name=package)), None)
        if installed != frozen:
            yield f"{package} was {frozen} and is {installed or 'not installed'}"


def own_code() -> str:
    """By its files, since one version number can stand for many checkouts."""
    files, python = path_digest(Path(__file__).resolve().parents[1]), sys.version_info
    return (
        f"robotrial {metadata.version('robotrial')} (files {files:.16}) "
        f"on Python {python.major}.{python.minor}"
    )
