"""What the runner notes of an episode, beside its trace, for the checks of the measurement."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.evidence import scoring
from robotrial.evidence.entries import Observed
from robotrial.evidence.traces import Array, Trace
from robotrial.protocol.steps import StepRule
from robotrial.running.actions import Space, conformer
from robotrial.running.frames import Cameras
from robotrial.running.recipe import Recipe
from robotrial.running.recording import column_name

# Rounding noise, as of 16-bit floats, grows with the bound and not with the space's width: an
# action of -0.5 in a space from 0 to 512 is no rounding.
ROUNDING_OF_BOUND = 0.01
ROUNDING_OF_WIDTH = 1e-5


class Observer:
    """Notes what the checks need of one episode. `conform` turns what the policy returns into what
    the environment gets."""

    def __init__(self, recipe: Recipe, space: Space, first_observation: Any) -> None:
        self.cameras = Cameras(first_observation)
        self.truncated = False
        self._read = [name for name in sorted(recipe.columns_read) if name.startswith("info.")]
        self._bounds = bounds = Bounds(space)
        conform = conformer(space)
        self.conform: Callable[[Any], Any] = conform
        if recipe.setup.out_of_range == "clip":
            self.conform = lambda action: bounds.clip(conform(action))

    def observed(
        self, trace: Trace, reason: str | None, rule: object, follows: str | None
    ) -> Observed:
        """The notes on the finished episode. `rule` is what judges it."""
        actions = hashlib.blake2b(digest_size=8)
        for name in trace.fields:
            if name.startswith("action"):
                actions.update(trace.table[name].tobytes())
        readings = scoring.readings(trace, rule, reason) if isinstance(rule, StepRule) else None
        any_step, last_step = readings or (None, None)
        out_of_range, overshoot = self._bounds.excess(trace)
        return Observed(
            actions=actions.hexdigest(),
            any_step=any_step,
            last_step=last_step,
            out_of_range=out_of_range,
            overshoot=overshoot,
            blank_frames=self.cameras.blank_frames,
            gaps=tuple(
                n for n in self._read if not (trace.leaves_out(n) or trace.given(n)[1:-1].all())
            ),
            truncated=self.truncated,
            follows=follows,
        )


class Bounds:
    """Clips one episode's actions to their space, and measures how far they lay outside it."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._asked: defaultdict[str, list[Array]] = defaultdict(list)

    def clip(self, action: Any) -> Any:
        """The nearest action inside the space. What the policy asked for is remembered."""
        return self._clip(action, self._space, "action")

    def excess(self, trace: Trace) -> tuple[int, float]:
        """On how many steps the action lay outside, and how far at most, in widths of the space."""
        outside, furthest = np.zeros(trace.steps, bool), 0.0
        for name, box in _boxes(self._space, "action") if trace.steps else ():
            if name not in self._asked and column_name(name) not in trace.fields:
                continue
            asked = self._asked.get(name) or trace.table[column_name(name)][1:]
            actions = np.asarray(asked[: trace.steps])
            if not ((actions < box.low).any() or (actions > box.high).any()):
                continue
            low, high = box.low.astype(float), box.high.astype(float)
            nearest = np.clip(actions, low, high)
            width = np.where(np.isfinite(high - low) & (high > low), high - low, 1.0)
            gap = np.abs(actions - nearest)
            gap[gap <= ROUNDING_OF_BOUND * np.abs(nearest) + ROUNDING_OF_WIDTH * width] = 0
            outside |= gap.reshape(trace.steps, -1).any(axis=1)
            furthest = max(furthest, float((gap / width).max()))
        return int(outside.sum()), float(f"{min(furthest, 1e300):.3g}")

    def _clip(self, action: Any, space: Space, name: str) -> Any:
        if isinstance(space, spaces.Dict):
            return {k: self._clip(action[k], part, f"{name}.{k}") for k, part in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(self._clip(action[i], part, f"{name}.{i}") for i, part in enumerate(space))
        if not _is_float_box(space):
            return action
        assert isinstance(space, spaces.Box)
        self._asked[name].append(action)
        return np.asarray(np.clip(action, space.low, space.high), action.dtype)


def _boxes(space: Space, name: str) -> Iterator[tuple[str, spaces.Box]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _boxes(part, f"{name}.{key}")
    elif isinstance(space, spaces.Box) and _is_float_box(space):
        yield name, space


def _is_float_box(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"
