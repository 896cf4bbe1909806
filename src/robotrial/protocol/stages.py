"""What a protocol's stages and counters must satisfy. Each of them names a metric."""

from collections.abc import Collection

from robotrial.errors import InputError
from robotrial.protocol.metrics import (
    FAILURE_MODE,
    MOST_STAGES,
    PROGRESS,
    STAGE_COLUMN,
    mode_metric,
    python_metrics,
)
from robotrial.protocol.places import Place, ProtocolError
from robotrial.protocol.schema import Protocol
from robotrial.protocol.steps import StepRule


def check_stages(protocol: Protocol, reserved: Collection[str]) -> None:
    """`reserved` are the names that no metric of this study may have."""
    if len(protocol.stages) > MOST_STAGES:
        raise ProtocolError(("stages",), f"more than the limit of {MOST_STAGES}. Join some.")
    for name, rule in () if protocol.operator else protocol.stages.items():
        try:
            StepRule.parse(rule)
        except InputError as error:
            raise ProtocolError(
                ("stages", name),
                f"{error} Without [operator], a stage is a step rule, such as "
                '"info.height > 0.05".',
            ) from None
    for name in python_metrics(protocol.metrics) if protocol.operator else ():
        raise ProtocolError(
            ("metrics", name),
            "only `verify --replay` can check a metric in Python, and a robot's trials are never "
            "replayed. Compute the value in the environment's info, and name it as a channel.",
        )
    _check_names(protocol, reserved)


def _check_names(protocol: Protocol, reserved: Collection[str]) -> None:
    operator = protocol.operator
    made = {STAGE_COLUMN + name: "[stages]" for name in protocol.stages}
    made |= dict.fromkeys((PROGRESS, f"amended_{PROGRESS}") if made else (), "[stages]")
    if operator and operator.failure_modes:
        modes = (FAILURE_MODE, *map(mode_metric, operator.failure_modes))
        made |= dict.fromkeys(modes, "failure_modes")
    earlier: list[Place] = [
        *((table, name) for table in ("factors", "metrics", "diagnostics")
          for name in getattr(protocol, table)),
        *(("operator", "blocked_by", name) for name in (operator.blocked_by if operator else ())),
    ]  # fmt: skip
    for place in earlier:
        if maker := made.get(str(place[-1])):
            raise ProtocolError(place, f'{maker} gives the name "{place[-1]}" too. Choose another.')
    taken = {*reserved, *made, *(place[-1] for place in earlier)}
    own: list[tuple[str, Place]] = [(name, ("stages", name)) for name in protocol.stages]
    own += [(name, ("operator", "counters")) for name in (operator.counters if operator else ())]
    for name, place in own:
        if name in taken:
            raise ProtocolError(place, f'the name "{name}" is taken. Choose another.')
        taken.add(name)
