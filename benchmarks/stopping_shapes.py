"""Find the shapes of the boundaries that take the fewest trials, on the normal model.

    python benchmarks/stopping_shapes.py

Prints the numbers of `EARLY` in stats/sequential/normal.py. docs/stopping-design.md has the method.
"""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import ndtri

from robotrial.stats.sequential.normal import Shape, crossings

LEVEL, POWER = 0.025, 0.8
LOOKS = (25, 125)
LARGEST_CAP = 1.41  # times the fixed design's size
EFFECTS = (1.0, 0.0, 2.0)  # times the effect that the study has power for
WEIGHTS = (1.0, 1.5, 0.2)  # of the logarithms of the mean sizes at those effects


def sizes(numbers: np.ndarray, looks: int) -> tuple[float, list[float]]:
    """The cap and the mean sizes, as multiples of the fixed design's size. Nothing is rounded, so
    that they are smooth in the shapes."""
    shares = np.arange(1, looks + 1) / looks
    support, futility = Shape(*numbers[:3])(shares), Shape(*numbers[3:])(shares)
    never = np.full(len(shares), -np.inf)
    scale = brentq(
        lambda c: crossings(shares, c * support, never)[0].sum() - LEVEL, 1.9, 5, xtol=1e-7
    )

    def stops(drift: float, effect: float) -> tuple[np.ndarray, np.ndarray]:
        lower = drift * np.sqrt(shares) - (drift - scale) * futility
        return crossings(shares, scale * support, lower, drift * effect)

    drift = brentq(lambda drift: stops(drift, 1)[0].sum() - POWER, scale, 8, xtol=1e-7)
    cap = (drift / (ndtri(POWER) - ndtri(LEVEL))) ** 2
    return cap, [cap * float(sum(stops(drift, effect)) @ shares) for effect in EFFECTS]


def cost(numbers: np.ndarray) -> float:
    found = (sizes(numbers, looks) for looks in LOOKS)
    return sum(
        np.log(means) @ WEIGHTS + 50 * max(cap - LARGEST_CAP, 0) ** 2 for cap, means in found
    )


if __name__ == "__main__":
    limits = [(0.25, 0.7), (-0.3, 1), (0.3, 1.5), (0.2, 0.8), (0, 3), (0.2, 1.5)]
    start = np.array([0.35, 0.35, 0.55, 0.4, 1.3, 0.45])
    options = {"eps": 3e-3, "ftol": 1e-5}
    best = minimize(cost, start, method="SLSQP", bounds=limits, options=options).x.round(2)
    print(f"support {best[:3]}, futility {best[3:]}")
    for looks in LOOKS:
        cap, means = sizes(best, looks)
        print(f"{looks} looks: a cap of {cap:.3f} times the fixed size, means {np.round(means, 3)}")
