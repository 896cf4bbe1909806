"""State that outlives a reset makes a trial depend on whichever ran before it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from robotrial.checks.measurement import NOT_OBSERVED, Finding, Flaw, Measurement
from robotrial.errors import counted
from robotrial.evidence.entries import Repeat
from robotrial.evidence.history import History
from robotrial.running.playing import TIME_LIMIT, UNSCORED

SHARE = 0.01  # of a condition's trials, the share that is played again
FEWEST = 3  # trials of a condition that are played again
USUAL = (None, TIME_LIMIT, UNSCORED)  # endings that cast no suspicion on the trial after them


def sample(history: History, trials: Iterable[int]) -> Iterator[tuple[int, str | None]]:
    """Chooses which trials of one condition to play again in a fresh process.

    Gives each trial's number, with the unusual ending of the episode before it, or None. The latest
    trial after each such ending comes first, as state can build up.
    """
    after: defaultdict[str | None, list[int]] = defaultdict(list)
    for number in sorted(trials, key=lambda number: history.outcomes[number].offset):
        observed = history.outcomes[number].observed
        follows = observed.follows if observed else None
        after[None if follows in USUAL else follows].append(number)
    count = sum(len(numbers) for numbers in after.values())
    size = max(FEWEST, len(after), math.ceil(SHARE * count))
    endings = sorted(after, key=lambda ending: (ending is None, len(after[ending])))
    # The endings take turns, the rarest first and the usual ones last.
    ranked = (
        (rank, order, number, ending)
        for order, ending in enumerate(endings)
        for rank, number in enumerate(_spread(after[ending], size))
    )
    return ((number, ending) for *_, number, ending in sorted(ranked)[:size])


def _spread(numbers: list[int], size: int) -> list[int]:
    """About `size` of the numbers: the last, and others at even steps before it."""
    step = max(1, len(numbers) // size)
    return numbers[::-step]


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw for each environment with a trial that came out otherwise when played again.

    It reads those repeats from the ledger. Before the freeze, the tryout compares two processes
    itself.
    """
    history = measurement.history
    if history is None or history.current.protocol.operator:
        return None
    conditions = {row.trial.number: row.trial.condition for row in measurement.rows}
    repeats = [repeat for repeat in history.sample if repeat.trial in conditions]
    if not any(row.observed for row in measurement.rows):
        return NOT_OBSERVED
    if not repeats:
        return Finding(
            "No trial could be played again: the environment does not repeat from its actions, "
            "or the code was amended after the trials.",
            checked=False,
        )
    envs = [condition.setup.env for condition in measurement.conditions]
    first_failed = {envs[conditions[r.trial]]: r for r in reversed(repeats) if r.difference}
    flaws = [_flaw(measurement, history, conditions[r.trial], r) for r in first_failed.values()]
    by_actions = sum(repeat.played == "actions" for repeat in repeats)
    summary = (
        f"{counted(len(repeats), 'trial')} came out the same when played again in a fresh process"
    )
    summary += f", {by_actions:,} of them from the recorded actions." if by_actions else "."
    left = measurement.episodes.keys() - {conditions[repeat.trial] for repeat in repeats}
    if left:
        summary += f" None of {measurement.names(left)} could be played again."
    return Finding(summary, flaws, checked=not left)


def _flaw(measurement: Measurement, history: History, position: int, repeat: Repeat) -> Flaw:
    """The flaw of a repeat that differed. It spoils every condition with that environment, whose
    code may keep the state."""
    conditions = measurement.conditions
    detail = (
        f"Played again in a fresh process, trial {repeat.trial} ({conditions[position].name}) "
        f"{repeat.difference}. So the environment or the policy keeps state from one episode to "
        "the next, or draws unseeded numbers"
    )
    if history.world(repeat.trial) < history.worlds[-1]:
        detail += ", or an amendment has changed what it does"
    detail += ". Make each `reset` clear that state, and freeze a new study."
    if repeat.played == "policy":
        detail += (
            " Where only the arithmetic varies, as on some GPUs, give it deterministic = false."
        )
    env = conditions[position].setup.env
    spoilt = (p for p, condition in enumerate(conditions) if condition.setup.env == env)
    return Flaw(detail, frozenset(spoilt))
