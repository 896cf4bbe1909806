import numpy as np
import polars
from scipy.stats import norm

from robotrial.extensions import IntervalMethod


def push(env, force=1.0):
    """A policy kind for MountainCar: push the way that the car is moving."""
    dtype = env.action_space.dtype
    return lambda observation: np.array([np.copysign(force, observation[1])], dtype)


def adjusted_wald(only_first, only_second, pairs, *, confidence, design_effect):
    """An interval for paired outcomes, with one win added to each side."""
    n = pairs / design_effect + 2
    first, second = (only_first / design_effect + 1) / n, (only_second / design_effect + 1) / n
    half = norm.ppf((1 + confidence) / 2) * np.sqrt((first + second - (first - second) ** 2) / n)
    return np.maximum(first - second - half, -1), np.minimum(first - second + half, 1)


ADJUSTED_WALD = IntervalMethod(
    name="adjusted Wald",
    citation="the adjusted Wald interval for pairs",
    design="paired",
    function=adjusted_wald,
)


def read_ticks(path):
    """A results format: one + or - a trial."""
    if path.suffix == ".ticks":
        return polars.DataFrame({"success": [mark == "+" for mark in path.read_text().strip()]})
    return None
