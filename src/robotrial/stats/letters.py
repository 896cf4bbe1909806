"""A compact letter display: two things share a letter exactly when they were not told apart."""

from collections.abc import Iterator
from itertools import chain, count
from string import ascii_letters

import numpy as np
from numpy.typing import NDArray


def letters(apart: NDArray[np.bool_]) -> list[str]:
    """The letters of each of K things in rank order. `apart` is (K, K) and symmetric.

    Each letter is a largest group in which no two are apart (Piepho 2004, J Comput Graph Stat 13).
    Groups are grown from the pairs that still lack one, so the work never explodes with K.
    """
    close = ~apart
    lacking, groups = close.copy(), []
    for first in range(len(close)):
        while lacking[first].any():
            last = int(np.flatnonzero(lacking[first])[-1])
            group, fits = {first, last}, close[first] & close[last]
            for other in range(len(close)):
                if fits[other]:
                    group.add(other)
                    fits &= close[other]
            groups.append(members := sorted(group))
            lacking[np.ix_(members, members)] = False
    found = [""] * len(close)
    for members, letter in zip(sorted(groups), _alphabet(), strict=False):
        for member in members:
            found[member] += letter
    return found


def _alphabet() -> Iterator[str]:
    """a to z, A to Z, and then accented letters: always one character each."""
    return chain(ascii_letters, filter(str.isalpha, map(chr, count(ord("À")))))
