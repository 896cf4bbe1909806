"""For `compare`: whether a checkpoint is LeRobot's, and the setup that `lerobot-eval` gives it."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from robotrial.adapters.lerobot import CONFIG_FILE, require_lerobot
from robotrial.adapters.lerobot.features import ENV_STATE
from robotrial.errors import InputError
from robotrial.protocol.policies import hub_model

BATCH = 16
TIME_LIMITS = {"gym_pusht": 300, "gym_aloha": 400}
"""In steps, by Gymnasium namespace, of the environments that LeRobot configures itself."""


def setup_of(checkpoint: str, env: str | None) -> dict[str, Any] | None:
    """The keys of a setup that runs the checkpoint, or None if it is not LeRobot's."""
    config = _config(checkpoint)
    if not (isinstance(config, dict) and {"type", "input_features"} <= config.keys()):
        return None
    setup: dict[str, Any] = {"policy": "lerobot", "batch": BATCH}
    namespace = (env or "").rpartition(":")[2].partition("/")[0]
    if namespace not in TIME_LIMITS:
        return setup
    return setup | {
        "env_args": {"obs_type": obs_type(config["input_features"] or ())},
        "max_steps": TIME_LIMITS[namespace],
        "success_when": "any_step",
        "out_of_range": "pass",
    }


def obs_type(inputs: Collection[str]) -> str:
    """The argument with which Push-T or ALOHA gives these features."""
    return "environment_state_agent_pos" if ENV_STATE in inputs else "pixels_agent_pos"


def _refuse_training(folder: Path) -> None:
    """The output of `lerobot-train`, and each of its steps, holds checkpoints and is none."""
    places = ("", "*/", "checkpoints/*/")
    inside = [file for at in places for file in folder.glob(f"{at}pretrained_model/{CONFIG_FILE}")]
    if inside:
        raise InputError(
            f'"{folder}" is no checkpoint itself. Name the folder that LeRobot saved the policy '
            f'in, such as "{max(inside).parent}".'
        )


def _config(checkpoint: str) -> object:
    path = Path(checkpoint, CONFIG_FILE).expanduser()
    if (model := hub_model(checkpoint)) and not path.parent.exists():
        require_lerobot(f'The checkpoint "{checkpoint}"')
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(model[0], CONFIG_FILE, revision=model[1]))
        except Exception as error:  # The hub's client raises those of its HTTP library too.
            raise InputError(
                f'"{checkpoint}" is no folder, and the hub does not give its {CONFIG_FILE} '
                f"({type(error).__name__}). Check its name and commit."
            ) from None
    elif not path.is_file():
        _refuse_training(path.parent)
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
