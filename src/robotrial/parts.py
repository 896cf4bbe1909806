"""The bundled parts that a study can put under test, each with the id of its behaviour.

A freeze records the ids of the parts that a study uses, and no hash of their source. So the source
may be tidied freely, but a change in what a part does needs a new id. tests/golden sees to that.
"""

from collections.abc import Iterable

PARTS = {
    "robotrial.envs.drawer": "drawer-v0",
    "robotrial.envs.pick_place": "pick-place-v0",
    "robotrial.envs.underwater.env": "underwater-v0",
    "robotrial.latency.schedulers": "schedulers-v0",
    "robotrial.learn.flow": "flow-v0",
    # Training imports the first. A freeze for an operator names a policy, and does not build it.
    **dict.fromkeys(("robotrial.learn.networks", "robotrial.learn.policy"), "baselines-v0"),
}
"""By the module, or package, whose import shows that a study uses the part."""


def parts_used(modules: Iterable[str]) -> tuple[str, ...]:
    """The ids of the parts among these imported modules."""
    names = [f"{module}." for module in modules]
    used = (id_ for home, id_ in PARTS.items() if any(n.startswith(f"{home}.") for n in names))
    return tuple(dict.fromkeys(used))
