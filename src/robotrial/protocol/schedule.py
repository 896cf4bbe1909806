"""The list of every trial, fixed before the first one runs."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from robotrial.errors import refusal
from robotrial.protocol.blocks import blocks
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.places import ProtocolError
from robotrial.protocol.resets import LARGEST_RESET
from robotrial.protocol.schema import Protocol


class Trial(NamedTuple):
    number: int
    condition: int
    """Its position among the protocol's conditions."""
    run: str | None
    reset: int


Slot = tuple[int, str | None, int]  # a trial without its number


def stream_seed(*parts: object) -> int:
    """A seed for the random stream that `parts` name: 31 bits, the same on every platform."""
    digest = hashlib.sha256("/".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def policy_seed(reset: int, seed: int = 0) -> int:
    """What a policy's `reset` receives on this reset, under the protocol's `seed`.

    It differs from the reset id, or the policy's generator would repeat the draws that made the
    scene. It is the same in every condition, so that paired trials meet the same noise.
    """
    for name, value in (("reset", reset), ("seed", seed)):
        if not (isinstance(value, Integral) and 0 <= int(value) <= LARGEST_RESET):
            raise refusal(name, value, "Give a whole number from 0.")
    return stream_seed("policy", int(seed), int(reset))


def slots(conditions: Sequence[Condition], *, pilot: bool = False) -> Iterator[tuple[int, Slot]]:
    """Every condition, run and reset, with its block: the reset's position in its list."""
    for position, condition in enumerate(conditions):
        resets = condition.setup.pilot_resets if pilot else condition.setup.resets
        for run in condition.checkpoints:
            for block, reset in enumerate(resets):
                yield block, (position, run, reset)


def schedule(
    conditions: Sequence[Condition], seed: int, *, pilot: bool = False, resets_a_block: int = 1
) -> list[Trial]:
    """Balanced blocks, each shuffled, in which every condition and run meets the same resets."""
    order = sorted(
        slots(conditions, pilot=pilot),
        key=lambda item: (item[0] // resets_a_block, stream_seed("schedule", seed, *item[1])),
    )
    return [Trial(number, *slot) for number, (_, slot) in enumerate(order, start=1)]


def draw_schedule(protocol: Protocol) -> list[Trial]:
    """An operator could work out an order that follows from the protocol, so theirs does not."""
    resolved = conditions(protocol)
    if protocol.operator is None:
        return schedule(resolved, protocol.seed)
    size = blocks(protocol.operator, resolved).placements
    ordered = [
        replace(c, setup=c.setup.model_copy(update={"resets": reset_order(protocol, c)}))
        for c in resolved
    ]
    return schedule(ordered, secrets.randbits(128), resets_a_block=size)


def reset_order(protocol: Protocol, condition: Condition) -> tuple[int, ...]:
    """A condition's resets, in the order in which they are run.

    People list placements from near to far, or easy to hard. A study that may stop early takes
    them in a random order, so that those before the stop stand for all.
    """
    resets = condition.setup.resets
    if not (protocol.operator and protocol.stopping):
        return resets
    return tuple(sorted(resets, key=lambda reset: stream_seed("order", protocol.seed, reset)))


def check_order(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """Refuse paired conditions of which a look would read different resets."""
    first: dict[tuple[str | None, frozenset[int]], Condition] = {}
    for condition in conditions if protocol.stopping and not protocol.operator else ():
        other = first.setdefault((condition.task, frozenset(condition.setup.resets)), condition)
        if other.setup.resets != condition.setup.resets:
            raise ProtocolError(
                ("stopping",),
                f'"{other.name}" and "{condition.name}" list the same resets in different orders, '
                "so a look would not find them in pairs. List them in one order.",
            )
