"""Find the shapes of the boundaries that take the fewest trials, on the normal model.

    python benchmarks/stopping_shapes.py

Prints the numbers of `EARLY` in stats/sequential/normal.py. docs/stopping-design.md has the method.
"""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import ndtri

from robotrial.stats.sequential.normal import Shape, crossings

LEVEL, POWER = 0.025, 0.8
SHARES = np.arange(1, 27) / 26
LARGEST_CAP = 1.40  # times the fixed design's size
EFFECTS = (1.0, 0.0, 2.0)  # times the effect that the study has power for
WEIGHTS = (1.0, 1.0, 0.5)  # of the logarithms of the mean sizes at those effects


def sizes(numbers: np.ndarray) -> tuple[float, list[float]]:
    """The cap and the mean sizes, as multiples of the fixed design's size. Nothing is rounded, so
    that they are smooth in the shapes."""
    support, futility = Shape(*numbers[:3])(SHARES), Shape(*numbers[3:])(SHARES)
    never = np.full(len(SHARES), -np.inf)
    scale = brentq(lambda c: crossings(SHARES, c * support, never)[0].sum() - LEVEL, 1.9, 7)

    def stops(drift: float, effect: float) -> tuple[np.ndarray, np.ndarray]:
        lower = drift * np.sqrt(SHARES) - (drift - scale) * futility
        return crossings(SHARES, scale * support, lower, drift * effect)

    drift = brentq(lambda drift: stops(drift, 1)[0].sum() - POWER, scale, 12, xtol=1e-7)
    cap = (drift / (ndtri(POWER) - ndtri(LEVEL))) ** 2
    return cap, [cap * float(sum(stops(drift, effect)) @ SHARES) for effect in EFFECTS]


def cost(numbers: np.ndarray) -> float:
    cap, means = sizes(numbers)
    return float(np.log(means) @ WEIGHTS + 50 * max(cap - LARGEST_CAP, 0) ** 2)


if __name__ == "__main__":
    limits = [(0.25, 0.7), (-0.3, 1), (0.3, 1.5), (0.2, 0.8), (0, 3), (0.3, 1.5)]
    start = np.array([0.45, 0.1, 0.6, 0.45, 1.5, 0.8])
    best = minimize(cost, start, method="SLSQP", bounds=limits, options={"eps": 3e-3}).x.round(2)
    cap, means = sizes(best)
    print(f"support {best[:3]}, futility {best[3:]}: cap {cap:.3f}, means {np.round(means, 3)}")
