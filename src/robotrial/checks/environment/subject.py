"""The environment under audit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from robotrial.checks.environment.watchdog import watchdog
from robotrial.running.environments import Env, make_env


@dataclass(frozen=True)
class Subject:
    """How to build the environment, and the body that the user named as its object."""

    source: Any
    args: Mapping[str, Any] | None
    body: str | None

    @property
    def name(self) -> str:
        """A name that is the same on every run, unlike a `repr` with an address in it."""
        if isinstance(self.source, str):
            return self.source
        if hasattr(self.source, "unwrapped") and not isinstance(self.source, type):
            bare = self.source.unwrapped
            return str(bare.spec.id if bare.spec else type(bare).__name__)
        return str(getattr(self.source, "__name__", type(self.source).__name__))

    @contextmanager
    def built(self) -> Iterator[Env]:
        """A fresh environment, closed afterwards; or the user's own instance, left open."""
        with watchdog():
            env = make_env(self.source, self.args)
        try:
            yield env
        finally:
            if env is not self.source:
                with watchdog():
                    env.close()
