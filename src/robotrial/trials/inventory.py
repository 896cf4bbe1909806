"""The files and versions that a freeze covers."""

import ast
import os
import platform
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path

from robotrial.errors import InputError
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.ignored import IGNORE_FILE, ignored
from robotrial.evidence.secrets import is_key_file, line_with_key, object_holds_key, searchable
from robotrial.evidence.sources import MODULE, is_inside, locate
from robotrial.protocol.conditions import Condition
from robotrial.protocol.fields import place_named
from robotrial.protocol.keys import ALLOWLIST
from robotrial.protocol.launch import sample_commands
from robotrial.protocol.learning import recordings, trainings
from robotrial.protocol.metrics import python_metrics
from robotrial.protocol.reading import PROTOCOL_FILE
from robotrial.protocol.schema import Protocol
from robotrial.running.probe import Used
from robotrial.running.versions import own_version
from robotrial.running.watching import is_users
from robotrial.trials.hub import fetch_checkpoints

LONGEST_KEPT_SOURCE = 200_000  # bytes
NO_KEY_IN = "# No key in {}"  # a line of the protocol, for a file that can hold no comment
LARGEST_OBJECT = 1 << 28  # bytes of a stored object that is searched for keys

# Modules whose version can change an episode, besides those that define environment and policy.
NUMERICAL = frozenset(
    """
    numpy scipy gymnasium gym gymnasium_robotics shimmy mujoco mujoco_py mujoco_warp dm_control
    robosuite metaworld pybullet pymunk Box2D sapien mani_skill brax genesis isaacgym isaacsim
    isaaclab pydrake ale_py warp numba torch jax jaxlib tensorflow onnxruntime stable_baselines3
    libero lerobot transformers diffusers
    """.split()  # noqa: SIM905
)


def checkpoint_digests(folder: Folder, conditions: Sequence[Condition]) -> dict[str, str]:
    """The hashes of the checkpoints that exist before the freeze. The study trains the others."""
    digests: dict[str, str] = {}
    planned = trainings(conditions)
    for condition in conditions:
        paths = [path for path in condition.checkpoints.values() if path and path not in planned]
        fetch_checkpoints(folder, paths)
        digests |= {p: file_digest(folder, p, "checkpoint") for p in paths if p not in digests}
        if len({digests[path] for path in paths}) < len(paths):
            raise InputError(
                f'Two runs of "{condition.name}" have identical checkpoints, so they are one '
                "training. Give each run its own."
            )
    return digests


def source_digests(
    folder: Folder,
    protocol: Protocol,
    conditions: Sequence[Condition],
    used: Used,
    arguments: Iterable[str],
) -> dict[str, str]:
    """The files that the tryout used, and those that the protocol names. Data that `arguments`
    name is frozen under that heading."""
    root = folder.path.resolve()
    names = used_files(folder, _references(protocol, conditions), used)
    covered = [(root / p).resolve() for c in conditions for p in c.checkpoints.values() if p]
    covered += [root / file.name for file in (folder.protocol, folder.pilot, folder.ledger)]
    covered += [(root / name).resolve() for name in (*recordings(conditions), folder.scratch.name)]
    data = [(root / name).resolve() for name in (*arguments, *protocol.outputs)]
    names = {
        n
        for n in names
        if n.endswith(".py") or not any(map((root / n).resolve().is_relative_to, data))
    }
    names = {n for n in names if not any((root / n).resolve().is_relative_to(p) for p in covered)}
    for name in protocol.files:
        if root.is_relative_to((root / name).resolve()):
            raise InputError(f'files: "{name}" holds the study itself. List the files in it.')
    names |= _launched(root, conditions)
    names |= {*protocol.files, *filter(None, (c.setup.latency.file for c in conditions))}
    return {name: file_digest(folder, name, "file") for name in sorted(names)}


def used_files(folder: Folder, references: Iterable[str], used: Used) -> set[str]:
    """The user's own code and the files that it read; of installed packages, the modules that
    define the environment and the policy. Robotrial's own are known by their ids."""
    root = folder.path.resolve()
    named = [name for name in map(place_named, references) if name.endswith((".py", ".pkl"))]
    homes = {(root / name).resolve().parent: Path(name).parent for name in named} | {root: Path()}
    modules = [(name, path.resolve()) for name, path in used.modules if path.is_file()]
    own = {path for _, path in modules if is_users(path)}
    names = {
        _name(path, homes, None)
        for path in (used.read | _neighbours(own, root))
        if path.resolve() not in own
    }
    for module, path in modules:
        if path in own or (module in used.defining and module.partition(".")[0] != "robotrial"):
            names.add(_name(path, homes, module))
    return names


def sources_of(folder: Folder, reference: str, sources: Iterable[str]) -> list[str]:
    """The frozen files behind `file.py:name` or `module:name`, with those that it imports."""
    place = place_named(reference)
    stem = place if place.endswith((".py", ".pkl")) else place.replace(".", "/")
    root, spellings = folder.path.resolve(), (stem, f"{stem}.py", f"{stem}/__init__.py")
    files = {(root / name).resolve() for name in spellings if (root / name).is_file()}
    files |= _neighbours(files, root)
    return [
        name
        for name in sources
        if name.removeprefix(MODULE) in spellings or (root / name).resolve() in files
    ]


def unpublished(folder: Folder, names: Iterable[str]) -> tuple[str, ...]:
    """The sources in the study folder that git ignores. Only their hashes may be kept."""
    return tuple(sorted(ignored(folder.path, list(filter(is_inside, names)))))


def source_texts(folder: Folder, names: Iterable[str]) -> dict[str, str]:
    """The Python files among those that the study is published with. None may hold a key."""
    paths = {name: folder.path / name for name in names if is_inside(name)}
    declared = {line.strip() for line in searchable(folder.protocol).splitlines()}
    for name, path in paths.items():
        if NO_KEY_IN.format(name) not in declared:
            _require_no_key(name, path)
    return {
        name: path.read_text(encoding="utf-8", errors="replace")
        for name, path in paths.items()
        if name.endswith(".py") and path.stat().st_size <= LONGEST_KEPT_SOURCE
    }


def _require_no_key(name: str, path: Path) -> None:
    if path.suffix == ".pkl" and path.is_file() and path.stat().st_size <= LARGEST_OBJECT:
        is_found = object_holds_key(path.read_bytes(), searchable(path.with_suffix(".txt")))
        place = name if is_found else None
    else:
        line = line_with_key(searchable(path), guess=path.suffix == ".py")
        place = f"{name}, line {line}" if line else name if is_key_file(path) else None
    if place:
        mend = f"add the line `{NO_KEY_IN.format(name)}` to {PROTOCOL_FILE}"
        mend = f"end the line with `{ALLOWLIST}`" if path.suffix == ".py" else mend
        raise InputError(
            f"{place}: this looks like a key, and the file is published with the study. Take the "
            f'key from an environment variable, or add the line "{name}" to {IGNORE_FILE} in the '
            f"study folder, so that only the file's hash is kept. If it is no key, {mend}."
        )


def package_versions(used: Used) -> tuple[dict[str, str], dict[str, str]]:
    """The versions of the packages that may not change, and of the other imported ones."""
    providers = metadata.packages_distributions()
    fixed_tops = NUMERICAL | {module.partition(".")[0] for module in used.defining}
    tops = {name.partition(".")[0] for name, path in used.modules if not is_users(path)}
    fixed: dict[str, str] = {}
    others: dict[str, str] = {}
    for top in sorted(tops - {"robotrial"}):
        for package in providers.get(top, ()):
            (fixed if top in fixed_tops else others)[package] = metadata.version(package)
    return fixed, {name: version for name, version in others.items() if name not in fixed}


def machine() -> dict[str, str]:
    """The versions of robotrial and Python, and the platform, for the lock and the ledger."""
    return {
        "robotrial": own_version(),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }


def git_commit(folder: Folder) -> dict[str, str]:
    """The commit of the repository that holds the study, if one does."""
    try:
        found = subprocess.run(
            ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"],
            cwd=folder.path,
            capture_output=True,
            text=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {"git commit": found.stdout.strip()}


def _launched(root: Path, conditions: Sequence[Condition]) -> set[str]:
    """The files that launch commands name, and what those import. A folder may be for output."""
    words = {word.rpartition("=")[2] for command in sample_commands(conditions) for word in command}
    files = (word for word in words if os.path.isfile(root / word))  # noqa: PTH113 (never raises)
    names = {
        Path(name).as_posix() for name in files if is_inside(name) or name.endswith((".py", ".sh"))
    }
    imported = _neighbours({(root / name).resolve() for name in names}, root)
    checkpoints = {path for condition in conditions for path in condition.checkpoints.values()}
    return (names | {Path(os.path.relpath(p, root)).as_posix() for p in imported}) - checkpoints


def file_digest(folder: Folder, name: str, what: str) -> str:
    """The hash of a file that the protocol names. `what` is its role, for an error."""
    path = locate(folder.path, name)
    digest = path_digest(path) if path else None
    if digest is None:
        message = f'The {what} "{name}" does not exist. Paths start at {folder.path}.'
        if what == "checkpoint" and not is_inside(name):
            message += " If another study makes it, train that study first."
        elif what == "checkpoint" and name.count("/") == 1:
            message += f' For a model on the Hugging Face hub, write "{name}@COMMIT".'
        raise InputError(message)
    return digest


def _references(protocol: Protocol, conditions: Sequence[Condition]) -> Iterator[str]:
    yield from (name for condition in conditions for name in condition.setup.code)
    yield from python_metrics(protocol.metrics).values()
    yield from (audit.env for audit in protocol.audits if audit.env)


def _name(path: Path, homes: dict[Path, Path], module: str | None) -> str:
    """A name that still leads to the file when the study has moved. `homes` maps the folders
    that the protocol names to how it writes them, and ends with the study folder."""
    root = next(home for home, written in homes.items() if written == Path())
    for home in (root, *homes) if is_users(path) else ():
        if path.is_relative_to(home):
            return (homes[home] / path.relative_to(home)).as_posix()
    if module is not None:
        depth = module.count(".") + 1 + (path.stem == "__init__")
        name = MODULE + "/".join(path.parts[-depth:])
        if (found := locate(root, name)) and found.resolve() == path:
            return name
    return Path(os.path.relpath(path, root)).as_posix()


def _neighbours(files: set[Path], root: Path) -> set[Path]:
    """The study's files that these import somewhere, also in a branch that no pilot took."""
    found: set[Path] = set()
    waiting = [file for file in files if file.suffix == ".py" and file.is_relative_to(root)]
    while waiting:
        file = waiting.pop()
        for stem in _imports(file, root):
            candidates = {stem.with_name(f"{stem.name}.py"), stem / "__init__.py"} - found - files
            new = {candidate for candidate in candidates if candidate.is_file()}
            found |= new
            waiting += new
    return found


def _imports(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, prefix = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for base in file.parents[level - 1 : level] if level else (file.parent, root):
                for alias in node.names:
                    parts = f"{prefix}.{alias.name}".strip(".").split(".")
                    yield from (base.joinpath(*parts[: n + 1]) for n in range(len(parts)))
