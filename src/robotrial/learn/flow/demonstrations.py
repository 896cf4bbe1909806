"""The flow policy's training data: expert episodes with mishaps, which show how to recover.

Each is cut into examples, of an observation and the chunk of actions that followed it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from robotrial.envs.contracts import TARGET_RADIUS_M
from robotrial.envs.pick_place import observation as layout
from robotrial.envs.pick_place.belt import BeltSchedule
from robotrial.envs.pick_place.control import ACTION_MODES
from robotrial.envs.pick_place.env import PickPlaceEnv
from robotrial.errors import InputError
from robotrial.learn.flow.checkpoint import FlowSettings
from robotrial.learn.flow.coordinates import HORIZON

BELT_SPEEDS_M_S = (0.0, 0.1, 0.15, 0.2)
PACES = (0.8, 1.2)  # As with people, no two demonstrations are equally fast.
WOBBLE_M, WOBBLE_MEMORY = 0.001, 0.8  # Nor is a hand quite steady: an AR(1) error on each goal.
SHUTTLE_M = 0.15
MISS_CHANCE = 0.4
STRAY_CHANCE = 0.6
LATEST_STRAY_STEP = 44  # About when the expert lets go of the cube.
PATIENCE_STEPS = 90  # An episode is dropped if the expert needs longer after the last mishap.

Look = Callable[[], np.ndarray]
"""Gives a copy of the present observation."""

STRAY_STEPS = 6
STRAY_M = 0.012  # The largest standard deviation of a stray step, along each axis.
FUMBLE_CHANCE = 0.3
MISAIM_M = np.array([0.008, 0.035, 0.0])  # Standard deviations. The belt runs along y.
AIMING_STEPS, CLOSING_STEPS, BLIND_STEPS = 40, 3, 20
HALF_CUBE_M = 0.015


class Examples(NamedTuple):
    """Observations, each with the chunk of actions that the expert took from it on."""

    observations: np.ndarray  # (samples, 28)
    chunks: np.ndarray  # (samples, HORIZON, 4)


def demonstrate(settings: FlowSettings) -> Examples:
    """Record the expert's episodes, and give the examples of those that succeed."""
    envs = [PickPlaceEnv(settings.action_mode, speed) for speed in BELT_SPEEDS_M_S]
    pairs = []
    for reset in range(settings.first_reset, settings.first_reset + settings.episodes):
        random = np.random.default_rng([settings.seed, reset])
        pairs += ExpertEpisode(envs[reset % len(envs)], reset, random).record()
    if not pairs:
        raise InputError(f"The expert failed all {settings.episodes} episodes. Ask for more.")
    observations, chunks = zip(*pairs, strict=True)
    return Examples(np.array(observations), np.array(chunks))


class Shuttle(BeltSchedule):
    """A belt that keeps each speed until it runs out of travel.

    Chunks that held changes of speed would teach the policy to invent such changes.
    """

    def _draw_spell(self) -> list[float]:
        speed = self._random.uniform(-self._bound_m_s, self._bound_m_s)
        room_m = SHUTTLE_M - self._position_m * np.sign(speed)
        steps = room_m / max(abs(speed) * self._period_s, SHUTTLE_M / PATIENCE_STEPS)
        if steps < 1:  # No room in that direction.
            return self._draw_spell()
        return [speed] * int(steps)


class ExpertEpisode:
    """One episode of the expert, with mishaps on the way.

    It is kept as stretches between the mishaps. No chunk spans two, so only recovery is taught.
    """

    def __init__(self, env: PickPlaceEnv, reset: int, random: np.random.Generator) -> None:
        self._env, self._random = env, random
        self._expert = env.make_expert(random.uniform(*PACES))
        self._observation, _ = env.reset(seed=reset)
        env.belt = Shuttle(env.belt.seed, env.belt_speed, env.dt)
        self._placed = False
        self._wobble_m = np.zeros(3)
        self._stretches: list[list[tuple[np.ndarray, np.ndarray]]] = [[]]

    def record(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Pairs of an observation and a chunk. There are none if the expert fails."""
        env, random = self._env, self._random
        if random.random() < MISS_CHANCE:
            self._suffer(miss(env, self._look, random))
        while random.random() < STRAY_CHANCE and not self._placed:
            self._work(int(random.integers(LATEST_STRAY_STEP)))
            self._suffer(stray(env, self._look, random))
        for _ in range(PATIENCE_STEPS):
            self._work(1)
            if self._placed:
                self._work(HORIZON - 1)
                return list(self._pairs())
        return []

    def _look(self) -> np.ndarray:
        return self._observation.copy()

    def _step(self, action: np.ndarray) -> None:
        """Take an action. A change of the belt's speed under a loose cube ends the stretch."""
        belt = self._env.data.actuator("belt").ctrl
        speed_before = belt.item()
        self._observation, *_, info = self._env.step(action)
        if (
            belt.item() != speed_before
            and not info["pads_touching"]
            and info["target_distance"] > TARGET_RADIUS_M
        ):
            self._stretches.append([])
        self._placed = info["is_success"]

    def _work(self, steps: int) -> None:
        """Let the expert act for so many steps, and keep them in the present stretch."""
        for _ in range(steps):
            action = self._wobbled(self._expert(self._observation))
            self._stretches[-1].append((self._observation, action))
            self._step(action)

    def _wobbled(self, action: np.ndarray) -> np.ndarray:
        fresh = self._random.normal(0.0, WOBBLE_M * (1 - WOBBLE_MEMORY**2) ** 0.5, 3)
        self._wobble_m = WOBBLE_MEMORY * self._wobble_m + fresh
        mode, setpoint = ACTION_MODES[self._env.action_mode], self._observation[layout.SETPOINT]
        return mode.action(mode.goal(action[:3], setpoint) + self._wobble_m, setpoint, action[3])

    def _suffer(self, mishap: Iterator[np.ndarray]) -> None:
        """Take the actions of a mishap without keeping them, and begin a new stretch."""
        for action in mishap:
            self._step(action)
        self._stretches.append([])

    def _pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for stretch in self._stretches:
            actions = np.array([action for _, action in stretch])
            for start in range(len(stretch) - HORIZON + 1):
                yield stretch[start][0], actions[start : start + HORIZON]


def stray(env: PickPlaceEnv, look: Look, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Stall or drift in a straight line, sometimes with the gripper's command reversed."""
    move = random.normal(0.0, STRAY_M * random.random(), 3)
    gripper = look()[layout.GRIPPER_COMMAND] * (-1 if random.random() < FUMBLE_CHANCE else 1)
    for _ in range(random.integers(1, STRAY_STEPS, endpoint=True)):
        setpoint = look()[layout.SETPOINT]
        yield ACTION_MODES[env.action_mode].action(setpoint + move, setpoint, gripper)


def miss(env: PickPlaceEnv, look: Look, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Grasp beside the cube, then carry on for a while as if it were in the jaws."""
    expert, error, closed = env.make_expert(), random.normal(0.0, MISAIM_M), 0
    for _ in range(AIMING_STEPS):
        believed = look()
        believed[layout.CUBE] += error
        action = expert(believed)
        yield action
        if action[-1] < 0:
            closed += 1
        if closed == CLOSING_STEPS:
            break
    for _ in range(random.integers(BLIND_STEPS)):
        believed = look()
        believed[layout.CUBE], believed[layout.HALF_OPENING] = believed[layout.TOOL], HALF_CUBE_M
        yield expert(believed)
