"""Checkpoints on the Hugging Face hub, which a protocol names as `OWNER/NAME@COMMIT`.

Each is copied into the study under that very name. From then on it is a folder like any other:
hashed at the freeze, sent to a cluster's workers, and verified with no network.
"""

import re
import shutil
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from robotrial.errors import InputError, shortened
from robotrial.evidence.access import is_absent
from robotrial.evidence.folder import Folder, unfinished
from robotrial.protocol.policies import hub_model

EARLIER_STEPS = "checkpoints"  # a folder that a training may have uploaded beside its final weights
LONGEST_CAUSE = 300  # characters
_COMMIT = re.compile(r"[0-9a-f]{40}")


def fetch_checkpoints(folder: Folder, names: Iterable[str | None]) -> None:
    """Download those of these checkpoints that are on the hub and not yet in the study."""
    for name in dict.fromkeys(filter(None, names)):
        path, model = folder.path / name, hub_model(name)
        if model and is_absent(path):
            snapshot = _snapshot(name, *model)
            shutil.rmtree(unfinished(path), ignore_errors=True)
            _copy(snapshot, unfinished(path))
            if path.is_dir():
                path.rmdir()
            unfinished(path).rename(path)


def _copy(snapshot: Path, target: Path) -> None:
    """Without the earlier steps, which the hub's cache has if another program has asked for them.
    The checkpoint's hash would then depend on the machine."""

    def ignored(place: str, _: list[str]) -> list[str]:
        return [EARLIER_STEPS] if Path(place) == snapshot else []

    shutil.copytree(snapshot, target, ignore=ignored, copy_function=shutil.copyfile)


def _snapshot(name: str, model: str, revision: str) -> Path:
    """The model's folder in the hub's own cache."""
    if not find_spec("huggingface_hub"):
        raise InputError(
            f'The checkpoint "{name}" is no folder of the study. To get it from the hub, run '
            "`pip install huggingface_hub`."
        )
    from huggingface_hub import model_info, snapshot_download

    try:
        if _COMMIT.fullmatch(revision):
            unwanted = f"{EARLIER_STEPS}/*"
            return Path(snapshot_download(model, revision=revision, ignore_patterns=unwanted))
        commit = model_info(model, revision=revision).sha
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        cause = shortened(" ".join(str(error).split()), LONGEST_CAUSE)
        raise InputError(
            f'The checkpoint "{name}" is no folder of the study, and the hub does not give it: '
            f"{cause} Check its name and full commit, and for a private model run `hf auth login`."
        ) from None
    raise InputError(
        f'The checkpoint "{name}" may be other weights tomorrow. Name its commit: checkpoint = '
        f'"{model}@{commit}".'
    )
