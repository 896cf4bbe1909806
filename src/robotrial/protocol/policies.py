"""What each kind of policy takes from the tables around it, and which are privileged."""

import re
from typing import Any

from robotrial.errors import suggest
from robotrial.protocol.fields import is_reference, is_server
from robotrial.protocol.merging import Written, place_of
from robotrial.protocol.places import ProtocolError, dotted
from robotrial.protocol.schema import EXPERT

BUILT_IN_POLICIES = {"constant": ("action",), "expert": (), "random": ()}  # with their arguments

_LEARNED = ("policy_args", "checkpoint", "runs", "demos", "train")
# The underwater tasks, by any spelling that Gymnasium takes.
_PRIVILEGED = re.compile(
    r"([\w.]+:)?robotrial/"
    r"(PressButton|RotateValve|OpenHatch|CollectShell|PushSlider|PullLever)(-v\d+)?"
)


def privilege(values: dict[str, Any], written: Written) -> dict[str, Any]:
    """An expert that reads the simulator's state is a reference, whether or not one says so."""
    if values.get("policy") != EXPERT or not _PRIVILEGED.fullmatch(values.get("env", "")):
        return {}
    if values.get("reference") is False:
        raise ProtocolError(
            place_of(written, "reference"),
            f"the expert of {values['env']} reads state that no policy sees, so it is always a "
            "reference: evidence that the task is feasible, not a baseline. Remove this key.",
        )
    return {"reference": True}


def for_policy(written: Written) -> Written:
    """A built-in control does not inherit what other tables say about the learned policies."""
    policy, table = written["policy",]
    if is_server(policy):
        _check_served(written)
    if is_reference(policy) or is_server(policy):
        return written
    if policy not in BUILT_IN_POLICIES:
        raise ProtocolError(
            (*table, "policy"),
            f'"{policy}" is not a policy. Write "file.py:Name" or "openpi://host:port", or name '
            f"a built-in. {suggest(policy, BUILT_IN_POLICIES)}",
        )
    accepted = [("policy_args", name) for name in BUILT_IN_POLICIES[policy]]
    kept: Written = {}
    for key, (value, source) in written.items():
        if key[0] not in _LEARNED or key[:2] in accepted:
            kept[key] = (value, source)
        elif source == table or table == ("setup",):
            takes = "".join(f' It takes "{dotted(name)}".' for name in accepted)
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
