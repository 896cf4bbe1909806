"""Turn what an environment returns into a trace and a start state."""

import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, chain
from typing import Any

import numpy as np

from robotrial.errors import InputError
from robotrial.evidence.hashing import digest, value_digest
from robotrial.evidence.models import find_mujoco
from robotrial.evidence.starts import AFTER_WARMUP, Start, is_ignored, is_info
from robotrial.evidence.traces import ACTION_TYPE, GIVEN, LEFT_OUT, WIDEST, Array, Trace
from robotrial.observations import LazyObservation
from robotrial.running.environments import Env

MOST_VALUES = 1024  # in a matrix that is no image, and in a start field that is stored in full
WIDEST_START = 4096  # values that a start stores in full of the state, and again of the info
MOST_HASHES = 256  # fields of a start beyond those that each get a hash of their own
LONGEST_TEXT = 200
_PLAIN = frozenset((bool, int, float, np.bool_, np.float32, np.float64, np.int32, np.int64))
_MUJOCO_STATE = ("qpos", "qvel", "act", "mocap_pos", "mocap_quat")


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Nested tables and tuples of a space, flattened to dotted names."""
    if isinstance(value, LazyObservation):
        value = value.eager  # The rest is images, which no trace keeps.
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(f"{name}.{key}", inner)
    elif isinstance(value, tuple | list) and _has_parts(name, value):
        for position, inner in enumerate(value):
            yield from leaves(f"{name}.{position}", inner)
    else:
        yield name, value


def _has_parts(name: str, value: tuple[Any, ...] | list[Any]) -> bool:
    """A Tuple space has parts. So has any other sequence that is no plain array of numbers."""
    if isinstance(value, tuple) and not name.startswith("info"):
        return True
    try:
        return np.asarray(value).dtype.kind not in "biuf"
    except (ValueError, TypeError):
        return True


def is_image(value: Any) -> bool:
    """Whether a value is a picture or another large matrix, which no trace keeps."""
    shape: tuple[int, ...] = getattr(value, "shape", ())
    pixels = len(shape) == 3 and value.dtype == np.uint8 and {shape[0], shape[2]} & {1, 3, 4}
    return bool(pixels) or (len(shape) >= 2 and math.prod(shape) > MOST_VALUES)


class Recorder:
    """Copies everything as it comes, since environments and policies reuse their buffers.

    Of the observation and of the info, it keeps the narrowest parts that fit into `WIDEST` values.
    `bounded` is false for a study that was frozen under format 1, whose rules may read any part.
    """

    def __init__(self, observation: Any, info: Mapping[str, Any], bounded: bool = True) -> None:
        self._widest = WIDEST if bounded else sys.maxsize
        is_array = type(observation) is np.ndarray and observation.dtype.kind != "U"
        self._is_flat = is_array and observation.size <= self._widest and not is_image(observation)
        self._has_text = False
        self._left_out: set[str] = set()
        self._not_finite: str | None = None
        """Says where a part that is left out was first not finite."""
        self._observations: list[Any] = []
        self._actions: list[Any] = []
        self._infos: list[dict[str, Any]] = []
        self._signals: list[tuple[float, bool, bool]] = []
        self._has_matrices = not self._is_flat and any(_float_matrices(observation))
        self._holed: set[str] = set()
        """The matrices of the last observation that are not finite."""
        self._tolerated: set[str] = set()
        self.observe(observation, 0.0, False, False, info)
        # NaN at the reset stands for "not measured yet".
        self._infos[0] = {key: value for key, value in self._infos[0].items() if value == value}

    def act(self, action: Any) -> None:
        if self._holed:
            self._tolerated |= self._holed
        self._actions.append(
            action.copy() if type(action) is np.ndarray else _copy("action", action)
        )

    def observe(
        self, observation: Any, reward: Any, ended: Any, cut: Any, info: Mapping[str, Any]
    ) -> None:
        flat = self._is_flat
        if self._has_matrices:
            self._holed = {n for n, a in _float_matrices(observation) if not np.isfinite(a).all()}
        self._observations.append(
            np.array(observation) if flat else self._narrowed(_copy("observation", observation))
        )
        self._signals.append(
            (reward if type(reward) is float else _one(reward), bool(ended), bool(cut))
        )
        if not info:
            self._infos.append({})
            return
        plain = _PLAIN.issuperset(map(type, info.values()))
        scalars = dict(info) if plain else _scalars(info)
        if not plain and str in map(type, scalars.values()):
            self._has_text = True
        if len(scalars) > self._widest:
            kept = self._fitting_info([scalars])
            scalars = {key: scalars[key] for key in kept}
        self._infos.append(scalars)

    def _narrowed(self, parts: dict[str, Array]) -> dict[str, Array]:
        if not self._left_out and sum(map(_width, parts.values())) <= self._widest:
            return parts
        kept = self._fitting({name: _width(part) for name, part in parts.items()})
        self._inspect(parts, len(self._observations))
        return {name: part for name, part in parts.items() if name in kept}

    def _inspect(self, parts: dict[str, Array], row: int) -> None:
        """Those that are left out, since no later check will see them."""
        for name, part in parts.items():
            if name in self._left_out and part.dtype.kind == "f" and not np.isfinite(part).all():
                where = f"step {row}" if row else "the reset"
                self._not_finite = self._not_finite or f"{name} is not finite at {where}."

    def _fitting(self, widths: Mapping[str, int]) -> set[str]:
        """A part that does not fit once is left out of every row."""
        fresh = {name: width for name, width in widths.items() if name not in self._left_out}
        kept = _narrowest(fresh, self._widest)
        self._left_out.update(widths.keys() - kept)
        return kept

    def _fitting_info(self, rows: list[dict[str, Any]]) -> list[str]:
        """The keys to keep, in their order. Of equally wide ones, the least nested go first."""
        widths: dict[str, int] = {}
        for key, value in chain.from_iterable(row.items() for row in rows):
            widths[key] = max(widths.get(key, 1), len(value) if isinstance(value, str) else 1)
        ranked = sorted(widths, key=lambda key: (key != "is_success", str(key).count(".")))
        kept = self._fitting({f"info.{key}": widths[key] for key in ranked})
        return [key for key in widths if f"info.{key}" in kept]

    def require_finite(self) -> None:
        """Of the last observation, for a robot that must not act on it otherwise."""
        if self._not_finite:
            raise InputError(self._not_finite)
        for name, (value,) in _by_name("observation", self._observations[-1:]):
            if value.dtype.kind == "f" and not np.isfinite(value).all():
                raise InputError(f"{name} is not finite at step {len(self._actions)}.")

    def require_sound(self) -> None:
        """After a non-finite action: was it the fault of a matrix that no trace keeps? Not if the
        policy has acted on one with holes before, as it may on a depth image."""
        for name in sorted(self._holed - self._tolerated):
            raise InputError(
                f"{name} is not finite at step {len(self._actions)}, and nor is the action on it. "
                "If such holes are usual, fill them in a wrapper."
            )

    def trace(self) -> Trace:
        rewards, terminated, truncated = map(np.array, zip(*self._signals, strict=True))
        columns = {"reward": rewards, "terminated": terminated, "truncated": truncated}
        for name, values in _by_name("action", self._actions):
            columns[name] = _stack(name, [np.zeros_like(values[0]), *values])
            if len({value.dtype for value in values}) > 1:
                columns[ACTION_TYPE + name] = np.array(["", *(v.dtype.name for v in values)])
        columns |= self._observation_columns()
        keys = list(dict.fromkeys(chain.from_iterable(self._infos)))
        if self._left_out or len(keys) * (LONGEST_TEXT if self._has_text else 1) > self._widest:
            keys = self._fitting_info(self._infos)
        for key in keys:
            columns |= _info_column(f"info.{key}", [info.get(key) for info in self._infos])
        for whole in sorted({name.partition(".")[0] for name in self._left_out}):
            columns[LEFT_OUT + whole] = np.ones(len(rewards), bool)
        return Trace.from_columns({column_name(name): column for name, column in columns.items()})

    def _observation_columns(self) -> dict[str, Array]:
        rows = _by_name("observation", self._observations)
        seen = {name: _stack(name, values) for name, values in rows if name not in self._left_out}
        if self._is_flat:
            return seen
        # A column of text is as wide as its longest, so the parts may fit in each row and not here.
        kept = self._fitting({name: _width(column[:1]) for name, column in seen.items()})
        for row, parts in enumerate(self._observations if self._left_out else ()):
            self._inspect(parts, row)
        if self._not_finite:
            raise InputError(self._not_finite)
        return {name: column for name, column in seen.items() if name in kept}


def _width(part: Array) -> int:
    """In values. A character counts as one."""
    return part.size * (part.itemsize // 4 if part.dtype.kind == "U" else 1)


def _narrowest(widths: Mapping[str, int], most: int) -> set[str]:
    """As many as fit together. Of equally wide ones, the first."""
    ranked = sorted(widths, key=widths.__getitem__)
    totals = accumulate(widths[name] for name in ranked)
    return {name for name, total in zip(ranked, totals, strict=True) if total <= most}


def _float_matrices(observation: Any) -> Iterator[tuple[str, Array]]:
    large = (pair for pair in leaves("observation", observation) if is_image(pair[1]))
    return ((name, a) for name, a in large if isinstance(a, np.ndarray) and a.dtype.kind == "f")


def start_state(
    env: Env,
    observation: Any,
    info: Mapping[str, Any],
    ignores: Collection[str],
    bounded: bool = True,
) -> Start:
    """What is measured before the first command.

    An environment that takes a warm-up step says so with `info["warmup_steps"]`, and gives its
    state from before that step in `info["start"]`.
    """
    fields = dict((*leaves("observation", observation), *leaves("info", info)))
    if simulator := find_mujoco(env):
        fields |= {f"mujoco.{name}": getattr(simulator[1], name) for name in _MUJOCO_STATE}
    has_state = bool(simulator) or "start" in info
    late = AFTER_WARMUP if info.get("warmup_steps") else ""
    if late and "start" not in info:
        raise InputError('info has "warmup_steps" but no "start", the state before the warm-up.')
    start: Start = {}
    for name, value in fields.items():
        # An echo of the seed would make every start look distinct, and rendering varies by machine.
        if name in ("info.seed", "info.reset_seed") or (has_state and is_image(value)):
            continue
        if (field := _start_field(name, value, ignores)) is not None:
            start[("" if name.startswith("info.start") else late) + field[0]] = field[1]
    if not bounded or sum(map(len, start.values())) <= WIDEST_START:
        return start
    told = {key: value for key, value in start.items() if is_info(key.removeprefix(AFTER_WARMUP))}
    state = {key: value for key, value in start.items() if key not in told}
    return _abridged(state, ignores) | _abridged(told, ignores)


def _abridged(start: Start, ignores: Collection[str]) -> Start:
    """The narrowest fields in full, and a hash of each of the others. If those are too many, all
    that have one origin share a hash, such as `info.others`."""
    kept = _narrowest({key: len(value) for key, value in start.items()}, WIDEST_START)
    if len(start) - len(kept) <= MOST_HASHES:
        return {key: value if key in kept else value_digest(value) for key, value in start.items()}
    others: defaultdict[str, Start] = defaultdict(dict)
    for key, value in start.items():
        if key not in kept and not is_ignored(key, ignores):
            is_nested = key.startswith((AFTER_WARMUP, "info.start."))
            others[".".join([*key.split(".")[: 1 + is_nested], "others"])][key] = value
    hashes: Start = {key: value_digest(fields) for key, fields in others.items()}
    return {key: value for key, value in start.items() if key in kept} | hashes


def _start_field(
    name: str, value: Any, ignores: Collection[str]
) -> tuple[str, list[float] | str] | None:
    if isinstance(value, str):
        return name, value if len(value) <= LONGEST_TEXT else digest(value.encode())
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    if array.dtype.kind == "U":
        return _start_field(name, repr(array.tolist()), ignores)
    if array.dtype.kind not in "biuf" or not array.size:
        return None
    key = name + (f"[{'x'.join(map(str, array.shape))}]" if array.ndim > 1 else "")
    if array.size > MOST_VALUES or is_image(array):
        return key, digest(array.tobytes())
    if np.isfinite(array).all():
        return key, (array.astype(float).ravel() + 0.0).tolist()  # Adding zero turns -0.0 to 0.0.
    if is_ignored(name, ignores):
        return None
    raise InputError(
        f"{name} is not finite at the reset. If it is no part of the start state, add "
        f'start_ignores = ["{name}"].'
    )


def _copy(name: str, value: Any) -> dict[str, Array]:
    value = value.eager if type(value) is LazyObservation else value
    if type(value) is dict and all(map(_is_vector, value.values())):  # The usual case, quickly.
        return {f"{name}.{key}": part.copy() for key, part in value.items()}
    arrays = ((key, np.array(leaf)) for key, leaf in leaves(name, value) if not is_image(leaf))
    return {key: array for key, array in arrays if array.dtype.kind in "biufU"}


def _is_vector(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind == "f"


def _one(reward: Any) -> float:
    return float(reward.item() if hasattr(reward, "item") else reward)


def _scalars(info: Mapping[str, Any]) -> dict[str, Any]:
    scalars = {}
    for name, value in leaves("info", info):
        if hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1:
            value = value.item()
        if isinstance(value, int | float | str):
            scalars[name.removeprefix("info.")] = (
                value[:LONGEST_TEXT] if isinstance(value, str) else value
            )
    return scalars


def _by_name(name: str, rows: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    if rows and not isinstance(rows[0], dict):
        yield name, rows
    elif rows:
        yield from ((key, [row.get(key) for row in rows]) for key in rows[0])


def _stack(name: str, values: list[Any]) -> Array:
    try:
        column = np.array(values)
    except ValueError:
        column = np.array(None)
    if column.dtype.kind not in "biufU":
        raise InputError(f"{name} changes its shape or type within an episode. Keep it the same.")
    return column


def _info_column(name: str, values: list[Any]) -> dict[str, Array]:
    present = np.array([value for value in values if value is not None])
    if present.dtype.kind not in "biufU":
        return {}
    if len(present) == len(values):
        return {name: present}
    given = np.array([value is not None for value in values])
    column = np.zeros(len(values), dtype=present.dtype)
    column[given] = present
    return {name: column, GIVEN + name: given}


def column_name(name: str) -> str:
    """A name as a trace file's header can hold it, which is in Latin-1."""
    return name.encode("latin-1", "backslashreplace").decode("latin-1")
