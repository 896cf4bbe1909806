"""Find a quantity that reset draws, keeps in a variable of its own, and puts in the observation.

Perturbing the simulator cannot reach such a copy. Across seeds, though, it follows the true value.
"""

from collections.abc import Iterator

import numpy as np

from robotrial.checks.environment.leaks.quantities import MODEL_FIELDS, VELOCITY, ObjectParts
from robotrial.checks.environment.subject import SEEDS, start
from robotrial.checks.environment.values import Snapshot, components, snapshot
from robotrial.evidence.models import find_mujoco
from robotrial.running.environments import Env

UNEXPLAINED_VARIANCE = 1e-8  # Allows for float32 rounding, and nothing more.
FEWEST_DEVIATING_SEEDS = 4  # With fewer, two rare events could coincide by chance.


def followed_quantities(env: Env, body: str) -> dict[str, list[str]]:
    """For each quantity, the components of the first observation that are linear in it."""
    observations, truths = [], []
    for seed in SEEDS:
        observations.append(snapshot(start(env, seed).observation, "observation"))
        truths.append(_quantities(env, body))
    seen, followed = _stacked(observations), {}
    for quantity, values in _stacked(truths).items():
        places = [
            place
            for series in _varying(values)
            for name, array in seen.items()
            for place in components(name, _linear_in(array, series))
        ]
        if places:
            followed[quantity] = list(dict.fromkeys(places))
    return followed


def _quantities(env: Env, body: str) -> Snapshot:
    """The object's true quantities at present, each as one vector."""
    found = find_mujoco(env)  # Some environments build a new model at every reset.
    parts = found and ObjectParts.find(found[0], body)
    if not found or not parts:
        return {}
    parameters = parts.read()
    values = {VELOCITY: found[1].qvel[parts.rows["dof"]]}
    for quantity, fields in MODEL_FIELDS.items():
        if fields:
            values[quantity] = np.concatenate([parameters[field].ravel() for field in fields])
    return values


def _stacked(rows: list[Snapshot]) -> Snapshot:
    """The numeric values that every seed has in one shape, with seeds along the first axis."""
    return {
        name: np.array([row[name] for row in rows], np.float64)
        for name, first in rows[0].items()
        if first.dtype.kind in "biuf"
        and all(name in row and row[name].shape == first.shape for row in rows)
    }


def _varying(values: np.ndarray) -> Iterator[np.ndarray]:
    """The values of each component that varies over the seeds, and their logarithms if any."""
    for series in values.T:
        if np.count_nonzero(series != np.median(series)) >= FEWEST_DEVIATING_SEEDS:
            yield series
            if (series > 0).all():
                yield np.log(series)


def _linear_in(array: np.ndarray, series: np.ndarray) -> np.ndarray:
    """A mask of the components of `array` that are a linear function of `series` over the seeds."""
    x, y = series - series.mean(), array - array.mean(axis=0)
    explained = np.tensordot(x, y, axes=1) ** 2
    total = (x @ x) * (y**2).sum(axis=0)
    varies = np.ptp(array, axis=0) > 0
    return np.asarray(varies & (explained > (1 - UNEXPLAINED_VARIANCE) * total))
