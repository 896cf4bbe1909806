"""Record an environment's physics, then repeat it exactly with the object in disguise.

The physics of the repeat is the recorded one, so nothing a real sensor measures can change. Only
code that reads the simulator between physics calls meets the perturbed values.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from robotrial.checks.environment.leaks.disguise import Disguise, get_state, set_state
from robotrial.checks.environment.leaks.quantities import ObjectParts, Parameters, Perturbation


@dataclass(frozen=True)
class Call:
    """The inputs of one physics call."""

    name: str
    state: np.ndarray
    parameters: Parameters


Tape = list[list[Call]]  # The calls behind each observation.


class DivergedError(BaseException):
    """The repeat made other physics calls. Not an `Exception`, so the environment lets it out."""


class TapeRecorder:
    """Writes the inputs of each physics call to a tape. `observed` ends an observation's calls."""

    def __init__(self, body: str) -> None:
        self.tape: Tape = [[]]
        self.saw_loading = False
        self._body = body

    def loaded(self, model: mujoco.MjModel) -> None:
        self.saw_loading |= ObjectParts.find(model, self._body) is not None

    def physics(
        self, name: str, model: mujoco.MjModel, data: mujoco.MjData, call: Callable[[], Any]
    ) -> Any:
        if parts := ObjectParts.find(model, self._body):
            self.tape[-1].append(Call(name, get_state(model, data), parts.read()))
        return call()

    def adopt(self, model: mujoco.MjModel) -> None:
        """A recording changes nothing in the model."""

    def observed(self) -> None:
        self.tape.append([])


class TapePlayer:
    """Repeats a tape, with the object perturbed for the observations in `perturbed_rows`."""

    def __init__(
        self, body: str, tape: Tape, perturbation: Perturbation, perturbed_rows: set[int]
    ) -> None:
        self._body, self._perturbation, self._perturbed_rows = body, perturbation, perturbed_rows
        self._tape = [deque(calls) for calls in tape]
        self._row = 0
        # By id; the values keep the keyed objects alive.
        self._true: dict[int, tuple[ObjectParts, Parameters]] = {}
        self._disguises: dict[tuple[int, int], Disguise] = {}

    def loaded(self, model: mujoco.MjModel) -> None:
        """Perturb a model from the start, so that values cached from it are perturbed too."""
        if id(model) not in self._true and (parts := ObjectParts.find(model, self._body)):
            self._true[id(model)] = parts, parts.read()
            if self._row in self._perturbed_rows:
                parts.perturb(self._perturbation)

    adopt = loaded

    def physics(
        self, name: str, model: mujoco.MjModel, data: mujoco.MjData, call: Callable[[], Any]
    ) -> Any:
        self.loaded(model)
        if id(model) not in self._true:
            return call()
        parts, recorded = self._true[id(model)][0], self._next(name)
        key = id(model), id(data)
        if key not in self._disguises:
            self._disguises[key] = Disguise(parts, data, self._perturbation)
        self._disguises[key].take_off()
        parts.write(recorded.parameters)
        self._true[id(model)] = parts, recorded.parameters
        set_state(model, data, recorded.state)
        result = call()
        if self._row in self._perturbed_rows:
            self._disguises[key].put_on()
        return result

    def observed(self) -> None:
        if self._tape[self._row]:
            raise DivergedError
        self._row += 1
        if self._row not in self._perturbed_rows:
            self.restore()

    def restore(self) -> None:
        """Leave every model and data with their true values."""
        for disguise in self._disguises.values():
            disguise.take_off()
        for parts, parameters in self._true.values():
            parts.write(parameters)

    def _next(self, name: str) -> Call:
        calls = self._tape[self._row]
        if not calls or calls[0].name != name:
            raise DivergedError
        return calls.popleft()
