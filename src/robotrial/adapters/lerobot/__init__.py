"""`policy = "lerobot"`: a checkpoint that LeRobot saved, run as `lerobot-eval` runs it.

Written against LeRobot 0.7.1. Importing this package imports neither LeRobot nor PyTorch.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, JsonValue

from robotrial.errors import InputError
from robotrial.protocol.fields import ProtocolTable, Text
from robotrial.running.environments import Env
from robotrial.running.remote.settings import validated

if TYPE_CHECKING:
    from robotrial.adapters.lerobot.acting import Policy

OLDEST = (0, 7)
CONFIG_FILE = "config.json"


class Settings(ProtocolTable):
    """The `policy_args` of a LeRobot policy."""

    instruction: str | None = None
    rename_map: dict[str, Text] = Field(default_factory=dict)
    config: dict[str, JsonValue] = Field(default_factory=dict)
    device: Text | None = None
    allow: tuple[Literal["image_size", "missing_statistics"], ...] = ()


def policy(env: Env, checkpoint: str | Path | None = None, **arguments: Any) -> "Policy":
    """The policy of a checkpoint's folder, for this environment."""
    settings = validated(Settings, arguments, "policy_args")
    folder = _folder(checkpoint)
    require_lerobot('policy "lerobot"')
    with _uncollected():
        from robotrial.adapters.lerobot.acting import Policy

    return Policy(env, folder, settings)


def require_lerobot(what: str) -> None:
    """Say how to install LeRobot if it is missing or too old, without the cost of importing it."""
    try:
        version = metadata.version("lerobot")
    except metadata.PackageNotFoundError:
        version = None
    if version is None or tuple(map(int, version.split(".")[:2])) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise InputError(
            f"{what} needs LeRobot {oldest} or later, and {version or 'none'} is installed. On "
            f'Python 3.12 or later, run `pip install "lerobot>={oldest}"`.'
        )


@contextmanager
def _uncollected() -> Iterator[None]:
    """For importing LeRobot, whose million objects the collector would search again and again."""
    if "lerobot.policies" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _folder(checkpoint: str | Path | None) -> Path:
    if checkpoint is None:
        raise InputError(
            'policy "lerobot" needs a checkpoint. Add checkpoint = "FOLDER", or "OWNER/NAME@COMMIT"'
            " for a model on the hub."
        )
    folder = Path(checkpoint)
    if (folder / CONFIG_FILE).is_file():
        return folder
    inside = sorted(folder.glob(f"**/pretrained_model/{CONFIG_FILE}"))
    example = f', such as "{inside[-1].parent.relative_to(folder)}" in this one' if inside else ""
    raise InputError(
        f'the checkpoint "{folder.name}" is no folder with a {CONFIG_FILE}. Name the folder that '
        f"LeRobot saved the policy in{example}."
    )
