"""Load a checkpoint's weights and both of its processors, or refuse it.

LeRobot's own loading is lenient. It leaves random the weights that a file lacks, and passes on
unscaled the features that have no statistics. Either would give a wrong success rate.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from lerobot.configs import NormalizationMode, PreTrainedConfig
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.processor import NormalizerProcessorStep, UnnormalizerProcessorStep
from lerobot.utils.device_utils import auto_select_torch_device, is_torch_device_available
from lerobot.utils.import_utils import register_third_party_plugins
from safetensors import SafetensorError, safe_open

from robotrial.adapters.lerobot import CONFIG_FILE, Settings
from robotrial.adapters.lerobot.features import ACTION, IMAGES
from robotrial.errors import InputError, listing, shortened, suggest

PROCESSOR_FILES = ("policy_preprocessor.json", "policy_postprocessor.json")
PEFT_FILE = "adapter_config.json"
LONGEST_CAUSE = 600  # characters


@dataclass(frozen=True)
class Checkpoint:
    """A model on its device, with the processors of its inputs and of its actions."""

    name: str
    config: Any
    model: Any
    preprocessor: Any
    postprocessor: Any

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        """The shape of each feature that it must be given. It fills its empty cameras itself."""
        return {
            name: tuple(feature.shape)
            for name, feature in (self.config.input_features or {}).items()
            if not name.startswith(f"{IMAGES}.empty_camera_")
        }


def load(folder: Path, settings: Settings) -> Checkpoint:
    """The last one is kept, so that many tasks cost one load, unless its files are saved again."""
    saved = tuple((file.name, file.stat().st_mtime_ns) for file in sorted(folder.glob("*.*")))
    return _load(folder.resolve(), settings.model_dump_json(exclude={"instruction"}), saved)


@lru_cache(maxsize=1)
def _load(folder: Path, arguments: str, saved: object) -> Checkpoint:
    settings = Settings.model_validate_json(arguments)
    _require_files(folder)
    register_third_party_plugins()
    with _reading(folder, CONFIG_FILE):
        config = _config(folder, settings)
    with _reading(folder, "processors"):
        overrides = {
            "device_processor": {"device": config.device},
            "rename_observations_processor": {"rename_map": settings.rename_map},
        }
        processors = make_pre_post_processors(config, folder, preprocessor_overrides=overrides)
    with _reading(folder, "weights"):
        model = _model(folder, config)
    if config.device.startswith("cuda"):  # As lerobot-eval does.
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
    checkpoint = Checkpoint(folder.name, config, model, *processors)
    if "missing_statistics" not in settings.allow and (unscaled := sorted(_unscaled(checkpoint))):
        raise InputError(
            f'the checkpoint "{folder.name}" has no statistics for {listing(unscaled, 4)}, which '
            "it is to normalise. Save its processors with those of its data set or, if it was "
            'trained without them, add policy_args.allow = ["missing_statistics"].'
        )
    return checkpoint


def _require_files(folder: Path) -> None:
    if (folder / PEFT_FILE).is_file():
        raise InputError(
            f'the checkpoint "{folder.name}" is a PEFT adapter, whose base model a freeze would '
            "not cover. Merge the two with merge_and_unload(), and save the result."
        )
    if missing := [name for name in PROCESSOR_FILES if not (folder / name).is_file()]:
        raise InputError(
            f'the checkpoint "{folder.name}" lacks {listing(missing)}, so its inputs and actions '
            "would be in the wrong units. Call save_pretrained on both processors, or convert an "
            "old checkpoint with `python -m lerobot.processor.migrate_policy_normalization`."
        )


@contextmanager
def _reading(folder: Path, part: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        cause = shortened(" ".join(str(error).split()), LONGEST_CAUSE)
        raise InputError(
            f'LeRobot cannot load the {part} of the checkpoint "{folder.name}": {cause}'
        ) from error


def _config(folder: Path, settings: Settings) -> Any:
    saved = json.loads((folder / CONFIG_FILE).read_bytes())
    if saved.get("type") not in (types := PreTrainedConfig.get_known_choices()):
        raise InputError(
            f'the checkpoint "{folder.name}" has the type {saved.get("type")!r:.40}, which this '
            f"LeRobot does not have. Install its plugin. {suggest(str(saved.get('type')), types)}"
        )
    keys = [field.name for field in fields(types[saved["type"]])]
    if unknown := settings.config.keys() - keys:
        key = min(unknown)
        raise InputError(
            f'policy_args.config: {saved["type"]} has no "{key}". {suggest(key, keys)}'
        )
    changes = {"device": _device(settings.device), **settings.config}
    if "pretrained_backbone_weights" in keys:  # They would be downloaded, only to be overwritten.
        changes["pretrained_backbone_weights"] = None
    flags = [f"--{key}={json.dumps(value)}" for key, value in changes.items()]
    return PreTrainedConfig.from_pretrained(folder, cli_overrides=flags)


def _device(named: str | None) -> str:
    """The best that there is, wherever the checkpoint was saved, unless one is named."""
    if named is None:
        return str(auto_select_torch_device()) if torch.accelerator.is_available() else "cpu"
    if not is_torch_device_available(named):
        raise InputError(f'policy_args.device: there is no "{named}" here. Remove this key.')
    return named


def _model(folder: Path, config: Any) -> Any:
    """Some policies, such as pi0, print the error of a strict load and go on with random weights.
    So the files are opened here first, and a load that fails is noted."""
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise FileNotFoundError("it has no model.safetensors.")
    for file in files:
        try:
            with safe_open(file, "pt"):
                pass
        except SafetensorError as error:
            raise ValueError(f"{file.name} is damaged ({error}). Copy it again.") from None
    kind, failures = get_policy_class(config.type), list[RuntimeError]()
    load_weights = kind.load_state_dict

    def noting_failure(*args: Any, **keywords: Any) -> Any:
        failures.clear()
        try:
            return load_weights(*args, **keywords)
        except RuntimeError as error:
            failures.append(error)
            raise

    with patch.object(kind, "load_state_dict", noting_failure):
        model = kind.from_pretrained(folder, config=config, strict=True)
    if failures:
        raise failures[0]
    model = model.to(config.device).eval()
    model.eval = lambda: model  # Policies call it on every step, and it visits every layer.
    return model


def _unscaled(checkpoint: Checkpoint) -> Iterator[str]:
    """The features that a processor is to normalise, and has no statistics for."""
    for pipeline, kind, names in (
        (checkpoint.preprocessor, NormalizerProcessorStep, checkpoint.inputs),
        (checkpoint.postprocessor, UnnormalizerProcessorStep, (ACTION,)),
    ):
        for step in (step for step in pipeline.steps if isinstance(step, kind)):
            for name in step.features.keys() & (set(names) - set(step.stats or ())):
                mode = step.norm_map.get(step.features[name].type, NormalizationMode.IDENTITY)
                if mode != NormalizationMode.IDENTITY:
                    yield name
