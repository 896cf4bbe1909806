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


@dataclass(frozen=True)
class Blocks:
    placements: int
    """In each block."""
    nuisances: tuple[Levels, ...]
    """The levels of the nuisance factors in each block."""


def blocks(operator: Operator, conditions: Sequence[Condition]) -> Blocks:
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
    levels = product(*operator.blocked_by.values())
    nuisances = (dict(zip(operator.blocked_by, chosen, strict=True)) for chosen in levels)
    return Blocks(size // cells, tuple(n for n in nuisances for _ in range(each * cells // size)))
