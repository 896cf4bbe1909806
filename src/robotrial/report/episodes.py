"""Which episodes a report shows. The rule reads only outcomes and resets, so nobody picks them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from robotrial.report.dossier import Disagreement
from robotrial.report.exhibits import ShownTrial

MOST_DISAGREEMENTS = 3
MOST_FAILURES = 2
MOST_SUCCESSES = 2


class Choice(NamedTuple):
    title: str
    trials: tuple[int, ...]


def rule(start: str) -> str:
    """The rule of `chosen`, as the page states it."""
    return (
        f"A fixed rule chose these: up to {MOST_DISAGREEMENTS} disagreements, from each comparison "
        f"in turn and in both directions, then {MOST_FAILURES} more failures and {MOST_SUCCESSES} "
        f"more successes, from each condition in turn, beginning with those not yet shown. The "
        f"lowest {start.lower()} goes first. Watch the successes too, as only a look shows a "
        "success rule that is too loose."
    )


def chosen(
    start: str, trials: Mapping[int, ShownTrial], disagreements: Iterable[Disagreement]
) -> list[Choice]:
    """The episodes to show, among `trials`. No trial comes twice."""
    choices: list[Choice] = []
    taken: set[int] = set()
    for item in disagreements:
        is_free = all(number in trials and number not in taken for number in item.trials)
        if is_free and len(choices) < MOST_DISAGREEMENTS:
            choices.append(Choice(f"A disagreement on {start.lower()} {item.reset}", item.trials))
            taken.update(item.trials)
    for status, most in (("failure", MOST_FAILURES), ("success", MOST_SUCCESSES)):
        left = [t for t in trials.values() if t.status == status and t.number not in taken]
        choices += (
            Choice(f"A {status} on {start.lower()} {trial.reset}", (trial.number,))
            for trial in islice(_by_turns(left, [trials[number] for number in taken]), most)
        )
    return choices


def _by_turns(trials: Sequence[ShownTrial], shown: Sequence[ShownTrial]) -> Iterator[ShownTrial]:
    """One of each condition in turn. A condition that has shown such an outcome comes last."""
    seen = {(trial.condition, trial.status) for trial in shown}
    groups: dict[str, list[ShownTrial]] = {}
    for trial in sorted(trials, key=lambda t: ((t.condition, t.status) in seen, t.reset, t.number)):
        groups.setdefault(trial.condition, []).append(trial)
    return filter(None, chain.from_iterable(zip_longest(*groups.values())))
