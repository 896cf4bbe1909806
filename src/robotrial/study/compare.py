"""`compare`: write the ordinary protocol of a comparison, from a few words."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robotrial.errors import InputError, listing, suggest
from robotrial.evidence.access import command, is_frozen
from robotrial.evidence.folder import Folder, write_whole
from robotrial.extensions import POLICIES, installed, load
from robotrial.protocol.fields import is_reference, is_server, place_named
from robotrial.protocol.reading import PROTOCOL_FILE
from robotrial.protocol.resets import parse_resets
from robotrial.protocol.schema import CODE_KEYS
from robotrial.protocol.suites import suite_named
from robotrial.study.new import protocol_files, write_all

CHECKPOINTS = "robotrial.checkpoints"
"""The entry points that recognise a checkpoint, and give the keys of the setup that runs it."""

CONTROL = "nothing"
FIRST_RESET = 1000
MOST_TRIALS = 125  # for each policy: 80% power for the rates below
LOOK_EVERY = 5
ASSUMED = {"first": 0.75, "rival": 0.55, "control": 0.05}
_OF_A_LEVEL = ("policy", "policy_args", "checkpoint", "batch")


@dataclass(frozen=True)
class Benchmark:
    """Where policies are compared: in one environment, or on tasks of a suite."""

    env: str | None
    suite: str | None
    tasks: tuple[str, ...]
    trials: int | None
    """The most for each policy and task."""

    def __post_init__(self) -> None:
        if (self.env is None) == (self.suite is None):
            raise InputError("Say where to compare them: give either --env ENV or --suite NAME.")
        if self.tasks and self.suite is None:
            raise InputError("--task names a task of a suite. Give --suite, or leave it out.")

    @property
    def setup(self) -> dict[str, Any]:
        """The keys of `[setup]`. A suite has its own environments, and may have its own resets."""
        keys = {"env": self.env} if self.env else {}
        first = next(iter(suite_named(self.suite).tasks.values())) if self.suite else {}
        if "resets" not in first:
            return keys | {"resets": range(FIRST_RESET, FIRST_RESET + (self.trials or MOST_TRIALS))}
        stored = parse_resets(first["resets"])
        if self.trials and self.trials > len(stored):
            raise InputError(f"{self.suite} has {len(stored)} starts a task. Lower --trials.")
        return {"resets": stored[: self.trials]} if self.trials else {}


def write_comparison(
    path: Path, policies: Mapping[str, str], where: Benchmark, setup: Mapping[str, Any]
) -> None:
    """Write the study, whose claim is that the first policy beats each other and doing nothing.

    Asked for the same comparison again, it leaves the folder as it is, with any edits by hand.
    """
    folder = Folder(path)
    text = protocol_files(_tables(path, policies, where, setup))[PROTOCOL_FILE]
    as_written = folder.scratch / "compare.toml"
    if not folder.protocol.is_file():
        write_all(path, {PROTOCOL_FILE: text})
    else:
        now = folder.protocol.read_bytes()
        last = as_written.read_bytes() if as_written.is_file() else None
        if text in (now, last):
            return
        if now != last or is_frozen(folder):
            step = command("run" if is_frozen(folder) else "freeze", folder)
            raise InputError(
                f"{path} holds another study than these arguments describe. Choose another "
                f"folder, or go on with that study: `{step}`."
            )
        write_whole(folder.protocol, text)
    with folder.mutex("compare"):
        write_whole(as_written, text)


def _tables(
    path: Path, policies: Mapping[str, str], where: Benchmark, given: Mapping[str, Any]
) -> dict[str, Any]:
    if len(policies) < 2:
        raise InputError("Give at least two policies, as in ours=ckpt/new baseline=ckpt/old.")
    if CONTROL in policies:
        raise InputError(f'"{CONTROL}" is the name of the do-nothing control. Choose another.')
    found = {name: _setup_of(name, policy, where.env) for name, policy in policies.items()}
    shared = where.setup | dict(_shared(found, given))
    own = {key: value for key, value in given.items() if key in _OF_A_LEVEL}
    levels = {
        name: _relocated({k: v for k, v in keys.items() if k in _OF_A_LEVEL} | own, path)
        for name, keys in found.items()
    }
    first, *rivals = policies
    rates = {first: ASSUMED["first"], **dict.fromkeys(rivals, ASSUMED["rival"])}
    return {
        "title": f"{first} against {listing(rivals)} on {where.env or where.suite}",
        "suite": where.suite,
        "tasks": where.tasks or None,
        "setup": _relocated(shared, path),
        "factors": {"policy": levels | {CONTROL: {"policy": "constant"}}},
        "stopping": {"every": LOOK_EVERY},
        "claims": [
            {
                "name": f"{first} is best",
                "against_all": {"policy": first},
                "supported_if": "lower > 0",
                "refuted_if": "upper < 0.10 and lower <= 0",
                "assume": {"rates": rates | {CONTROL: ASSUMED["control"]}},
            }
        ],
    }


def _setup_of(name: str, policy: str, env: str | None) -> dict[str, Any]:
    """The keys that run a policy, which may be code, a server, a kind or a checkpoint."""
    kinds = installed(POLICIES)
    if is_reference(policy) or is_server(policy) or policy in kinds:
        return {"policy": policy}
    for kind in installed(CHECKPOINTS):
        if keys := load(CHECKPOINTS, kind)(policy, env):
            return {"checkpoint": policy, **keys}
    exists = Path(policy).expanduser().exists()
    what = "is no checkpoint of a known kind" if exists else "is no file, folder or known policy"
    raise InputError(
        f'{name}: "{policy:.200}" {what}. Give a checkpoint of {listing(installed(CHECKPOINTS))}, '
        "as a folder or as OWNER/NAME@COMMIT on the hub, code as file.py:Name, a server's address "
        f"or a kind. {suggest(policy, kinds)}"
    )


def _shared(
    found: Mapping[str, Mapping[str, Any]], given: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    """The keys of `[setup]`: what the checkpoints ask of the environment, and the user's own."""
    asked = dict.fromkeys(key for keys in (*found.values(), given) for key in keys)
    for key in (key for key in asked if key not in _OF_A_LEVEL):
        values = {name: keys[key] for name, keys in found.items() if key in keys}
        first = next(iter(values.values()), None)
        if key in given:
            is_table = isinstance(first, dict) and isinstance(given[key], dict)
            yield key, {**(first or {}), **given[key]} if is_table else given[key]
        elif all(value == first for value in values.values()):
            yield key, first
        else:
            wants = "; ".join(f"{name} wants {value}" for name, value in values.items())
            raise InputError(
                f"The policies ask for different {key}: {wants}. They must meet the same "
                f"environment, so choose with --set {key}{'.NAME' * isinstance(first, dict)}=VALUE."
            )


def _relocated(keys: Mapping[str, Any], study: Path) -> dict[str, Any]:
    """The keys with each path, which is given from the working folder, as the study finds it."""

    def from_study(text: str) -> str:
        place = Path(text).expanduser()
        if not place.exists():
            return text
        try:
            return Path(os.path.relpath(place.resolve(), study.resolve())).as_posix()
        except ValueError:  # On another drive of Windows.
            return place.resolve().as_posix()

    moved = dict(keys)
    for key, value in keys.items():
        if key == "checkpoint":
            moved[key] = from_study(value)
        elif key in CODE_KEYS and isinstance(value, str) and is_reference(value):
            file = place_named(value)
            if file.endswith((".py", ".pkl")):
                moved[key] = from_study(file) + value.removeprefix(file)
    return moved
