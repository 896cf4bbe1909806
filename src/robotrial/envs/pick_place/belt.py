"""The belt's speed over an episode."""

import numpy as np

FASTEST_M_S = 0.3
TRAVEL_M = 0.12  # How far the belt aims to go either way from its start.
SPELL_STEPS = (10, 30)  # Shortest and longest time between changes of speed.
RAMP_STEPS = 3  # Gentle enough that friction holds the cube through a reversal at full speed.


class BeltSchedule:
    """Spells of random length and speed, without end. Nothing but the arguments affects them.

    Each speed is uniform over those within the bound that end the spell within the belt's travel.
    """

    def __init__(self, seed: int, bound_m_s: float, period_s: float) -> None:
        self.seed = seed
        self._random = np.random.default_rng(seed)
        self._bound_m_s, self._period_s = bound_m_s, period_s
        self._position_m = self._speed_m_s = 0.0
        self._spell: list[float] = []

    def next_speed(self) -> float:
        """The belt's speed for the coming control step, in m/s."""
        if not self._spell:
            self._spell = self._draw_spell()
        self._speed_m_s = self._spell.pop(0)
        self._position_m += self._speed_m_s * self._period_s
        return self._speed_m_s

    def _draw_spell(self) -> list[float]:
        steps = int(self._random.integers(*SPELL_STEPS, endpoint=True))
        blend = np.minimum(np.arange(1, steps + 1) / RAMP_STEPS, 1.0)
        fading = self._speed_m_s * (1 - blend)
        room_m = np.array([-TRAVEL_M, TRAVEL_M]) - self._position_m - fading.sum() * self._period_s
        low, high = np.clip(
            room_m / (blend.sum() * self._period_s), -self._bound_m_s, self._bound_m_s
        )
        speeds: list[float] = (fading + self._random.uniform(low, high) * blend).tolist()
        return speeds
