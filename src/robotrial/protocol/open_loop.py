"""The arguments of the built-in policy `open-loop`, which replays one recorded episode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from robotrial.errors import InputError
from robotrial.protocol.conditions import Condition
from robotrial.protocol.fields import is_server
from robotrial.protocol.merging import merge, place_of
from robotrial.protocol.places import ProtocolError
from robotrial.protocol.resets import format_resets, parse_resets
from robotrial.protocol.schema import EXPERT, OPEN_LOOP, Protocol, Setup

SPARE_RESETS = "800000-800009"


@dataclass(frozen=True)
class Source:
    """Where the episode comes from: a file of `actions`, or else the first success of the
    `demonstrator` on `resets`."""

    actions: str | None
    demonstrator: str
    resets: tuple[int, ...]

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        actions, demonstrator = arguments.get("actions"), arguments.get("demonstrator", EXPERT)
        if actions is not None and (len(arguments) > 1 or not isinstance(actions, str)):
            raise InputError(
                'give policy_args.actions alone, as in actions = "episode.npy". Or remove it, and '
                "the policy records an episode of its own."
            )
        if not isinstance(demonstrator, str) or demonstrator in ("", OPEN_LOOP):
            raise InputError(
                f'{demonstrator!r:.80} cannot demonstrate. Write "{EXPERT}" or "file.py:Name".'
            )
        if is_server(demonstrator):
            raise InputError(
                "a server cannot demonstrate. Give its episode as policy_args.actions."
            )
        resets = () if actions else parse_resets(arguments.get("resets", SPARE_RESETS))
        return cls(actions, demonstrator, resets)


def check_open_loop(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """Refuse an open-loop control that would record on a test reset, or on a real robot."""
    controls = [condition for condition in conditions if condition.setup.policy == OPEN_LOOP]
    tested = {reset for c in conditions for reset in c.setup.resets} if controls else set()
    for condition in controls:
        try:
            _check(condition.setup, tested)
        except InputError as error:
            key = "policy_args" if condition.setup.policy_args else "policy"
            place = place_of(merge(protocol, condition.levels), key)
            raise ProtocolError(place, str(error)) from None


def _check(setup: Setup, tested: set[int]) -> None:
    source = Source.of(setup.policy_args)
    if source.resets and setup.clock == "wall":
        raise InputError(
            "recording an episode would move the robot outside a trial. Give one that you have "
            'recorded, as in policy_args = { actions = "episode.npy" }.'
        )
    if shared := tested.intersection(source.resets):
        raise InputError(
            f"the episode to replay would be recorded on the test resets "
            f"{format_resets(sorted(shared))}, and a replay on its own reset shows nothing. Name "
            "others in policy_args.resets."
        )
