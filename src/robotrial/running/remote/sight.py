"""Whether a server's model sees the observation that is sent to it.

vla-eval's servers put zeros in the place of a key that they are not sent, and answer as usual. A
model that samples its actions then still acts differently in every episode, so the episodes cannot
show the fault. The server is asked about one observation and about scrambled copies of it instead.
"""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotrial.errors import InputError, listing

ALIKE = 4  # answers to one observation, after which a server counts as free of noise
SCRAMBLED_STEPS = 32  # for such a server, whose first actions may be fixed ones
LOOKS = (8, 16, 32)  # answers of each kind, for a server with noise
LEVEL = 0.001  # the chance, at each look, that a blind server passes
PERMUTATIONS = 9_999

Change = Callable[[Any], Any]
Answer = NDArray[np.float64]
Answers = Generator[Answer, None, None]
"""A server's answers in an episode of its own, which closing ends."""


def require_inputs(metadata: Any, message: Mapping[str, Any]) -> None:
    """Refuse a message that lacks what a vla-eval server says that it reads."""
    spec = metadata.get("observation_spec") if isinstance(metadata, dict) else None
    if not isinstance(spec, dict):
        return
    images, lacking = message.get("images"), {}
    reads_images = any(isinstance(p, dict) and p.get("name") == "image" for p in spec.values())
    if reads_images and not (isinstance(images, Mapping) and images):
        lacking["images"] = 'observation.images.top = "render"'
    if "state" in spec and not message.keys() & {"state", "states", "controller_states"}:
        lacking["a state"] = 'observation.state = "observation[0:8]"'
    if "language" in spec and "task_description" not in message:
        lacking["an instruction"] = 'prompt = "..."'
    if lacking:
        raise InputError(
            f"the server reads {listing(lacking)}, and would use blanks, as it is sent only "
            f"{listing(message)}. Add to policy_args, say, {listing(lacking.values())}. If it "
            'reads keys of its own, add metadata_ignores = ["observation_spec"].'
        )


def sees(episode: Callable[[Change], Answers]) -> bool:
    """Whether the answers depend on the observation. `episode` shows the server one observation
    again and again, each time after a change."""
    random = np.random.default_rng(0)
    changes: tuple[Change, Change] = (lambda seen: seen, partial(scrambled, random))

    def answers(is_scrambled: bool, steps: int = 1) -> Answer:
        with closing(episode(changes[is_scrambled])) as replies:
            return np.concatenate(list(islice(replies, steps)))

    found = [answers(False) for _ in range(ALIKE)]
    if all(_same(found[0], other) for other in found[1:]):
        return not (
            _same(found[0], answers(True))
            and _same(answers(False, SCRAMBLED_STEPS), answers(True, SCRAMBLED_STEPS))
        )
    found, labels = [], list[bool]()
    for count in LOOKS:
        # In a random order, so that a server which drifts with time does not seem to see.
        more = random.permutation([False, True] * (count - len(labels) // 2)).tolist()
        found += map(answers, more)
        labels += more
        if _p_value(found, np.array(labels), random) <= LEVEL:
            return True
    return False


def scrambled(random: np.random.Generator, observation: Any) -> Any:
    """An observation of the same form with other images and other real numbers."""
    if isinstance(observation, Mapping):
        return {key: scrambled(random, part) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(scrambled(random, part) for part in observation)
    array = np.asarray(observation)
    if array.dtype.kind == "f":
        return (array + random.normal(size=array.shape) * (1 + abs(array))).astype(array.dtype)
    if array.dtype == np.uint8:
        return random.integers(0, 256, array.shape, np.uint8)
    if array.dtype.kind in "bi":  # Small steps keep an index within its range, or near it.
        return (array ^ random.integers(0, 2, array.shape).astype(array.dtype))[()]
    return observation


def _same(one: Answer, other: Answer) -> bool:
    return np.array_equal(one, other, equal_nan=True)


def _p_value(
    answers: list[Answer], labels: NDArray[np.bool_], random: np.random.Generator
) -> float:
    """Of a permutation test that the two kinds of answer have one distribution, by their energy
    distance (Székely and Rizzo, "Testing for equal distributions in high dimension", 2004)."""
    shortest = min(map(len, answers))
    table = np.nan_to_num([answer[:shortest] for answer in answers], posinf=0, neginf=0)
    spread = table.std(axis=0)
    table /= np.where(spread > 0, spread, 1)
    distances = np.array([np.linalg.norm(table - row, axis=1) for row in table])
    signs = np.where(labels, 1.0, -1.0)
    shuffled = random.permuted(np.tile(signs, (PERMUTATIONS, 1)), axis=1)
    energies, observed = (
        -((shuffled @ distances) * shuffled).sum(axis=1),
        -signs @ distances @ signs,
    )
    return float(1 + (energies >= observed - 1e-9).sum()) / (1 + PERMUTATIONS)
