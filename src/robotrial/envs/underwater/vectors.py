"""Three-vectors and quaternions as tuples, which compiled code keeps in registers."""

import math

import numpy as np

from robotrial.envs.underwater.compiling import shared

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
Quaternion = tuple[float, float, float, float]  # x, y, z, w


@shared
def within(value: float, limit: float) -> float:
    return min(limit, max(-limit, value))


@shared
def three(table: np.ndarray, row: int, first: int) -> Vector:
    return table[row, first], table[row, first + 1], table[row, first + 2]


@shared
def nine(table: np.ndarray, row: int, first: int) -> Matrix:
    return three(table, row, first), three(table, row, first + 3), three(table, row, first + 6)


@shared
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@shared
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@shared
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@shared
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@shared
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@shared
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@shared
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@shared
def transposed(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@shared
def applied(m: Matrix, v: Vector) -> Vector:
    return dot(m[0], v), dot(m[1], v), dot(m[2], v)


@shared
def mixed(weights: Vector, rows: Matrix) -> Vector:
    return applied(transposed(rows), weights)


@shared
def rotation_vector(imaginary: Vector, real: float) -> Vector:
    """The rotation vector of the shorter turn that a quaternion of any length stands for."""
    sine = length(imaginary)
    angle = math.copysign(2 * math.atan2(sine, abs(real)), real)
    return scaled(imaginary, angle / sine if sine > 0 else 0.0)
