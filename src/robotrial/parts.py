"""The bundled parts that a study can put under test, each with the id of its behaviour.

A freeze records the ids of the parts that a study uses, and no hash of their source. So the source
may be tidied freely, but a change in what a part does needs a new id. tests/golden sees to that.
The ids of environments are in envs/__init__.py, and those of learned policies in learn/parts.py.
"""

from collections.abc import Iterable, Mapping
from functools import cache

from robotrial import extensions


@cache
def part_ids() -> Mapping[str, str]:
    """Each id, by the module or package whose import shows that a study uses the part."""
    beside_the_stack = [
        extensions.load(extensions.PARTS, name) for name in extensions.installed(extensions.PARTS)
    ]
    ids = {"robotrial.latency.schedulers": "schedulers-v0"}
    for declared in beside_the_stack:
        ids |= declared
    return dict(sorted(ids.items()))


def part_id(name: str) -> str:
    """The present id of a part, as "drawer-v0" for "drawer"."""
    return next(id_ for id_ in part_ids().values() if id_.rpartition("-")[0] == name)


def parts_used(modules: Iterable[str]) -> tuple[str, ...]:
    """The ids of the parts among these imported modules."""
    names = [f"{module}." for module in modules]
    homes = part_ids().items()
    used = (id_ for home, id_ in homes if any(n.startswith(f"{home}.") for n in names))
    return tuple(dict.fromkeys(used))
