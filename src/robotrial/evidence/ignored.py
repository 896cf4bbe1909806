"""Which of a study's files git ignores. The study is published without those."""

import os
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from robotrial.protocol.reading import PROTOCOL_FILE

IGNORE_FILE = ".gitignore"


def ignored(study: Path, names: Collection[str]) -> set[str]:
    """Of these paths inside the study folder, which need not exist.

    A rule that ignores the whole study, as for a demo, singles out no file. Such a study, like one
    outside any repository, is read as a repository of its own. Without git, nothing can tell what
    a .gitignore covers, so it is taken to cover everything.
    """
    study = study.resolve()
    top = next((home for home in (study, *study.parents) if (home / ".git").exists()), study)
    homes = {top} | {study / folder for name in names for folder in Path(name).parents}
    has_rules = (top / ".git").exists() or any((home / IGNORE_FILE).is_file() for home in homes)
    if not (names and has_rules):
        return set()
    if shutil.which("git") is None:
        return set(names) if any((home / IGNORE_FILE).is_file() for home in homes) else set()
    asked = {name: _up_to_a_link(study, name) for name in names}
    found = _matching(study, asked.values())
    if found is not None:
        found -= set(_git(study, "ls-files", "-z") or ())
    else:
        with TemporaryDirectory() as empty:
            _git(Path(empty), "init", "--bare", "--template=", ".")
            own = (f"--git-dir={empty}", f"--work-tree={study}")
            around = ("-c", f"core.excludesFile={top / IGNORE_FILE}")
            found = (_matching(study, asked.values(), *own, *around) or set()) | (
                _matching(study, asked.values(), *own) or set()
            )
    return {name for name, path in asked.items() if path in found}


def _matching(study: Path, paths: Collection[str], *options: str) -> set[str] | None:
    """None where there is no repository, or its rules ignore the protocol too."""
    given = [f"./{path}" for path in (PROTOCOL_FILE, *paths)]  # A colon would begin a pathspec.
    answer = _git(study, *options, "check-ignore", "--no-index", "--stdin", "-z", given=given)
    if answer is None or given[0] in answer:
        return None
    return {path.removeprefix("./") for path in answer}


def _git(folder: Path, *arguments: str, given: Collection[str] = ()) -> list[str] | None:
    """In a git hook, variables would point git at the hook's repository."""
    pointers = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    done = subprocess.run(
        ["git", *arguments],
        cwd=folder,
        input=os.fsencode("\0".join(given)),
        env={name: value for name, value in os.environ.items() if name not in pointers},
        capture_output=True,
        check=False,
    )
    return os.fsdecode(done.stdout).split("\0") if done.returncode in (0, 1) else None


def _up_to_a_link(study: Path, name: str) -> str:
    """Git knows a symbolic link, and nothing beyond it."""
    links = (folder for folder in reversed(Path(name).parents) if (study / folder).is_symlink())
    return next(links, Path(name)).as_posix()
