"""A server as a policy. Each episode has its own connection, so nothing reaches the next."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np

from robotrial.errors import EvidenceError, InputError
from robotrial.latency import VirtualClock
from robotrial.latency.schedulers import Sync
from robotrial.protocol.fields import Address
from robotrial.protocol.schema import Setup
from robotrial.running.actions import Space
from robotrial.running.chunks import as_action, as_chunk
from robotrial.running.environments import Env
from robotrial.running.remote import sight
from robotrial.running.remote.dialects import Openpi, VlaEval
from robotrial.running.remote.link import Endpoint, Link, ServerError
from robotrial.running.remote.mapping import Translator
from robotrial.running.remote.metadata import canonical, changes, plain, steady
from robotrial.running.remote.selectors import Selector
from robotrial.running.remote.settings import hidden, is_openpi, read_key, read_settings
from robotrial.running.remote.turns import turn
from robotrial.running.variables import with_variables
from robotrial.running.watching import AMEND

LONGEST_METADATA = 100_000  # characters

Act = Callable[[Any], Any]


class Served:
    """A policy behind a server. An episode lasts from `reset` to `close`, the next `reset`, or the
    end of this object."""

    def __init__(
        self, setup: Setup, env: Env | None, frozen: str | None, waiting: Callable[[], None]
    ) -> None:
        self._setup, self._frozen, self._waiting = setup, frozen, waiting
        self._settings = settings = read_settings(setup)
        address = Address.parse(setup.policy)
        self._endpoint = Endpoint(address, settings.tls, setup.timeout_s, read_key(settings))
        kind = Openpi if is_openpi(setup) else VlaEval
        self._connection = partial(_connection, kind, self._endpoint, settings.metadata_ignores)
        self._translate = Translator(setup, settings, env)
        self._actions = Selector.parse(settings.actions, "policy_args.actions")
        self._space = None if env is None or setup.scheduler else env.action_space
        self._act: Act | None = None
        self._episode = ExitStack()
        weakref.finalize(self, self._episode.close)

    @cached_property
    def metadata(self) -> str:
        """The server's metadata, as canonical JSON. Two greetings show which fields belong to a
        connection."""
        with self._connection() as (_, first):
            pass
        with self._connection() as (_, second):
            text = canonical(steady(first, second))
        if len(text) > LONGEST_METADATA:
            raise InputError(
                f"the metadata of {self._endpoint.address} has more than {LONGEST_METADATA:,} "
                "characters. List its large fields in policy_args.metadata_ignores."
            )
        return text

    def reset(self, seed: int, instruction: str | None = None) -> None:
        self.close()
        with ExitStack() as episode:
            # No bound method: a cycle would keep this object, and its turn, beyond the episode.
            ask, translate = self._open(episode, seed, instruction), self._translate

            def act(observation: Any) -> Any:
                return ask(translate(observation, instruction))

            self._act = act if self._space is None else _stepwise(act, self._space, self._setup)
            self._episode.push(episode.pop_all())

    def sees(self, observation: Any, instruction: str | None) -> bool | None:
        """Whether its actions depend on the observation. None where the protocol says that they do
        not, or where the server does not bear a scrambled one."""
        if self._settings.open_loop:
            return None
        self.close()
        roots = self._translate.roots(observation)

        def answers(change: sight.Change) -> sight.Answers:
            with ExitStack() as episode:
                ask = self._open(episode, 0, instruction)
                while True:
                    self._waiting()
                    yield _flat(ask(self._translate.message(change(roots), instruction)))

        try:
            return sight.sees(answers)
        except (InputError, ServerError):
            return None

    def _open(self, episode: ExitStack, seed: int, instruction: str | None) -> Act:
        """Start an episode, which lasts as long as the stack. Gives what asks for its actions."""
        # A robot runs one episode at a time by itself, and must not wait once it is set up.
        if not self._settings.concurrent and self._setup.clock != "wall":
            episode.enter_context(turn(self._endpoint.address, self._waiting))
        dialect, metadata = episode.enter_context(self._connection())
        self._require_unchanged(metadata)
        name = self._settings.prompt or instruction or ""
        dialect.start({"task": {"name": name, **with_variables(self._settings.task)}, "seed": seed})
        return partial(_infer, dialect, metadata, self._actions)

    def __call__(self, observation: Any) -> Any:
        act = self._act
        if act is None:
            raise ServerError(f"no episode is open on {self._endpoint.address}. Call reset first.")
        try:
            answer = act(observation)
            key = self._endpoint.key
            if key and not isinstance(answer, np.ndarray) and key in repr(answer):
                raise ServerError(f"{self._endpoint.address} answered with the key, not actions.")
            return answer
        except BaseException as error:
            if self._act is act:  # In the background, a call can outlast its episode.
                self.close()  # A reply may still come, and would be taken for the next one.
            if isinstance(error, InputError):
                raise InputError(hidden(str(error), self._endpoint.key)) from None
            raise

    def close(self) -> None:
        self._act = None
        self._episode.close()

    def _require_unchanged(self, metadata: Any) -> None:
        if self._frozen is not None and (lines := changes(self._frozen, canonical(metadata))):
            raise EvidenceError(
                f"The metadata of {self._endpoint.address} has changed since the freeze:{lines}\n"
                f"{AMEND} List a field that says nothing about the model in "
                "policy_args.metadata_ignores."
            )


@contextmanager
def _connection(
    kind: type[Openpi | VlaEval], endpoint: Endpoint, ignores: tuple[str, ...]
) -> Iterator[tuple[Openpi | VlaEval, Any]]:
    with closing(Link(endpoint, kind.codec)) as link:
        dialect = kind(link)
        try:
            yield dialect, plain(dialect.greet(), endpoint.key, ignores)
        finally:
            with suppress(ServerError):  # By now the server cannot change the episode's outcome.
                dialect.end()


def _infer(dialect: Openpi | VlaEval, metadata: Any, actions: Selector, message: Any) -> Any:
    if isinstance(dialect, VlaEval):
        sight.require_inputs(metadata, message)
    reply = dialect.infer(message)
    try:
        return actions.pick(reply)
    except InputError as error:
        raise InputError(f"policy_args.actions does not fit the server's reply: {error}") from None


def _flat(actions: Any) -> sight.Answer:
    """The numbers of an action or a chunk, which for a Dict space is a dict or a list of them."""
    parts = list(actions.values()) if isinstance(actions, dict) else actions
    if isinstance(parts, list):
        return np.concatenate([np.empty(0), *map(_flat, parts)])
    return np.asarray(parts, np.float64).ravel()


def _stepwise(infer: Act, space: Space, setup: Setup) -> Act:
    """A policy that gives one action a step, where no scheduler is named. A chunk runs as under
    `sync` with no delay."""
    if unknown := setup.scheduler_args.keys() - {"execute"}:
        raise InputError(f"scheduler_args.{min(unknown)} needs a scheduler. Name one.")
    execute: Any = setup.scheduler_args.get("execute")
    clock = VirtualClock(lambda seen: as_chunk(infer(seen), space), Sync(execute), repeat(0.0), 1.0)
    return lambda seen: as_action(clock(seen), space)
