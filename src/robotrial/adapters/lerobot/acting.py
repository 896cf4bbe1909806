"""A loaded checkpoint as a policy: of one episode or a batch, by steps or by chunks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from lerobot.processor import (
    bind_relative_anchor,
    policy_output_to_transition,
    transition_to_policy_action,
)

from robotrial.adapters.lerobot import Settings
from robotrial.adapters.lerobot.inputs import PLAIN, Inputs, Tensors, default_instruction
from robotrial.adapters.lerobot.loading import load
from robotrial.adapters.lerobot.noise import Noise
from robotrial.errors import InputError
from robotrial.running.environments import Env, instruction_of


class Policy:
    """Called with an observation, it gives the action that `lerobot-eval` would take. After a
    `reset` with a list of seeds, observations and actions are stacked."""

    def __init__(self, env: Env, folder: Path, settings: Settings) -> None:
        self._env, self._settings, self._noise = env, settings, Noise()
        self._checkpoint = checkpoint = load(folder, settings)
        bind_relative_anchor(checkpoint.model, checkpoint.preprocessor)
        self.history_steps: int = checkpoint.config.n_obs_steps
        self._inputs: dict[bool, Inputs] = {}
        self.reset(0, "")

    def reset(
        self, seed: int | Sequence[int], instruction: str | Sequence[str | None] | None = None
    ) -> None:
        checkpoint = self._checkpoint
        seeds = list(seed) if isinstance(seed, Sequence) else [seed]
        told = instruction if isinstance(instruction, list | tuple) else [instruction] * len(seeds)
        self._batched = isinstance(seed, Sequence)
        self._instructions = [self._instruction(own) for own in told]
        self._noise.seed(seeds)
        self._last: Tensors = {}
        for part in (checkpoint.model, checkpoint.preprocessor, checkpoint.postprocessor):
            part.reset()

    def __call__(self, observation: Any) -> Any:
        checkpoint = self._checkpoint
        with self._inferring():
            if self._reads_this_step():
                self._last = self._prepared(observation)
            actions = self._commanded(checkpoint.model.select_action(dict(self._last)))
        return actions if self._batched else actions[0]

    def chunk_from_history(self, history: Sequence[Any]) -> Any:
        """For a scheduler: all the actions that the model predicts, a row a step. `history` has the
        last `history_steps` observations, oldest first, or fewer at an episode's start."""
        self._require_chunks()
        with self._inferring():
            steps = [self._prepared(observation) for observation in history]
            batch = steps[-1]
            if self._checkpoint.config.type == "diffusion":
                steps = [steps[0]] * (self.history_steps - len(steps)) + steps
                names = self._checkpoint.inputs
                batch = {name: torch.stack([step[name] for step in steps], 1) for name in names}
            chunks = self._commanded(self._checkpoint.model.predict_action_chunk(batch))
        return chunks if self._batched else chunks[0]

    def _instruction(self, given: Any) -> str:
        known = (self._settings.instruction, given, instruction_of(self._env))
        instruction = next((text for text in known if text is not None), None)
        if instruction is None:
            return default_instruction(self._checkpoint, self._env)
        return str(instruction)

    def _reads_this_step(self) -> bool:
        """While a queued chunk plays, an observation that no inference will see is left unread."""
        checkpoint = self._checkpoint
        queued: int = checkpoint.model.count_queued_actions()
        return checkpoint.config.type not in PLAIN or queued < self.history_steps

    def _prepared(self, observation: Any) -> Tensors:
        if self._batched not in self._inputs:
            self._inputs[self._batched] = Inputs(
                self._checkpoint, self._settings, self._env, observation, self._batched
            )
        batch = self._inputs[self._batched](observation, list(self._instructions))
        prepared: Tensors = self._checkpoint.preprocessor(batch)
        return prepared

    def _commanded(self, output: Any) -> Any:
        """The model's actions or chunks, in the environment's units."""
        actions = transition_to_policy_action(policy_output_to_transition(output))
        actions = self._checkpoint.postprocessor(actions)
        rows = self._inputs[self._batched].commanded(actions.flatten(0, -2))
        return rows.reshape(*actions.shape[:-1], -1)

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        config = self._checkpoint.config
        mixed = (
            torch.autocast(torch.device(config.device).type) if config.use_amp else nullcontext()
        )
        with torch.inference_mode(), mixed, self._noise.drawing():
            yield

    def _require_chunks(self) -> None:
        checkpoint = self._checkpoint
        if checkpoint.config.type in PLAIN:
            return
        try:
            checkpoint.model.chunk_inference_spec()
        except (ValueError, NotImplementedError) as error:
            raise InputError(
                f'LeRobot cannot run the checkpoint "{checkpoint.name}" by chunks. {error} Remove '
                "its scheduler and latency."
            ) from None
