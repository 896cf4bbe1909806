"""The blocks of an operated study: whole placements, each tried once by every cell and run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from robotrial.errors import listing
from robotrial.protocol.conditions import Condition
from robotrial.protocol.operator import Operator
from robotrial.protocol.places import ProtocolError
from robotrial.protocol.selection import Levels
from robotrial.protocol.stopping import Stopping


@dataclass(frozen=True)
class Blocks:
    """How an operated study's placements are grouped."""

    placements: int
    """In each block."""
    nuisances: tuple[Levels, ...]
    """The levels of the nuisance factors in each block."""


def blocks(
    operator: Operator, conditions: Sequence[Condition], stopping: Stopping | None = None
) -> Blocks:
    """The blocks of a study. Raises if its numbers cannot fill them evenly.

    A study that may stop early goes through all the nuisance levels before each look, forwards and
    backwards in turn, so that a stop leaves none of them out.
    """
    counts = sorted({len(condition.setup.resets) for condition in conditions})
    if len(counts) > 1:
        raise ProtocolError(
            ("operator",),
            f"conditions with {listing(counts)} placements cannot fill balanced blocks. Give "
            "each the same number.",
        )
    cells, placements = sum(len(c.checkpoints) for c in conditions), counts[0]
    combinations = math.prod(len(levels) for levels in operator.blocked_by.values())
    if placements % combinations:
        raise ProtocolError(
            ("operator", "blocked_by"),
            f"{placements} placements cannot be shared evenly among {combinations} combinations of "
            f"levels. Use a multiple of {combinations}.",
        )
    each = placements // combinations
    size = operator.block_size or cells
    if size % cells or each % (size // cells):
        fitting = [cells * n for n in range(1, each + 1) if each % n == 0]
        raise ProtocolError(
            ("operator", "block_size"),
            f"{cells} cells on {placements} placements cannot fill blocks of {size} evenly. Use "
            f"one of {listing(fitting, 8)}.",
        )
    in_block, every = size // cells, stopping.every if stopping else placements
    if every < placements and every % (whole := in_block * combinations):
        raise ProtocolError(
            ("stopping", "every"),
            f"a look after {every} placements would not follow whole blocks at every level of "
            f"blocked_by. Use a multiple of {whole}, or a smaller block_size.",
        )
    chosen = product(*operator.blocked_by.values())
    levels = [dict(zip(operator.blocked_by, one, strict=True)) for one in chosen]
    nuisances: list[Levels] = []
    for first in range(0, placements, every):
        repeats = min(every, placements - first) // (in_block * combinations)
        nuisances += (level for level in levels for _ in range(repeats))
        levels.reverse()
    return Blocks(in_block, tuple(nuisances))
