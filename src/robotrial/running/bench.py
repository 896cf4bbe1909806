"""What one worker process keeps between jobs: its environments and its policies."""

import time
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from robotrial.errors import EvidenceError, InputError
from robotrial.evidence.models import model_fingerprint
from robotrial.protocol.fields import is_server
from robotrial.protocol.schedule import policy_seed
from robotrial.running.environments import Env, make_env
from robotrial.running.messages import Phase
from robotrial.running.policies import (
    BUILD_SEED,
    Policy,
    build_policy,
    is_as_loaded,
    is_reusable,
    require_same_interface,
)
from robotrial.running.recipe import Recipe
from robotrial.running.seeding import seed_globals
from robotrial.running.watching import AMEND, Watch

if TYPE_CHECKING:
    from robotrial.running.remote.policy import Served

MOST_KEPT = 16
MOST_COPIES = 64  # of other environments, which are kept while one more is played in a batch
MOST_POLICIES = 128  # Only bundled ones, which are small, share a process.
ADVANCE_EVERY_S = 0.5
LOADING_FACTOR = 5  # Loading may take this many times the limit for a step,
LEAST_LOADING_S = 60  # and at least this long.


class Bench:
    def __init__(
        self,
        watch: Watch,
        report_alive: Callable[[float], None],
        report_advance: Callable[[int], None] = lambda done: None,
    ) -> None:
        self._report_advance = report_advance
        self._next_advance = 0.0
        self.phase: Phase = "loading"
        self.last_ending: str | None = None
        """Of the last episode in this process."""
        self.slot_endings: dict[int, str | None] = {}
        """Those of the last batch, by slot."""
        self.draws_globally: set[str] = set()
        """The keys of the environments whose steps have drawn from the global generators."""
        self.repeated: set[object] = set()
        """The episodes that this process has shown to come out as they were frozen."""
        self._interfaces: defaultdict[object, set[str]] = defaultdict(set)
        self.watch = watch
        self._report_alive = report_alive
        self._envs: dict[str, Env] = {}
        self._copies: dict[str, list[Env]] = {}
        self._policies: dict[tuple[str, str | None], Policy] = {}
        self._functions: dict[object, Policy] = {}
        self._served: weakref.WeakSet[Served] = weakref.WeakSet()
        self._patience = 0.0
        self._next_report = 0.0

    def expect(self, seconds: float) -> None:
        """Say how long the next piece of work may take. Cheap enough for every step."""
        now = time.monotonic()
        if seconds != self._patience or now > self._next_report:
            interval = min(1.0, seconds / 4)
            self._patience, self._next_report = seconds, now + interval
            self._report_alive(seconds + interval)

    def advance(self, done: int) -> None:
        """Say how far a long job has come, which also shows that it does not hang."""
        if (now := time.monotonic()) > self._next_advance:
            self._next_advance = now + ADVANCE_EVERY_S
            self._report_advance(done)

    def expect_loading(self, step_seconds: float) -> None:
        self.expect(max(LEAST_LOADING_S, LOADING_FACTOR * step_seconds))

    def env(self, recipe: Recipe) -> Env:
        key = recipe.env_key
        if key not in self._envs:
            if len(self._envs) >= MOST_KEPT:
                oldest = next(iter(self._envs))
                for env in (self._envs.pop(oldest), *self._copies.pop(oldest, ())):
                    env.close()
                self._policies = {k: p for k, p in self._policies.items() if k[1] != oldest}
            self._envs[key] = self._make_env(recipe)
        return self._envs[key]

    def copies(self, recipe: Recipe, count: int) -> list[Env]:
        """So many separate environments for the slots of a batch. The first is that of `env`."""
        first, own = self.env(recipe), self._copies.pop(recipe.env_key, [])
        while sum(map(len, self._copies.values())) > MOST_COPIES:
            for env in self._copies.pop(next(iter(self._copies))):
                env.close()
        self._copies[recipe.env_key] = own
        while len(own) < count - 1:
            own.append(self._make_env(recipe))
            if own[-1].unwrapped is first.unwrapped:
                raise InputError(
                    f'a batch needs an environment for each episode, and env "{recipe.setup.env}" '
                    "is always the same object. Name a function that builds a new one."
                )
        return [first, *own[: count - 1]]

    def _make_env(self, recipe: Recipe) -> Env:
        setup = recipe.setup
        self.expect_loading(setup.timeout_s)
        seed_globals(BUILD_SEED)
        env = make_env(setup.env, setup.env_args, max_steps=setup.max_steps)
        if recipe.model_digest is not None and recipe.model_digest != model_fingerprint(env):
            raise EvidenceError(
                f'The compiled MuJoCo model of "{setup.env}" has changed since the freeze. {AMEND}'
            )
        return env

    def policy(self, recipe: Recipe, env: Env, reset: int) -> Policy:
        """The policy for an episode on this reset."""
        self.end_episode()
        if is_server(recipe.setup.policy):
            return self.server(recipe, env)
        key = recipe.policy_key
        policy = self._policies[key] if key in self._policies else self._build(recipe, env, reset)
        self.check_interface(policy, recipe, env)
        return policy

    def check_interface(self, policy: Policy, recipe: Recipe, env: Env) -> None:
        recorded = self._interfaces[recipe.policy_key]
        recorded |= self.watch.new_interfaces()
        require_same_interface(policy, recorded, recipe.setup, env)

    def _build(self, recipe: Recipe, env: Env, reset: int) -> Policy:
        setup = recipe.setup
        if function := self._functions.get(recipe.policy_key):
            seed_globals(BUILD_SEED)  # As building it would leave them.
            return function
        self.expect_loading(setup.timeout_s)
        if setup.checkpoint is not None and recipe.checkpoint_digest is not None:
            self.watch.check_checkpoint(setup.checkpoint, recipe.checkpoint_digest)
        policy = build_policy(setup, env, policy_seed(reset, recipe.noise_seed), recipe.batch)
        if is_reusable(policy):
            if len(self._policies) >= MOST_POLICIES:
                del self._policies[next(iter(self._policies))]
            self._policies[recipe.policy_key] = policy
        elif is_as_loaded(policy, setup):
            self._functions[recipe.policy_key] = policy
        return policy

    def server(self, recipe: Recipe, env: Env | None = None) -> "Served":
        """Held weakly, so that its episode ends with the job and other workers get their turn."""
        from robotrial.running.remote import connect

        waiting = partial(self.expect, recipe.setup.timeout_s)
        served = connect(recipe.setup, env, recipe.server, waiting)
        self._served.add(served)
        return served

    def end_episode(self) -> None:
        for served in list(self._served) if self._served else ():
            served.close()

    def forget_policies(self) -> None:
        self._policies.clear()
        self._functions.clear()

    def clear(self) -> None:
        """Forget everything: after an exception, none of it can be trusted."""
        self.end_episode()
        self.forget_policies()
        self.close_envs()

    def close_envs(self) -> None:
        """Forget the environments, and the policies that were built for one of them."""
        self._policies = {key: policy for key, policy in self._policies.items() if key[1] is None}
        envs = [*self._envs.values(), *(env for own in self._copies.values() for env in own)]
        self._envs, self._copies = {}, {}
        for env in reversed(envs):
            with suppress(Exception):
                env.close()
