"""The resets on which one of two compared conditions succeeded and the other failed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import cycle, islice

from robotrial.analysis.results import Results
from robotrial.evidence.history import History
from robotrial.evidence.pairing import reset_group
from robotrial.protocol.conditions import Condition
from robotrial.report.dossier import Disagreement

Runs = tuple[str | None, str | None]


def disagreements(history: History, found: Results) -> tuple[int, Iterator[Disagreement]]:
    """How many there are in the claims and contrasts, and the disagreements themselves.

    They come from each comparison in turn and in both directions, the lowest reset first, so the
    first few are spread over the study.
    """
    frozen = history.primary
    numbers: defaultdict[tuple[int, str | None, bool], dict[int, int]] = defaultdict(dict)
    for number, trial in frozen.trials.items():
        if outcome := history.outcomes.get(number):
            numbers[trial.condition, trial.run, outcome.success][trial.reset] = number
    digests = history.learning.checkpoints(frozen.lock)

    def one_way(winner: int, loser: int, runs: list[Runs]) -> Iterator[Disagreement]:
        for reset, (ours, theirs) in sorted(resets(winner, loser, runs), key=lambda item: item[0]):
            yield Disagreement(
                reset=reset,
                run=" against ".join(dict.fromkeys(filter(None, (ours, theirs)))) or None,
                succeeded=frozen.conditions[winner].levels,
                failed=frozen.conditions[loser].levels,
                trials=(numbers[winner, ours, True][reset], numbers[loser, theirs, False][reset]),
            )

    def resets(winner: int, loser: int, runs: list[Runs]) -> Iterator[tuple[int, Runs]]:
        for pair in runs:
            shared = numbers[winner, pair[0], True].keys() & numbers[loser, pair[1], False].keys()
            yield from ((reset, pair) for reset in shared)

    ways = [
        (a, b, _side_by_side(frozen.conditions[a], frozen.conditions[b], digests))
        for pair in _compared(history, found)
        for a, b in (pair, pair[::-1])
    ]
    total = sum(1 for way in ways for _ in resets(*way))
    return total, _in_turn([one_way(*way) for way in ways])


def _in_turn(streams: list[Iterator[Disagreement]]) -> Iterator[Disagreement]:
    """The first of each, then the second of each. A stream is begun only when its turn comes."""
    while streams:
        unfinished = []
        for stream in streams:
            if item := next(stream, None):
                unfinished.append(stream)
                yield item
        streams = unfinished


def _side_by_side(a: Condition, b: Condition, digests: Mapping[str, str]) -> list[Runs]:
    """The pairs of runs whose outcomes are compared.

    A shared checkpoint meets itself. Separate trainings have no pairs, so they meet in the order
    listed, which shows every run of both sides.
    """
    ours, theirs = (
        {digests.get(path or "", path): run for run, path in c.checkpoints.items()} for c in (a, b)
    )
    if ours.keys() == theirs.keys():
        return [(run, theirs[key]) for key, run in ours.items()]
    in_order = zip(cycle(a.checkpoints), cycle(b.checkpoints))
    return list(islice(in_order, max(len(a.checkpoints), len(b.checkpoints))))


def _compared(history: History, found: Results) -> list[tuple[int, int]]:
    frozen = history.primary
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for estimate in (e for e in (*found.claims, *found.contrasts) if e.kind == "difference"):
        for position, condition in enumerate(frozen.conditions):
            if estimate.second and estimate.first.items() <= condition.levels.items():
                key = frozenset({**condition.levels, **estimate.second}.items())
                other = frozen.positions.get(key)  # The protocol may skip it.
                if other is not None and reset_group(condition) == reset_group(
                    frozen.conditions[other]
                ):
                    pairs.setdefault(frozenset((position, other)), (position, other))
    return list(pairs.values())
