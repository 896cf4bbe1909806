"""How each body meets the water. Six-vectors are surge, sway, heave, roll, pitch and yaw."""

import math
from dataclasses import dataclass, replace

WATER_KG_M3 = 1025.0
CROSS_FLOW_DRAG, END_ON_DRAG = 1.1, 1.0  # Coefficients of a round rod.

Six = tuple[float, float, float, float, float, float]
NONE: Six = (0, 0, 0, 0, 0, 0)


@dataclass(frozen=True)
class Wetted:
    """Diagonal coefficients, along the body's axes and about its centre of mass."""

    volume_m3: float | None = None
    """None for a neutral body, which displaces its own mass."""
    buoyancy_above_m: float = 0.0
    added_mass: Six = NONE  # kg, kg m2
    linear: Six = NONE  # N s/m, N m s/rad
    quadratic: Six = NONE  # N s2/m2, N m s2/rad2


NOMINAL = Wetted(
    buoyancy_above_m=0.035,
    added_mass=(5.5, 12.7, 14.6, 0.12, 0.12, 0.20),
    linear=(4, 6, 7, 0.20, 0.25, 0.30),
    quadratic=(18, 32, 38, 0.8, 1.0, 1.2),
)
# von Benzon et al. 2022, J. Mar. Sci. Eng. 10(12):1898, Table A1, as quoted by WasserMan.
PUBLISHED = replace(
    NOMINAL,
    added_mass=(6.36, 7.12, 18.68, 0.189, 0.135, 0.222),
    linear=(13.7, 0, 33, 0, 0.8, 0),
    quadratic=(141, 217, 190, 1.19, 0.47, 1.5),
)
COEFFICIENTS = {
    "nominal": NOMINAL,
    "published_damping": replace(PUBLISHED, added_mass=NOMINAL.added_mass),
    "published_added_mass": replace(NOMINAL, added_mass=PUBLISHED.added_mass),
    "published_both": PUBLISHED,
}


def rod(length_m: float, radius_m: float) -> Wetted:
    """A neutral rod along x, by strip theory. Its ends carry the added mass of a disc."""
    across = WATER_KG_M3 * math.pi * radius_m**2 * length_m
    along = WATER_KG_M3 * 8 / 3 * radius_m**3
    turning = across * length_m**2 / 12
    side_on = WATER_KG_M3 * CROSS_FLOW_DRAG * radius_m * length_m
    end_on = WATER_KG_M3 * END_ON_DRAG * math.pi * radius_m**2 / 2
    sweeping = side_on * length_m**3 / 32
    return Wetted(
        added_mass=(along, across, across, 0, turning, turning),
        quadratic=(end_on, side_on, side_on, 0, sweeping, sweeping),
    )


ARM = {
    "turret": rod(0.03, 0.024),  # As long as it is wide, so its axis does not matter.
    "upper_arm": rod(0.14, 0.02),
    "forearm": rod(0.09, 0.02),
    "hand": rod(0.061, 0.02),
    "finger_a": rod(0.09, 0.007),
    "finger_b": rod(0.09, 0.007),
}
