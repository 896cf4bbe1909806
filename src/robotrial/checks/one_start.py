"""Many resets of one start, with nothing random after it, are one trial."""

from collections import defaultdict
from collections.abc import Iterable

from robotrial.checks.measurement import Finding, Flaw, Measurement
from robotrial.checks.starts import is_noisy

FEWEST_TRIED = 5  # resets of a tryout; fewer can go the same way by chance


def check(measurement: Measurement, fewest: int | None = None) -> Finding | None:
    """Finds a flaw where all of a claim's conditions on a task repeat one and the same episode.

    `fewest` is the number of resets that it takes to show that.
    """
    episodes = {
        position: rows
        for position, rows in measurement.episodes.items()
        if all(row.start for row in rows)
    }
    if not episodes:
        return None
    if fewest is None:
        fewest = 2 if measurement.history else FEWEST_TRIED
    resets = {p: len({row.trial.reset for row in rows}) for p, rows in episodes.items()}
    distinct = {p: len({row.start for row in rows}) for p, rows in episodes.items()}
    alike = {p for p, rows in episodes.items() if distinct[p] == 1 and not is_noisy(rows)}
    # A side that draws no noise is known exactly, which is no fault beside one that does.
    flaws = [
        Flaw(_detail(measurement, positions, resets[min(positions)]), frozenset(positions), claim)
        for (claim, _), positions in _by_claim_and_task(measurement, episodes).items()
        if positions <= alike and all(resets[p] >= fewest for p in positions)
    ]
    poorest = min(episodes, key=lambda p: distinct[p] / resets[p])
    if distinct[poorest] == resets[poorest]:
        return Finding("Each reset gave a start of its own.", flaws)
    if distinct[poorest] > 1:
        gave = f"{distinct[poorest]:,} different starts. Trials from one start count as one cluster"
    else:
        gave = "one start, so its results hold for that start alone"
    where = measurement.names([poorest])
    return Finding(f"The {resets[poorest]:,} resets of {where} gave {gave}.", flaws)


def _by_claim_and_task(
    measurement: Measurement, positions: Iterable[int]
) -> dict[tuple[str | None, str | None], set[int]]:
    """Each claim's conditions on each task. With no claims, `positions` go under the claim None."""
    members: dict[str | None, Iterable[int]] = {None: positions}
    if measurement.claims:
        members = {claim.name: measurement.members(claim) for claim in measurement.claims}
    groups: defaultdict[tuple[str | None, str | None], set[int]] = defaultdict(set)
    for name, own in members.items():
        for position in own:
            groups[name, measurement.conditions[position].task].add(position)
    return groups


def _detail(measurement: Measurement, positions: set[int], resets: int) -> str:
    return (
        f"{resets:,} resets of {measurement.names(positions)} all gave the same start and the same "
        "episode, so together they are one trial. Have the environment draw its start from the "
        "seed: call super().reset(seed=seed), and use self.np_random. If you cannot change it, "
        'set seed_hook = "file.py:function", which is called with (env, seed) before each reset.'
    )
