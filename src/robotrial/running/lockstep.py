"""Step the episodes of a batch together, with one call of the policy for all of them.

A policy may draw noise for the whole batch at once, or mix its rows. So it always gets the same
number of rows, each filled by one rule, and a batch depends only on its list of resets.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from robotrial.errors import InputError, listing
from robotrial.latency.guidance import is_guidable
from robotrial.protocol.schedule import policy_seed
from robotrial.running.actions import NonFiniteActionError
from robotrial.running.bench import Bench
from robotrial.running.environments import Env, instruction_of
from robotrial.running.episode import Episode, private
from robotrial.running.faults import is_one_trials
from robotrial.running.messages import Phase
from robotrial.running.policies import reset_policy
from robotrial.running.recipe import Recipe
from robotrial.running.seeding import GlobalState, seed_globals
from robotrial.running.stacking import stacked, unstacked

if TYPE_CHECKING:
    from robotrial.running.scheduled import Scheduled

_WITHOUT_BATCH = "Set batch only in the levels that have no such scheduler or latency."


class Played(NamedTuple):
    """An episode that is over, with its environment, and its scheduler if it had one."""

    episode: Episode
    env: Env
    scheduled: "Scheduled | None"


class Broken(NamedTuple):
    """An episode that an exception has ended."""

    error: BaseException
    phase: Phase


class NeighbourError(InputError):
    """An episode has no outcome yet, because it depends on a broken one of its batch."""


def play_in_step(
    bench: Bench,
    recipe: Recipe,
    resets: Sequence[int],
    wanted: Collection[int],
    absent: Collection[int] = (),
) -> dict[int, Played | Broken]:
    """Play a batch until its `wanted` resets are over, and give what became of each of them. The
    `absent` ones keep their rows and seeds, and are not simulated.

    An exception ends only its own episode. The others then go on beside a row that an unbroken
    batch would not have had, so they stand only if they come out the same with another row there.
    """
    broken: dict[int, Broken] = {}
    while True:
        batch = _played(bench, recipe, resets, wanted, {*absent, *broken})
        broken |= batch.broken
        may_be_swayed = bool(broken)
        if batch.policy_error is None:
            break
        culprits = batch.culprits()
        bench.forget_policies()
        broken |= dict.fromkeys(culprits, Broken(batch.policy_error, "acting"))
        if len(culprits) == len(batch.live):
            break
    over = {reset: batch.over[reset] for reset in wanted if reset in batch.over}
    if over and may_be_swayed and recipe.setup.can_repeat:
        again = _played(bench, recipe, resets, over, {*absent, *broken}, mirrors=True).over
        error = NeighbourError(
            f"its batch broke off on reset {listing(broken, 4)}, and the policy's actions "
            "in one slot depend on the others. Mend that error first."
        )
        swayed = (r for r in over if r not in again or _actions(again[r]) != _actions(over[r]))
        broken |= dict.fromkeys(swayed, Broken(error, "loading"))
    if broken:
        bench.clear()
    return {reset: broken[reset] if reset in broken else over[reset] for reset in wanted}


def _actions(played: Played) -> list[bytes]:
    trace = played.episode.trace
    return [trace.table[name].tobytes() for name in trace.fields if name.startswith("action")]


def _played(
    bench: Bench,
    recipe: Recipe,
    resets: Sequence[int],
    wanted: Collection[int],
    absent: Collection[int],
    mirrors: bool = False,
) -> "_Batch":
    """Giving each environment global generators of its own costs more than a step of many, so it
    is done only for one that has been seen to draw from them. That one starts again."""
    batch = _Batch(bench, recipe, resets, absent, mirrors)
    if not batch.play(wanted):
        bench.draws_globally.add(recipe.env_key)
        return _played(bench, recipe, resets, wanted, absent, mirrors)
    if batch.policy_error is None:
        bench.check_interface(batch.policy, recipe, batch.envs[0])  # It may load on its first call.
    return batch


class _Slot:
    """One episode under way."""

    def __init__(self, row: int, reset: int, played: Played) -> None:
        self.row, self.reset, self.played, self.episode = row, reset, played, played.episode
        self.generators: GlobalState | None = None


class _Batch:
    """One playing of a batch, without its `absent` resets.

    A row keeps the last observation that the policy saw in it. One with no episode has the first
    observation of the first episode. With `mirrors`, an absent row follows a live one instead.
    """

    def __init__(
        self,
        bench: Bench,
        recipe: Recipe,
        resets: Sequence[int],
        absent: Collection[int],
        mirrors: bool,
    ) -> None:
        assert len(resets) <= (recipe.batch or 0)
        self._bench, self._recipe, self._size = bench, recipe, recipe.batch or 0
        self.live: list[_Slot] = []
        self.over: dict[int, Played] = {}
        self.broken: dict[int, Broken] = {}
        self.policy_error: BaseException | None = None
        present = [(row, reset) for row, reset in enumerate(resets) if reset not in absent]
        self.envs = bench.copies(recipe, max(1, len(present)))
        self.policy = bench.policy(recipe, self.envs[0], resets[0])
        self._mirroring = [row for row, reset in enumerate(resets) if mirrors and reset in absent]
        self._rows: list[Any] = []
        self._recalls = bool(recipe.setup.scheduler) and hasattr(self.policy, "chunk_from_history")
        recalled = cast("Any", self.policy).history_steps if self._recalls else 1
        self._seen = deque[tuple[Any, ...]](maxlen=recalled)
        """The rows of this step and, for a policy that asks for them, of the steps before."""
        self._answer: list[Any] | None = None
        self._asking: set[int] = set()
        _require_one_latency(recipe)
        for (row, reset), env in zip(present, self.envs, strict=False):
            self._begin(row, reset, env)
        if self.live:
            self._reset_policy([policy_seed(reset, recipe.noise_seed) for reset in resets])

    def play(self, wanted: Collection[int]) -> bool:
        """Step until the wanted episodes have ended, or the policy raises. False if environments
        turn out to draw from the policy's generators, which spoils this playing."""
        awaited = set(wanted)
        while any(slot.reset in awaited for slot in self.live):
            actions = self._decide()
            if self.policy_error is not None:
                break
            policys, is_shared = GlobalState(), self.live[0].generators is None
            for slot in self.live:
                if slot.row in actions:
                    self._step(slot, actions[slot.row])
            if not is_shared:
                policys.restore()
            elif not policys.is_current():
                return False
            self.live = [
                s for s in self.live if s.reset not in self.over and s.reset not in self.broken
            ]
        return True

    def culprits(self) -> list[int]:
        """After the policy has raised: the resets on whose observation alone it raises too. If that
        singles out none, all that were under way."""
        found = []
        for slot in self.live if len(self.live) > 1 else ():
            try:
                self._call([(rows[slot.row],) * self._size for rows in self._seen])
            except BaseException as error:
                if not is_one_trials(error):
                    raise
                found.append(slot.reset)
        return found or [slot.reset for slot in self.live]

    def _begin(self, row: int, reset: int, env: Env) -> None:
        bench, recipe, scheduled = self._bench, self._recipe, None
        bench.phase = "loading"
        if recipe.setup.scheduler:
            from robotrial.running.scheduled import Scheduled  # Only then one of a study's parts.

            scheduled = Scheduled(_Row(self, row), recipe, env, reset)
        bench.phase = "resetting"
        bench.expect(recipe.setup.timeout_s)
        try:
            episode = Episode(env, recipe, reset)
        except BaseException as error:
            self._break(reset, error)
            return
        self.live.append(slot := _Slot(row, reset, Played(episode, env, scheduled)))
        if recipe.env_key in bench.draws_globally:
            seed_globals(policy_seed(reset, recipe.noise_seed))  # As it has them without a batch.
            slot.generators = GlobalState()

    def _reset_policy(self, seeds: list[int]) -> None:
        first, told = self.live[0], {s.row: instruction_of(s.played.env) for s in self.live}
        self._rows = [private(first.episode.observation)] * self._size
        self._bench.phase = "acting"
        reset_policy(
            self.policy,
            seeds + seeds[:1] * (self._size - len(seeds)),
            [told.get(row, told[first.row]) for row in range(self._size)],
        )
        first.episode.forget_blow_ups()

    def _decide(self) -> dict[int, Any]:
        """The next action of each episode under way, by its row."""
        self._answer, self._asking, actions = None, set(), {}
        for slot in self.live:
            self._rows[slot.row] = private(slot.episode.observation)
        for row in self._mirroring:
            self._rows[row] = self._rows[self.live[-1].row]
        self._seen.append(tuple(self._rows))
        for slot in self.live:
            scheduled = slot.played.scheduled
            try:
                actions[slot.row] = scheduled(None) if scheduled else self.answer(slot.row)
            except NonFiniteActionError as error:
                actions[slot.row] = error
            except BaseException as error:
                if error is self.policy_error:
                    return {}
                self._break(slot.reset, error)
        if self._asking and not self._asking >= actions.keys():
            raise InputError(
                "the scheduler asks for the chunks of a batch's episodes on different steps, and "
                f"the policy can only answer all of them at once. {_WITHOUT_BATCH}"
            )
        return actions

    def answer(self, row: int) -> Any:
        """A row's part of what the policy gives on this step. The first to ask calls it."""
        self._asking.add(row)
        if self._answer is None:
            try:
                self._answer = self._call(self._seen)
            except BaseException as error:
                self.policy_error = error if is_one_trials(error) else None
                raise
        return self._answer[row]

    def _call(self, steps: Iterable[tuple[Any, ...]]) -> list[Any]:
        self._bench.expect(self._recipe.setup.timeout_s)
        env, policy = self.envs[0], cast("Any", self.policy)
        history = tuple(stacked(rows, env.observation_space) for rows in steps)
        returned = policy.chunk_from_history(history) if self._recalls else policy(history[0])
        return unstacked(returned, env.action_space, self._size)

    def _step(self, slot: _Slot, action: Any) -> None:
        self._bench.expect(self._recipe.setup.timeout_s)
        episode = slot.episode
        if slot.generators:
            slot.generators.restore()
        try:
            if isinstance(action, NonFiniteActionError):
                episode.fail(action)
            else:
                episode.step(action)
            if episode.is_over:
                _ = episode.trace  # It refuses a state that is not finite.
                self.over[slot.reset] = slot.played
        except BaseException as error:
            self._break(slot.reset, error)
        if slot.generators:
            slot.generators = GlobalState()

    def _break(self, reset: int, error: BaseException) -> None:
        if not is_one_trials(error):
            raise error
        self.broken[reset] = Broken(error, self._bench.phase)


class _Row:
    """The batch's policy, as the scheduler of one episode sees it."""

    def __init__(self, batch: _Batch, row: int) -> None:
        self._batch, self._row = batch, row
        if is_guidable(batch.policy):
            self.flow = _refuse_guidance
        if hasattr(batch.policy, "forecast"):
            self.forecast = _refuse_forecast

    def __call__(self, _: Any) -> Any:
        return self._batch.answer(self._row)


def _refuse_guidance(_: Any) -> None:
    raise InputError(
        f"the scheduler guides each episode's chunk, which a batch cannot do. {_WITHOUT_BATCH}"
    )


def _refuse_forecast(*_: Any) -> None:
    raise InputError(
        "the scheduler forecasts each episode's observation, which a batch cannot do. "
        f"{_WITHOUT_BATCH}"
    )


def _require_one_latency(recipe: Recipe) -> None:
    if recipe.setup.scheduler and recipe.setup.latency.varies:
        raise InputError(
            "with a latency that varies, each episode asks for its chunks on other steps, "
            f"and a batch asks for all at once. {_WITHOUT_BATCH}"
        )
