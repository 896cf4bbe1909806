"""Jobs that play an episode again, policy included, and say whether it came out the same."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from robotrial.errors import EvidenceError, InputError
from robotrial.evidence import starts
from robotrial.evidence.lock import FrozenEpisode
from robotrial.evidence.traces import Trace
from robotrial.running.bench import Bench
from robotrial.running.lockstep import Broken, play_in_step
from robotrial.running.playing import Play, ScoredEpisode, play, scored
from robotrial.running.recipe import OfRecipe, Recipe
from robotrial.running.replay import Replay, first_difference, is_state

# A frozen episode is hashed to the millionth, so that the last bits of another processor pass.
_SCALE = 1e6
_OFF_CENTRE = 0.1234567  # keeps round numbers away from the edges between millionths


@dataclass(frozen=True)
class PlayAgain(OfRecipe):
    """Gives what differs between a recorded trial and a new one, or None."""

    reset: int
    trace: bytes
    start: starts.Start
    success: bool | None
    """None where the outcome is not to be compared."""
    members: tuple[int, ...] = ()
    """The resets of its batch, if it had one."""

    def __call__(self, bench: Bench) -> str | None:
        return self.difference(Play(self.recipe, self.reset, members=self.members)(bench))

    def difference(self, again: ScoredEpisode) -> str | None:
        if lines := starts.differences(self.start, again.start, self.recipe.setup.start_ignores):
            return f"starts differently: {'; '.join(lines)}"
        traces = Trace.decode(self.trace), Trace.decode(again.trace)
        if parting := first_difference(*traces, set(again.info_read)):
            return "parts from its trace in {1} at step {0}".format(*parting)
        return None if self.success in (None, again.success) else "has another outcome"


@dataclass(frozen=True)
class PlayRows(OfRecipe):
    """As `PlayAgain`, for a trial and some others of its batch at once, each to its end.

    With `alone`, the rest of the batch is not simulated. Agreement then shows as much as with it,
    but a difference may only mean that the policy mixes its rows.
    """

    trials: tuple[PlayAgain, ...]
    alone: bool

    def __call__(self, bench: Bench) -> str | None:
        members, wanted = self.trials[0].members, [trial.reset for trial in self.trials]
        absent = set(members).difference(wanted) if self.alone else ()
        found = play_in_step(bench, self.recipe, members, wanted, absent)
        for trial in self.trials:
            if isinstance(played := found[trial.reset], Broken):
                bench.phase = played.phase
                raise played.error
            if difference := trial.difference(scored(bench, self.recipe, played, None)):
                beside = f"is in a batch with reset {trial.reset}, which "
                return difference if trial is self.trials[0] else beside + difference
        return None


@dataclass(frozen=True)
class PlayOpening(OfRecipe):
    """As `PlayAgain`, where a whole batch would cost too much: the policy plays only the batch's
    first `steps`, and the trial is then played alone, to its end, from its recorded actions."""

    members: tuple[int, ...]
    steps: int
    replay: Replay

    def __call__(self, bench: Bench) -> str | None:
        recipe = replace(self.recipe, stop_after=self.steps)
        again = play(bench, recipe, self.replay.reset, self.members).episode.trace
        parting = first_difference(Trace.decode(self.replay.trace), again, set())
        if parting and parting[0] <= self.steps:
            return "parts from its trace in {1} at step {0}".format(*parting)
        return self.replay(bench)


@dataclass(frozen=True)
class Apart:
    """A job with an isolation of its own, so that it gets another process than its recipe's."""

    isolation: str
    job: PlayAgain | PlayRows | Replay

    def __call__(self, bench: Bench) -> str | None:
        return self.job(bench)


def freeze_episode(
    recipe: Recipe, reset: int, start: starts.Start, trace: Trace, info_columns: Iterable[str]
) -> FrozenEpisode:
    """The hashes of a tryout episode, which the lock keeps for later runs to repeat."""
    columns = tuple(sorted(name for name in info_columns if name.startswith("info.")))
    scene = starts.scene(start, recipe.setup.start_ignores, reset)
    return FrozenEpisode(
        reset=reset,
        stop_after=recipe.stop_after,
        random_actions=False,
        states=_digest(trace, filter(is_state, trace), scene),
        info_columns=columns,
        info=_digest(trace, columns, ""),
    )


@dataclass(frozen=True)
class RandomEpisode(OfRecipe):
    """Freeze an episode of the environment alone. None if it does not bear random actions."""

    reset: int

    def __call__(self, bench: Bench) -> FrozenEpisode | None:
        try:
            return _played(bench, self.recipe, self.reset, self.recipe.columns_read, at_random=True)
        except InputError:
            return None


@dataclass(frozen=True)
class RepeatTryout(OfRecipe):
    """Gives what differs between the frozen episode and a new one, or None."""

    frozen: FrozenEpisode

    def __call__(self, bench: Bench) -> str | None:
        frozen, recipe = self.frozen, replace(self.recipe, stop_after=self.frozen.stop_after)
        again = _played(bench, recipe, frozen.reset, frozen.info_columns, frozen.random_actions)
        if again.states != frozen.states:
            return "has other actions, observations or rewards"
        return None if again.info == frozen.info else "has other values in its info"


def _played(
    bench: Bench, recipe: Recipe, reset: int, columns: Iterable[str], at_random: bool
) -> FrozenEpisode:
    if at_random:
        keys: dict[str, object] = {
            "policy": "random",
            "policy_args": {},
            "checkpoint": None,
            "scheduler": None,
        }
        recipe = replace(recipe, setup=recipe.setup.model_copy(update=keys))
    episode = play(bench, recipe, reset).episode
    bench.watch.update()
    frozen = freeze_episode(recipe, reset, episode.start, episode.trace, columns)
    return frozen.model_copy(update={"random_actions": at_random})


@dataclass(frozen=True)
class Precedent:
    """An episode of the past that must come out as it did, or no further trial may run."""

    name: str
    job: RepeatTryout | PlayAgain | PlayOpening
    mend: str


@dataclass(frozen=True)
class Checked(OfRecipe):
    """A trial or a batch, before which its process repeats the precedents, unless it has done so
    already."""

    job: Callable[[Bench], object]
    precedents: tuple[Precedent, ...]

    @property
    def is_batch(self) -> bool:
        return bool(self.recipe.batch)

    def __call__(self, bench: Bench) -> object:
        for precedent in self.precedents:
            if precedent.name not in bench.repeated:
                if difference := precedent.job(bench):
                    raise EvidenceError(
                        f"Played again here, {precedent.name} {difference}. {precedent.mend}"
                    )
                bench.repeated.add(precedent.name)
                bench.phase = "loading"
        return self.job(bench)


def _digest(trace: Trace, names: Iterable[str], salt: str) -> str:
    hasher = hashlib.sha256(salt.encode())
    for name in sorted(names):
        column = trace.table[name] if name in trace.fields else np.array(["absent"])
        if column.dtype.kind == "U":
            content = repr(column.tolist()).encode()
        else:
            values = np.nan_to_num(column.astype("<f8"), nan=0.5, posinf=1e300, neginf=-1e300)
            content = np.floor(values.clip(-1e300, 1e300) * _SCALE + _OFF_CENTRE).tobytes()
        hasher.update(f"{name} {column.shape}".encode() + content)
    return hasher.hexdigest()
