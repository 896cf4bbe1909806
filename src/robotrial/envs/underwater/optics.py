"""What water does to an image: it absorbs light on the way, red first, and adds a haze of its own.

Each pixel is J exp(-a r) + B (1 - exp(-b r)) in linear light, for a surface of colour J at range r
(Akkaynak and Treibitz, CVPR 2018). The coefficients are illustrative, and not measured.
"""

import math
from typing import NamedTuple

import mujoco
import numpy as np

# For red, green and blue, at a turbidity of 0 and of 1: WasserMan's "coastal" and "harbor" water.
ATTENUATION_PER_M = np.array([(0.55, 0.23, 0.16), (1.20, 0.72, 0.54)], np.float32)
BACKSCATTER_PER_M = np.array([(0.30, 0.24, 0.20), (0.82, 0.66, 0.54)], np.float32)
HAZE = np.array([(0.015, 0.075, 0.085), (0.025, 0.090, 0.080)], np.float32)
GAMMA = 2.2
BRIGHTNESS = (0.5, 1.3)
LOWEST_SUN_RAD = 0.8  # From overhead. Refraction keeps sunlight under water within 0.85 rad.
MOTTLING = 0.09  # The standard deviation of a weathered surface's shade.

_LINEAR = (np.arange(256, dtype=np.float32) / 255) ** GAMMA


class Light(NamedTuple):
    """One episode's water and daylight."""

    turbidity: float
    brightness: float
    sun: np.ndarray
    """The direction in which its light travels."""


def draw_light(random: np.random.Generator) -> Light:
    turbidity, brightness = random.uniform(), random.uniform(*BRIGHTNESS)
    slant, heading = random.uniform(0, [LOWEST_SUN_RAD, 2 * math.pi])
    across = math.sin(slant)
    sun = across * math.cos(heading), across * math.sin(heading), -math.cos(slant)
    return Light(turbidity, brightness, np.array(sun))


def through_water(pixels: np.ndarray, range_m: np.ndarray, light: Light) -> np.ndarray:
    """A uint8 image, (height, width, 3), as it looks from the given range of each pixel."""
    attenuation, backscatter, haze = (
        clear + np.float32(light.turbidity) * (murky - clear)
        for clear, murky in (ATTENUATION_PER_M, BACKSCATTER_PER_M, HAZE)
    )
    back = -range_m[..., None]
    seen = _LINEAR[pixels] * np.exp(back * attenuation) + haze * (1 - np.exp(back * backscatter))
    shown = np.minimum(light.brightness * seen, 1) ** (1 / GAMMA)
    return np.asarray(255 * shown + 0.5, np.uint8)


def weather(model: mujoco.MjModel) -> None:
    """Replace the checkerboard of the seabed and the wall with blotches."""
    tiles = model.texture("tiles")
    side, first = int(tiles.width[0]), int(tiles.adr[0])
    shade = np.random.default_rng(0).uniform(size=(side, side))
    for axis in (0, 1) * 2:  # A blur that wraps round, so that the tiles have no seams.
        shade = np.sum([np.roll(shade, shift, axis) for shift in range(-3, 4)], axis=0)
    shade = 0.85 + MOTTLING * (shade - shade.mean()) / shade.std()
    channels = int(tiles.nchannel[0])
    texels = np.repeat((255 * shade.clip(0, 1)).astype(np.uint8), channels)
    model.tex_data[first : first + len(texels)] = texels
