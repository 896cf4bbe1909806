"""The water's velocity over an episode: a steady current, and eddies on top of it.

The eddies are larger than the vehicle, so all of its links meet the same flow. Along each axis they
are one sine wave in each of three octaves, with the amplitudes of Kolmogorov's -5/3 spectrum.
"""

import math

import numpy as np

from robotrial.envs.underwater.compiling import compiled_in_place

LONGEST_PERIOD_S, OCTAVES = 16.0, 3
AMPLITUDE, FREQUENCY, PHASE = range(3)


def draw_eddies(random: np.random.Generator) -> np.ndarray:
    """(3 axes, octaves, 3): each wave's amplitude, frequency (rad/s) and phase. The speed along
    each axis has an RMS of 1."""
    octaves = np.arange(OCTAVES) + random.uniform(size=(3, OCTAVES))
    frequencies = 2 * math.pi / LONGEST_PERIOD_S * 2**octaves
    amplitudes = frequencies ** (-1 / 3)
    amplitudes /= np.sqrt((amplitudes**2).sum(1, keepdims=True) / 2)
    phases = random.uniform(0, 2 * math.pi, (3, OCTAVES))
    # Rounded, so that every machine's powers give the same start.
    return np.stack([amplitudes, frequencies, phases], axis=-1).round(9)


@compiled_in_place
def stir(
    current: np.ndarray, eddies: np.ndarray, rms_m_s: float, time_s: float, flow: np.ndarray
) -> None:
    """Set `flow` to the water's velocity and acceleration at this time."""
    for axis in range(3):
        flow[axis], flow[3 + axis] = current[axis], 0.0
        for wave in range(OCTAVES):
            speed, frequency = (
                rms_m_s * eddies[axis, wave, AMPLITUDE],
                eddies[axis, wave, FREQUENCY],
            )
            angle = frequency * time_s + eddies[axis, wave, PHASE]
            flow[axis] += speed * math.sin(angle)
            flow[3 + axis] += speed * frequency * math.cos(angle)
