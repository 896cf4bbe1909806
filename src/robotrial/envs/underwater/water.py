"""Buoyancy, drag and added mass on each wetted body (Fossen 2011, chapters 4 and 6).

Added mass goes into MuJoCo's inertia matrix, as J' A J. As a force from differenced acceleration
it would be unstable, since in heave it exceeds the vehicle's own mass.
"""

from collections.abc import Mapping

import mujoco
import numpy as np

from robotrial.envs.underwater.compiling import shared
from robotrial.envs.underwater.hydrodynamics import WATER_KG_M3, Wetted
from robotrial.envs.underwater.vectors import (
    Matrix,
    Vector,
    applied,
    cross,
    dot,
    minus,
    mixed,
    nine,
    plus,
    scaled,
    three,
    times,
    transposed,
)

# Where each group of coefficients begins in a body's row.
LIFT, ABOVE, ADDED, LINEAR, QUADRATIC = 0, 1, 2, 8, 14
# The columns of the tree: for each degree of freedom, its parent, the start of its row in the
# inertia matrix, and that row's length; the wetted body that it is the last to move, that body's
# row of coefficients, and its root.
PARENT, ROW, LENGTH, BODY, LINK, ROOT = range(6)
DRY = -1
GRAVITY_M_S2 = 9.81  # MuJoCo's default, which rov.xml keeps.
# The scratch space of each degree of freedom begins with a symmetric matrix, as its three blocks
# of 3 x 3: turning, coupling (turning by moving) and moving.
TURNING, COUPLING, MOVING, WRENCH, DRIFT, SCRATCH = 0, 9, 18, 27, 33, 39

Motion = tuple[Vector, Vector]  # The turning part, then the moving one.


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


def tree_table(model: mujoco.MjModel, bodies: Mapping[str, Wetted]) -> np.ndarray:
    table = np.full((model.nv, 6), DRY, np.int64)
    table[:, :BODY] = np.column_stack([model.dof_parentid, model.M_rowadr, model.M_rownnz])
    for link, body in enumerate(map(model.body, bodies)):
        table[body.dofadr[0] + body.dofnum[0] - 1, BODY:] = body.id, link, body.rootid[0]
    return table


@shared
def immerse(
    tree: np.ndarray,
    coefficients: np.ndarray,
    current: Vector,
    surge: Vector,
    scratch: np.ndarray,
    kinematics: tuple[np.ndarray, ...],
    inertia: np.ndarray,
    force: np.ndarray,
) -> None:
    """Add the water to `force` (qfrc_applied) and `inertia` (M), after `mj_step1`. `current` and
    `surge` are the water's velocity and acceleration.

    As in MuJoCo, spatial vectors have their turning part first and refer to the tree's centre, so
    each joint carries the plain sum of the bodies beyond it (Featherstone 2008, section 6.2).
    """
    qvel, cvel, cdof, cdof_dot, xmat, xipos, subtree_com = kinematics
    for dof in range(len(tree)):
        for k in range(DRIFT):
            scratch[dof, k] = 0.0
        parent = tree[dof, PARENT]
        for k in range(6):  # The acceleration when qacc is zero.
            inherited = scratch[parent, DRIFT + k] if parent >= 0 else 0.0
            scratch[dof, DRIFT + k] = inherited + cdof_dot[dof, k] * qvel[dof]

    for dof in range(len(tree) - 1, -1, -1):
        body, link, root = tree[dof, BODY], tree[dof, LINK], tree[dof, ROOT]
        if body != DRY:
            offset = minus(three(xipos, body, 0), three(subtree_com, root, 0))
            axes = transposed(nine(xmat, body, 0))
            arms = cross(offset, axes[0]), cross(offset, axes[1]), cross(offset, axes[2])
            velocity = _at_body(axes, arms, three(cvel, body, 0), three(cvel, body, 3))
            drift = _at_body(axes, arms, three(scratch, dof, DRIFT), three(scratch, dof, DRIFT + 3))
            flow, up = applied(axes, current), three(xmat, body, 6)
            twist, push = _wrench(
                coefficients, link, velocity, drift, flow, applied(axes, surge), up
            )
            _add(scratch, dof, WRENCH, plus(mixed(twist, axes), mixed(push, arms)))
            _add(scratch, dof, WRENCH + 3, mixed(push, axes))
            mass, moment = three(coefficients, link, ADDED), three(coefficients, link, ADDED + 3)
            _add_outer(scratch, dof, TURNING, moment, axes, axes)
            _add_outer(scratch, dof, TURNING, mass, arms, arms)
            _add_outer(scratch, dof, COUPLING, mass, arms, axes)
            _add_outer(scratch, dof, MOVING, mass, axes, axes)

        w, v = three(cdof, dof, 0), three(cdof, dof, 3)
        force[dof] += dot(w, three(scratch, dof, WRENCH)) + dot(v, three(scratch, dof, WRENCH + 3))
        coupling = nine(scratch, dof, COUPLING)
        spin = plus(applied(nine(scratch, dof, TURNING), w), applied(coupling, v))
        momentum = plus(mixed(w, coupling), applied(nine(scratch, dof, MOVING), v))
        above, parent = dof, tree[dof, PARENT]
        for entry in range(tree[dof, ROW] + tree[dof, LENGTH] - 1, tree[dof, ROW] - 1, -1):
            inertia[entry] += dot(spin, three(cdof, above, 0)) + dot(
                momentum, three(cdof, above, 3)
            )
            above = tree[above, PARENT]
        for k in range(DRIFT if parent >= 0 else 0):
            scratch[parent, k] += scratch[dof, k]


@shared
def _wrench(
    c: np.ndarray,
    link: int,
    velocity: Motion,
    drift: Motion,
    flow: Vector,
    surge: Vector,
    up: Vector,
) -> Motion:
    """Along a body's axes: all but the part of the added mass that follows qacc."""
    w, v = velocity[0], minus(velocity[1], flow)
    # Even a steady current changes for a body that turns.
    v_dot = minus(plus(drift[1], cross(w, flow)), surge)
    mass, moment, lift = three(c, link, ADDED), three(c, link, ADDED + 3), c[link, LIFT]
    momentum, spin = times(mass, v), times(moment, w)
    resistance = plus(_drag(c, link, 0, v), plus(times(mass, v_dot), cross(w, momentum)))
    coriolis = plus(cross(w, spin), cross(v, momentum))
    restraint = plus(_drag(c, link, 3, w), plus(times(moment, drift[0]), coriolis))
    # The pressure that holds the water up, and accelerates it, acts on the body in its place.
    buoyancy = scaled(plus(up, scaled(surge, 1 / GRAVITY_M_S2)), lift)
    righting = cross((0.0, 0.0, c[link, ABOVE]), buoyancy)
    return minus(righting, restraint), minus(buoyancy, resistance)


@shared
def _drag(c: np.ndarray, link: int, first: int, v: Vector) -> Vector:
    quadratic = times(three(c, link, QUADRATIC + first), (abs(v[0]), abs(v[1]), abs(v[2])))
    return times(plus(three(c, link, LINEAR + first), quadratic), v)


@shared
def _at_body(axes: Matrix, arms: Matrix, turning: Vector, moving: Vector) -> Motion:
    return applied(axes, turning), plus(applied(axes, moving), applied(arms, turning))


@shared
def _add_outer(table: np.ndarray, row: int, first: int, w: Vector, a: Matrix, b: Matrix) -> None:
    """Add a' diag(w) b."""
    x, y, z = transposed(a)
    _add(table, row, first, mixed(times(w, x), b))
    _add(table, row, first + 3, mixed(times(w, y), b))
    _add(table, row, first + 6, mixed(times(w, z), b))


@shared
def _add(table: np.ndarray, row: int, first: int, v: Vector) -> None:
    table[row, first] += v[0]
    table[row, first + 1] += v[1]
    table[row, first + 2] += v[2]
