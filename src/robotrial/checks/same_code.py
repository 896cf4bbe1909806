"""The two sides of a pair must have run on the same environment code.

A world is one version of that code: an amendment that changes it begins the next. A trial from
before an amendment counts as run in the later world too, once it has been played again there and
has come out the same.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import Finding, Flaw, Measurement
from robotrial.errors import counted
from robotrial.evidence.history import History
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schedule import Trial


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw in each comparison whose sides an amendment put into different worlds."""
    history = measurement.history
    if history is None or not history.worlds[-1] or not measurement.conditions[0].setup.env:
        return None
    members: dict[str | None, list[int]] = {None: list(measurement.episodes)}
    if measurement.claims:
        members = {c.name: measurement.members(c) for c in measurement.claims if c.order}
    flaws = []
    for claim, positions in members.items():
        rows = [row for p in positions for row in measurement.episodes.get(p, ())]
        split = list(split_trials(history, measurement.conditions, (row.trial for row in rows)))
        if split and not _is_harmless(measurement, history, claim, split):
            flaws.append(Flaw(_detail(history, split), frozenset(positions), claim))
    numbers = {row.trial.number for row in measurement.rows}
    if again := len({number for number, _ in history.carried_over} & numbers):
        return Finding(
            "An amendment changed code between the sides of some pairs. "
            f"{counted(again, 'earlier trial')} came out the same under the amended code.",
            flaws,
        )
    return Finding("No verdict rests on a pair whose sides ran on different code.", flaws)


def split_trials(
    history: History, conditions: Sequence[Condition], trials: Iterable[Trial]
) -> Iterator[int]:
    """The numbers of the trials that share no world with all those that they are compared with.

    A trial is compared with the others of its reset or, where conditions are not paired, of its
    task.
    """
    trials = list(trials)
    resets: defaultdict[str | None, set[frozenset[int]]] = defaultdict(set)
    for position in {trial.condition for trial in trials}:
        resets[conditions[position].task].add(frozenset(conditions[position].setup.resets))
    blocks: defaultdict[Hashable, list[Trial]] = defaultdict(list)
    for trial in trials:
        task = conditions[trial.condition].task
        is_paired = len(resets[task]) == 1
        blocks[task, trial.reset if is_paired else None].append(trial)
    for block in blocks.values():
        common = set.intersection(*(_worlds(history, trial.number) for trial in block))
        if not common and len({trial.condition for trial in block}) > 1:
            yield from (trial.number for trial in block)


def _worlds(history: History, trial: int) -> set[int]:
    """The world that a trial ran in, and the later ones in which it came out the same."""
    worlds = {history.world(trial)}
    for world in range(history.world(trial) + 1, history.worlds[-1] + 1):
        repeat = history.carried_over.get((trial, world))
        if repeat and not repeat.difference:
            worlds.add(world)
    return worlds


def _is_harmless(
    measurement: Measurement, history: History, claim: str | None, split: Sequence[int]
) -> bool:
    """Whether an operator's study has the same verdict without the split trials.

    That is the only test open to a real robot, whose trials cannot be played again.
    """
    if not (history.current.protocol.operator and measurement.verdicts_with):
        return False
    without = measurement.verdicts_with(dict.fromkeys(split, TrialStatus.EXCLUDED))
    return claim is None or without[claim] is measurement.verdicts_with({})[claim]


def _detail(history: History, split: Sequence[int]) -> str:
    trials = counted(len(split), "trial")
    cause = f"An amendment changed code between the sides of a comparison, in {trials}."
    numbers = set(split)
    for (number, _), repeat in history.carried_over.items():
        if number in numbers and repeat.difference:
            return (
                f"{cause} Played again under the amended code, trial {number} {repeat.difference}, "
                "so the sides did not meet the same world. Freeze the amended code as a new study."
            )
    return (
        f"{cause} Nothing shows that they met the same world. In simulation, `robotrial run` plays "
        "the earlier side again to find out, if episodes can repeat. Otherwise freeze the amended "
        "code as a new study."
    )
