"""The `policy` of a condition: which names exist, what each takes, and which are references."""

import re
from collections.abc import Iterable
from typing import Any

from robotrial.errors import joined, suggest
from robotrial.extensions import POLICIES, declaration, installed
from robotrial.protocol.fields import is_kind, is_server
from robotrial.protocol.merging import Written, place_of
from robotrial.protocol.places import ProtocolError, dotted
from robotrial.protocol.schema import EXPERT, OPEN_LOOP

CONTROLS = {
    "constant": ("action",),
    EXPERT: (),
    OPEN_LOOP: ("actions", "demonstrator", "resets"),
    "random": (),
}
"""The kinds that inherit nothing about learned policies, each with the `policy_args` that it
takes. They are listed here so that a protocol resolves alike whatever is installed."""

_OF_LEARNED_POLICIES = ("policy_args", "checkpoint", "runs", "demos", "train")
_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)@(\w[\w.-]*)", re.ASCII)


def hub_model(checkpoint: str) -> tuple[str, str] | None:
    """The model and revision of a checkpoint that is written `OWNER/NAME@REVISION`."""
    found = _ON_HUB.fullmatch(checkpoint)
    return (found[1], found[2]) if found else None


def require_installed(conditions: Iterable[Written]) -> None:
    """Refuse a draft that names an unknown kind. A frozen study opens without its kinds."""
    for written in conditions:
        policy, table = written.get(("policy",), ("", ()))
        if is_kind(policy) and policy not in installed(POLICIES):
            raise ProtocolError(
                (*table, "policy"),
                f'"{policy}" is not a policy. Write "file.py:Name" or "openpi://host:port", or '
                f"name an installed kind. {suggest(policy, installed(POLICIES))}",
            )


def privilege(values: dict[str, Any], written: Written) -> dict[str, Any]:
    """The keys to add to a setup: `reference`, where it runs an expert that its environment
    declares to be privileged."""
    declared = declaration(values.get("env", "")) if values.get("policy") == EXPERT else None
    if not (declared and declared.privileged_expert):
        return {}
    if values.get("reference") is False:
        raise ProtocolError(
            place_of(written, "reference"),
            f"the expert of {values['env']} reads state that no policy sees, so it is always a "
            "reference: evidence that the task is feasible, not a baseline. Remove this key.",
        )
    return {"reference": True}


def for_policy(written: Written) -> Written:
    """The keys that apply to a condition's policy. A control drops those that other tables give
    for the learned policies, and refuses those that were written for the control itself."""
    policy, table = written["policy",]
    if is_server(policy):
        _check_served(written)
    if policy not in CONTROLS:
        return written
    accepted = [("policy_args", name) for name in CONTROLS[policy]]
    kept: Written = {}
    for key, (value, source) in written.items():
        if key[0] not in _OF_LEARNED_POLICIES or key[:2] in accepted:
            kept[key] = (value, source)
        elif source == table or table == ("setup",):
            names = joined(f'"{dotted(name)}"' for name in accepted)
            takes = f" It takes {names}." if accepted else ""
            raise ProtocolError(
                (*source, *key), f'the built-in policy "{policy}" has no use for this.{takes}'
            )
    return kept


def _check_served(written: Written) -> None:
    for key, (_, place) in written.items():
        if key[0] in ("checkpoint", "runs"):
            raise ProtocolError(
                (*place, *key),
                "a server loads its own weights, so a hash taken here would prove nothing. Set "
                "this only in levels that load it, and give each served checkpoint its own level.",
            )
