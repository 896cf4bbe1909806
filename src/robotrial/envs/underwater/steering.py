"""The terms in which a task writes its expert: what it sees, and where it wants the tool."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from robotrial.envs.actions import OPEN, SHUT

FINGERTIP_M = 0.015  # Beyond the tool point.
STAND_OFF_M = 0.08
IN_PLACE_M = 0.006
FIRM_GRASP_N = 5.0
HOVER_M, NEAR_M, OVERHEAD_M = 0.2, 0.45, 0.06


class Goal(NamedTuple):
    position: np.ndarray
    jaw: float
    pitch: float = 0.0
    """In rad. Positive points the tool down."""
    roll: float = 0.0
    """In rad. At zero the jaw opens along y."""
    squared: bool = True
    """Whether the tool turns with a fixture that the reset has turned."""


@dataclass
class View:
    """The privileged state, which the expert refreshes before it asks the plan for a goal."""

    tool: np.ndarray = field(default_factory=lambda: np.zeros(3))
    handle: np.ndarray = field(default_factory=lambda: np.zeros(3))
    pitch: float = 0.0
    roll: float = 0.0
    jaw: float = 0.0
    info: dict[str, Any] = field(default_factory=dict)

    @property
    def angle(self) -> float:
        """How far a mechanism that turns has turned, in rad."""
        return math.radians(self.info["progress_deg"])


def funnelled(view: View, goal: Goal) -> Goal:
    """Stand off along the tool's axis, and close in as the tool lines up."""
    axis = np.array([math.cos(goal.pitch), 0.0, -math.sin(goal.pitch)])
    error = goal.position - view.tool
    aside_m = math.hypot(*(error - (error * axis).sum() * axis))
    askew_rad = math.hypot(goal.pitch - view.pitch, goal.roll - view.roll)
    stand_off_m = 2 * max(0.0, aside_m - IN_PLACE_M) + 0.2 * max(0.0, askew_rad - 0.1)
    return goal._replace(position=goal.position - min(STAND_OFF_M, stand_off_m) * axis)


def cruise(view: View, pitch: float, roll: float = 0.0) -> Iterator[Goal]:
    """Travel to above a distant handle. The tool points at it, so the camera keeps it in view, and
    turns for the grasp only once the camera could tell how the handle lies."""
    while (away_m := math.dist(view.tool[:2], view.handle[:2])) > OVERHEAD_M:
        bearing, near = math.atan2(view.tool[2] - view.handle[2], away_m), away_m < NEAR_M
        above = view.handle + np.array([0, 0, HOVER_M])
        yield Goal(above, OPEN, min(pitch, bearing), roll * near, squared=near)


def grasp(
    view: View,
    offset_m: tuple[float, float, float] = (0, 0, 0),
    opening: float = OPEN,
    pitch: float = 0.0,
    roll: float = 0.0,
) -> Iterator[Goal]:
    """Reach the handle, and shut the jaw on it."""
    while math.dist(view.tool, view.handle + offset_m) > IN_PLACE_M:
        yield funnelled(view, Goal(view.handle + offset_m, opening, pitch, roll))
    while min(view.info["finger_a_n"], view.info["finger_b_n"]) < FIRM_GRASP_N:
        yield Goal(view.handle + offset_m, SHUT, pitch, roll)


def swung(point: np.ndarray, pivot: np.ndarray, axis: tuple[float, ...], rad: float) -> np.ndarray:
    """A point turned about a unit axis through the pivot (Rodrigues' formula)."""
    unit, arm = np.array(axis), point - pivot
    along = (arm * unit).sum() * unit
    across = np.cross(unit, arm)
    return np.asarray(pivot + along + (arm - along) * math.cos(rad) + across * math.sin(rad))
