"""All that a worker needs to play one condition with one checkpoint."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from robotrial.extensions import declaration, is_baseline, shares_process
from robotrial.protocol.fields import is_kind, is_reference, is_server
from robotrial.protocol.metrics import AnyMetric, Metric, python_metrics
from robotrial.protocol.policies import CONTROLS
from robotrial.protocol.schema import OPEN_LOOP, Setup
from robotrial.protocol.steps import StepRule

_RULES = {"success", "success_when", "seed_hook", "out_of_range"}  # They shape a recorded episode.


@dataclass(frozen=True, eq=False)
class Recipe:
    """One condition and training run, with what the freeze recorded about them."""

    setup: Setup
    """With this run's own `checkpoint`, and without the lists of resets, which can be long."""
    seed: int
    metrics: Mapping[str, AnyMetric] = field(default_factory=dict)
    diagnostics: Mapping[str, Metric] = field(default_factory=dict)
    checkpoint_digest: str | None = None
    model_digest: str | None = None
    rate_hz: float | None = None
    horizon: int | None = None
    """The control rate and the time limit that the freeze measured."""
    server: str | None = None
    """The frozen metadata of the policy's server."""
    measured_ms: NDArray[np.float64] | None = None
    """The latencies to replay."""
    stop_after: int | None = None
    """Steps, for an episode that only has to show that the condition runs."""
    bounded: bool = True
    """Whether traces and starts are limited in size. Under a lock of format 1 they are not."""

    @property
    def noise_seed(self) -> int:
        return self.seed if self.setup.noise_seed is None else self.setup.noise_seed

    @cached_property
    def batch(self) -> int | None:
        """How many episodes its policy sees at once. None for a control or a server, which takes
        one at a time whatever the setup says."""
        policy = self.setup.policy
        return None if policy in CONTROLS or is_server(policy) else self.setup.batch

    @cached_property
    def columns_read(self) -> frozenset[str]:
        """Those of a trace that the step rule, the metrics and the diagnostics name."""
        measured = (*self.metrics.values(), *self.diagnostics.values())
        rules = [
            *(rule for m in measured for rule in m.rules),
            *self.setup.tool,
            self.setup.grasping,
        ]
        stated = (rule for rule in (*rules, self.setup.success) if isinstance(rule, StepRule))
        return frozenset(name.key for rule in stated for name in rule.names)

    @cached_property
    def isolation(self) -> str:
        """Jobs share a process only if this is equal. Module-level state, and modules of the same
        name in two folders, would otherwise carry one condition's code or weights into another."""
        setup = self.setup
        declared = None if is_reference(setup.env) else declaration(setup.env)
        is_shared = declared.shares_process if declared else shares_process(setup.env)
        env = None if is_shared else self.env_key
        code = [name for name in setup.code if is_reference(name) and not is_baseline(name)]
        code += python_metrics(self.metrics).values()
        is_installed = is_kind(setup.policy) and setup.policy not in CONTROLS
        policy = self._policy if is_installed or setup.policy in code else None
        scheduler = setup.scheduler_args if is_reference(setup.scheduler or "") else None
        return repr((env, policy, scheduler, code))

    @cached_property
    def env_key(self) -> str:
        return repr((self.setup.env, self.setup.env_args, self.setup.max_steps))

    @cached_property
    def policy_key(self) -> tuple[str, str | None]:
        """Equal where one policy object can serve. A kind builds its policy for one environment,
        while the user's own code knows nothing of the environment."""
        return repr(self._policy), self.env_key if is_kind(self.setup.policy) else None

    @property
    def _policy(self) -> tuple[object, ...]:
        setup = self.setup
        records_by = setup.model_dump(include=_RULES) if setup.policy == OPEN_LOOP else None
        return setup.policy, setup.policy_args, setup.checkpoint, self.batch, records_by

    def __reduce__(self) -> tuple[Callable[[bytes], "Recipe"], tuple[bytes]]:
        """Every job carries its recipe, so each process packs or unpacks it only once."""
        return _unpacked, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps([getattr(self, part.name) for part in fields(self)])


@lru_cache(maxsize=64)
def _unpacked(content: bytes) -> Recipe:
    return Recipe(*pickle.loads(content))


@dataclass(frozen=True)
class OfRecipe:
    """A job that shares a process with the other jobs of its recipe."""

    recipe: Recipe

    @property
    def isolation(self) -> str:
        return self.recipe.isolation


def trimmed(setup: Setup, checkpoint: str | None) -> Setup:
    """The setup as a recipe holds it: with one checkpoint, and without what no episode reads."""
    unused = {"resets": (), "pilot_resets": (), "demos": None, "train": None}
    return setup.model_copy(update={"checkpoint": checkpoint, **unused})
