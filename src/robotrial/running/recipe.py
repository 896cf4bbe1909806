"""All that a worker needs to play one condition with one checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from robotrial.protocol.schema import Metric, Setup


@dataclass(frozen=True)
class Recipe:
    setup: Setup
    """With this run's own `checkpoint`, and without the lists of resets, which can be long."""
    seed: int
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    checkpoint_digest: str | None = None
    model_digest: str | None = None

    @property
    def env_key(self) -> str:
        return repr((self.setup.env, self.setup.env_args, self.setup.max_steps))

    @property
    def policy_key(self) -> str:
        return repr((self.setup.policy, self.setup.policy_args, self.setup.checkpoint))


def trimmed(setup: Setup, checkpoint: str | None) -> Setup:
    return setup.model_copy(update={"checkpoint": checkpoint, "resets": (), "pilot_resets": ()})
