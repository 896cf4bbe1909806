"""What each bundled part did when its id was given out, kept in values/ID.json.

A case plays a part and gives named quantities, each with the tolerance that covers other processors
and library versions.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

FOLDER = Path(__file__).with_name("values")
EXACT = 1e-7  # Values are kept to nine digits.


class Quantity(NamedTuple):
    values: ArrayLike
    tolerance: float = EXACT
    """Absolute up to a value of 1, and relative beyond."""


Quantities = dict[str, Quantity]
Cases = Mapping[str, Callable[[], Quantities]]
Golden = dict[str, list[float]]


def recorded(part_id: str, folder: Path = FOLDER) -> dict[str, Golden]:
    """By case. Empty for an id that has no values."""
    path = folder / f"{part_id}.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def record(part_id: str, cases: Cases, folder: Path = FOLDER) -> list[str]:
    """Keep the values of the cases that have none yet, and give their names."""
    kept = recorded(part_id, folder)
    new = [name for name in cases if name not in kept]
    if not new:
        raise FileExistsError(
            f"{part_id} has its values, and they are never replaced. If the part has changed, "
            "give it a new id (see src/robotrial/parts.py), and record that."
        )
    for name in new:
        kept[name] = {
            key: [float(f"{value:.9g}") for value in np.ravel(quantity.values).astype(float)]
            for key, quantity in cases[name]().items()
        }
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(kept[name])}" for name in kept)
    (folder / f"{part_id}.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
    return new


def differences(found: Quantities, golden: Golden) -> Iterator[str]:
    yield from (f"{name} is new or gone" for name in sorted(found.keys() ^ golden.keys()))
    for name in sorted(found.keys() & golden.keys()):
        now, then = np.ravel(found[name].values).astype(float), np.array(golden[name])
        allowed = found[name].tolerance * np.maximum(1, np.abs(then))
        if len(now) != len(then):
            yield f"{name} has {len(now)} values, and had {len(then)}"
        elif len(off := np.flatnonzero(~(np.abs(now - then) <= allowed))):
            yield f"{name}[{off[0]}] is {now[off[0]]:.9g}, and was {then[off[0]]:.9g}"
