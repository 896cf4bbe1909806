"""Buoyancy, drag and added mass on each wetted body (Fossen 2011, chapters 4 and 6).

Added mass goes into MuJoCo's inertia matrix, as J' A J. As a force from differenced acceleration
it would be unstable, since in heave it exceeds the vehicle's own mass.

Numba's cache does not see changes in other files, so compiled code here uses nothing from them.
"""

from collections.abc import Mapping

import mujoco
import numpy as np
from numba import njit

from robotrial.envs.underwater.hydrodynamics import WATER_KG_M3, Wetted

# Where each group of coefficients begins in a body's row.
LIFT, ABOVE, ADDED, LINEAR, QUADRATIC = 0, 1, 2, 8, 14
# And in its row of indices: its id, its tree's root, the number of degrees of freedom that move
# it, and then each of those with the start of its row in the inertia matrix.
BODY, ROOT, COUNT, CHAIN = 0, 1, 2, 3

Vector = tuple[float, float, float]


def coefficient_table(model: mujoco.MjModel, bodies: Mapping[str, Wetted]) -> np.ndarray:
    rows = []
    for name, body in bodies.items():
        neutral = body.volume_m3 is None
        displaced_kg = model.body(name).mass[0] if neutral else WATER_KG_M3 * (body.volume_m3 or 0)
        lift_n = -model.opt.gravity[2] * displaced_kg
        rows.append(
            [lift_n, body.buoyancy_above_m, *body.added_mass, *body.linear, *body.quadratic]
        )
    return np.array(rows, float)


def index_table(model: mujoco.MjModel, bodies: Mapping[str, Wetted]) -> np.ndarray:
    table = np.zeros((len(bodies), CHAIN + 2 * model.nv), np.int64)
    for row, name in zip(table, bodies, strict=True):
        body = model.body(name)
        chain = [int(body.dofadr[0] + body.dofnum[0] - 1)]
        while (parent := int(model.dof_parentid[chain[0]])) >= 0:
            chain.insert(0, parent)
        pairs = [index for dof in chain for index in (dof, model.M_rowadr[dof])]
        row[: CHAIN + len(pairs)] = body.id, body.rootid[0], len(chain), *pairs
    return table


@njit(cache=True, inline="always")
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(cache=True, inline="always")
def _into(frame: np.ndarray, body: int, v: Vector) -> Vector:
    """A world vector along a body's axes."""
    return (
        frame[body, 0] * v[0] + frame[body, 3] * v[1] + frame[body, 6] * v[2],
        frame[body, 1] * v[0] + frame[body, 4] * v[1] + frame[body, 7] * v[2],
        frame[body, 2] * v[0] + frame[body, 5] * v[1] + frame[body, 8] * v[2],
    )


@njit(cache=True, inline="always")
def _at_body(
    motion: np.ndarray, row: int, offset: Vector, frame: np.ndarray, body: int, out: np.ndarray
) -> None:
    """MuJoCo's motion vector (turning first, about the tree's centre) as a body's six-vector."""
    turning = motion[row, 0], motion[row, 1], motion[row, 2]
    x, y, z = _cross(turning, offset)
    linear = motion[row, 3] + x, motion[row, 4] + y, motion[row, 5] + z
    out[0], out[1], out[2] = _into(frame, body, linear)
    out[3], out[4], out[5] = _into(frame, body, turning)


@njit(cache=True)
def immerse(
    indices: np.ndarray,
    coefficients: np.ndarray,
    current: np.ndarray,
    qvel: np.ndarray,
    cdof: np.ndarray,
    cdof_dot: np.ndarray,
    xmat: np.ndarray,
    xipos: np.ndarray,
    subtree_com: np.ndarray,
    inertia: np.ndarray,
    force: np.ndarray,
) -> None:
    """Add the water to `force` (qfrc_applied) and `inertia` (M), after `mj_step1`."""
    work = np.empty((len(qvel) + 4, 6))
    velocity, drift, wrench, scaled, jacobian = work[0], work[1], work[2], work[3], work[4:]
    for link in range(len(indices)):
        body, root, count = indices[link, BODY], indices[link, ROOT], indices[link, COUNT]
        offset = (
            xipos[body, 0] - subtree_com[root, 0],
            xipos[body, 1] - subtree_com[root, 1],
            xipos[body, 2] - subtree_com[root, 2],
        )
        work[:2] = 0.0
        for a in range(count):
            dof = indices[link, CHAIN + 2 * a]
            _at_body(cdof, dof, offset, xmat, body, jacobian[a])
            for k in range(6):
                velocity[k] += jacobian[a, k] * qvel[dof]
                drift[k] += cdof_dot[dof, k] * qvel[dof]
        _at_body(work, 1, offset, xmat, body, drift)  # The acceleration when qacc is zero.
        flow = _into(xmat, body, (current[0], current[1], current[2]))
        up = xmat[body, 6], xmat[body, 7], xmat[body, 8]
        _wrench(coefficients[link], velocity, drift, flow, up, wrench)

        has_added_mass = coefficients[link, ADDED] > 0
        for a in range(count):
            dof, start = indices[link, CHAIN + 2 * a], indices[link, CHAIN + 2 * a + 1]
            for k in range(6):
                force[dof] += jacobian[a, k] * wrench[k]
                scaled[k] = jacobian[a, k] * coefficients[link, ADDED + k]
            for b in range(a + 1 if has_added_mass else 0):
                entry = 0.0
                for k in range(6):
                    entry += scaled[k] * jacobian[b, k]
                inertia[start + b] += entry


@njit(cache=True, inline="always")
def _wrench(
    c: np.ndarray, nu: np.ndarray, drift: np.ndarray, flow: Vector, up: Vector, out: np.ndarray
) -> None:
    """All but the part of the added mass that follows qacc, along the body's axes."""
    v, w = (nu[0] - flow[0], nu[1] - flow[1], nu[2] - flow[2]), (nu[3], nu[4], nu[5])
    momentum = c[ADDED] * v[0], c[ADDED + 1] * v[1], c[ADDED + 2] * v[2]
    spin = c[ADDED + 3] * w[0], c[ADDED + 4] * w[1], c[ADDED + 5] * w[2]
    turned_flow = _cross(w, flow)  # A steady current changes as seen from a turning body.
    swept, gyroscopic, munk = _cross(w, momentum), _cross(w, spin), _cross(v, momentum)
    righting = _cross((0.0, 0.0, c[ABOVE] * c[LIFT]), up)
    for k in range(3):
        drag = (c[LINEAR + k] + c[QUADRATIC + k] * abs(v[k])) * v[k]
        out[k] = c[LIFT] * up[k] - drag - swept[k] - c[ADDED + k] * (drift[k] + turned_flow[k])
        drag = (c[LINEAR + 3 + k] + c[QUADRATIC + 3 + k] * abs(w[k])) * w[k]
        out[3 + k] = righting[k] - drag - gyroscopic[k] - munk[k] - c[ADDED + 3 + k] * drift[3 + k]
