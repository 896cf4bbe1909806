"""From an environment's observation and task to what a checkpoint's preprocessor is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from lerobot.envs import AlohaEnvConfig, PushtEnvConfig, make_env_pre_post_processors
from lerobot.envs.configs import LiberoEnvConfig
from lerobot.processor import LiberoProcessorStep

from robotrial.adapters.lerobot import Settings
from robotrial.adapters.lerobot.features import ACTION, Source, sources
from robotrial.adapters.lerobot.loading import Checkpoint
from robotrial.adapters.lerobot.recognising import obs_type
from robotrial.errors import InputError, listing
from robotrial.running.environments import Env, outermost

Tensors = dict[str, Any]

WITHOUT_LANGUAGE = ("act", "diffusion", "vqbet", "tdmpc", "gaussian_actor")
PLAIN = ("act", "diffusion")
"""The types known to read only the features that they declare, of the last `n_obs_steps` steps."""

HAS_VARIANT = "has_lerobot_variant"  # an attribute of the environments of a plain suite

_LIBERO_STATE = "observation.robot_state"


class Inputs:
    """Maps the observations of one environment for one checkpoint. It is made from the first of
    them, and refuses one that lacks what the checkpoint reads."""

    def __init__(
        self, checkpoint: Checkpoint, settings: Settings, env: Env, first: Any, batched: bool
    ) -> None:
        self._checkpoint, self._settings, self._batched = checkpoint, settings, batched
        self._sources = sources(first, batched)
        self._libero = None
        if f"{_LIBERO_STATE}.eef.quat" in self._sources:
            self._libero = make_env_pre_post_processors(LiberoEnvConfig(), checkpoint.config)
        self._require_features(self(first, []), env)
        if checkpoint.config.type in PLAIN and self._libero is None:  # The rest is not rendered.
            self._sources = {
                name: source
                for name, source in self._sources.items()
                if settings.rename_map.get(name, name) in checkpoint.inputs
            }

    def __call__(self, observation: Any, instructions: list[str]) -> Tensors:
        batch = {name: self._tensor(s, observation) for name, s in self._sources.items()}
        if self._libero is None:
            return {**batch, "task": instructions}
        robot = _nested(batch, _LIBERO_STATE)
        turned = LiberoProcessorStep().observation({**batch, _LIBERO_STATE: robot})
        processed: Tensors = self._libero[0]({**turned, "task": instructions})
        return processed

    def commanded(self, actions: torch.Tensor) -> Any:
        """The postprocessor's actions, one a row, as the environment takes them."""
        if self._libero is not None:
            actions = self._libero[1]({ACTION: actions})[ACTION]
        return actions.to("cpu", torch.float32).numpy()

    def _tensor(self, source: Source, observation: Any) -> torch.Tensor:
        array = source.read(observation)
        array = array if self._batched else array[None]
        if source.is_image:
            return torch.from_numpy(array.transpose(0, 3, 1, 2).astype(np.float32, "C")).div_(255)
        return torch.from_numpy((array[:, None] if array.ndim == 1 else array).astype(np.float32))

    def _require_features(self, batch: Tensors, env: Env) -> None:
        checkpoint, renames = self._checkpoint, self._settings.rename_map
        shapes = {k: tuple(v.shape[1:]) for k, v in batch.items() if isinstance(v, torch.Tensor)}
        if unused := renames.keys() - shapes.keys():
            raise InputError(
                f'policy_args.rename_map: the environment gives no "{min(unused)}". It gives '
                f"{_described(shapes)}."
            )
        given = {renames.get(name, name): shape for name, shape in shapes.items()}
        cameras = checkpoint.config.image_features
        unmet = {
            name: shape
            for name, shape in checkpoint.inputs.items()
            if name not in given or not _fits(given[name], shape, name in cameras)
        }
        if unmet:
            raise InputError(
                f'the checkpoint "{checkpoint.name}" reads {_described(unmet)}, and the '
                f"environment gives {_described(given)}. {self._mend(unmet, given, env)}"
            )
        resized = [name for name, shape in checkpoint.inputs.items() if given[name] != shape]
        if resized and not (_resizes(checkpoint.config) or "image_size" in self._settings.allow):
            raise InputError(
                f'the checkpoint "{checkpoint.name}" was trained on '
                f"{_described({name: checkpoint.inputs[name] for name in resized})} and does not "
                f"resize, but is given {listing(given[name] for name in resized)}. Set the size in "
                'env_args or, to run it so, add policy_args.allow = ["image_size"].'
            )

    def _mend(self, unmet: Mapping[str, Any], given: Mapping[str, Any], env: Env) -> str:
        inputs = self._checkpoint.inputs
        wanted = obs_type(inputs)
        if outermost(env, HAS_VARIANT):
            return (
                "LeRobot has its own version of this benchmark. For a checkpoint that was trained "
                'on that, add "-lerobot" to the name of the suite.'
            )
        if _lerobots_own(env) and getattr(env.unwrapped, "obs_type", wanted) != wanted:
            return f'Add env_args = {{ obs_type = "{wanted}" }}.'
        for name, shape in unmet.items():
            is_camera = name in self._checkpoint.config.image_features
            for other in sorted(given.keys() - inputs.keys()):
                if _fits(given[other], shape, is_camera):
                    return (
                        "If one is the other under a new name, add, say, "
                        f'policy_args.rename_map = {{ "{other}" = "{name}" }}.'
                    )
        return "Use the env and env_args that it was trained on, or wrap the environment."


def default_instruction(checkpoint: Checkpoint, env: Env) -> str:
    """For an environment that has none: the one in LeRobot's data set of that task."""
    config = _lerobots_own(env)
    if config and (instruction := config.sim_settings()["kwargs"].get("instruction")):
        return str(instruction)
    if checkpoint.config.type in WITHOUT_LANGUAGE:
        return ""
    raise InputError(
        f'the checkpoint "{checkpoint.name}" may read an instruction, and the environment has no '
        'task_description. Add the one that it was trained on, as policy_args.instruction = "...".'
    )


def _lerobots_own(env: Env) -> Any:
    """LeRobot's configuration of this environment, if it is Push-T or ALOHA."""
    spec = env.unwrapped.spec
    namespace, _, task = (spec.id if spec else "").partition("/")
    kind = {"gym_pusht": PushtEnvConfig, "gym_aloha": AlohaEnvConfig}.get(namespace)
    return kind and kind(task=task)


def _fits(given: tuple[int, ...], read: tuple[int, ...], is_camera: bool) -> bool:
    return (len(given), given[:1]) == (3, read[:1]) if is_camera else given == read


def _resizes(config: Any) -> bool:
    """Whether the policy brings images to its own size, as those with language do."""
    return config.type not in WITHOUT_LANGUAGE or bool(getattr(config, "resize_shape", None))


def _described(shapes: Mapping[str, tuple[int, ...]]) -> str:
    return listing(f"{name} {list(shape)}" for name, shape in shapes.items())


def _nested(batch: Tensors, prefix: str) -> dict[str, Tensors]:
    """Take the features `prefix.GROUP.NAME` out of the batch, and give them by group and name."""
    groups: dict[str, Tensors] = {}
    for key in [key for key in batch if key.startswith(f"{prefix}.")]:
        group, _, name = key.removeprefix(f"{prefix}.").partition(".")
        groups.setdefault(group, {})[name] = batch.pop(key)
    return groups
