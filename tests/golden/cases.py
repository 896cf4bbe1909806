"""The cases of each part, by the part's present id."""

import gymnasium

from golden import environments, policies, schedulers
from robotrial.parts import part_ids, parts_used

PARTS = part_ids()


def _part_of(spec):
    module = spec.entry_point.partition(":")[0]
    if version := spec.kwargs.get("version"):
        module = f"robotrial.envs.underwater.tasks.v{version}"
    return next(iter(parts_used([module])), None)


ENVIRONMENTS = {
    name: _part_of(spec)
    for name, spec in gymnasium.registry.items()
    if spec.namespace == "robotrial"
}
"""The part of each registered environment, or None."""

CASES = {part_id: {} for part_id in PARTS.values()}
CASES[PARTS["robotrial.latency.schedulers"]] |= schedulers.CASES
CASES[PARTS["robotrial.learn.flow"]] |= policies.FLOW_CASES
CASES[PARTS["robotrial.learn.networks"]] |= policies.BASELINE_CASES
for _name, _part_id in ENVIRONMENTS.items():
    if _part_id:
        CASES[_part_id] |= environments.cases(_name)
