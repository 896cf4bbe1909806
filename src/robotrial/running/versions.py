"""Whether the software that is installed here is what a study must run on."""

import json
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

from robotrial.evidence.hashing import path_digest


def changed_versions(versions: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each package whose installed version is not the frozen one."""
    for package, frozen in versions.items():
        found = (each.version for each in metadata.distributions(name=package))
        installed = own_version() if package == "robotrial" else next(found, None)
        if installed != frozen:
            yield f"{package} was {frozen} and is {installed or 'not installed'}"


@cache
def own_version() -> str:
    """Robotrial's version, with the commit if it was installed from a git address."""
    own = metadata.distribution("robotrial")
    commit = (
        json.loads(own.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id")
    )
    return f"{own.version}+{commit:.12}" if commit else own.version


def own_code() -> str:
    """Identifies this robotrial by its files, as one version can stand for many checkouts."""
    files, python = path_digest(Path(__file__).resolve().parents[1]), sys.version_info
    return f"robotrial {own_version()} (files {files:.16}) on Python {python.major}.{python.minor}"
