"""The planned looks of `[stopping]`: whether each ends the study, and how it ended.

A look is a function of the outcomes on its resets alone. So neither the order in which trials
finish, nor those that finish past it, can change where a study stops.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from robotrial.analysis.looks import ClaimAtLook, claims_at, confidence_at
from robotrial.analysis.results import PathPoint, StoppedClaim, StoppingResult, Verdict
from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import Measurement, TrialRow
from robotrial.checks.registry import CHECKS
from robotrial.evidence.entries import InterimEntry
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.protocol.stopping import Look
from robotrial.trials.rows import recorded_rows
from robotrial.trials.table import FEWEST_DRAWS, tabulate

# More trials may satisfy these, so no look ends a study that they would make invalid.
AWAITED_CHECKS = ("success_detectable", "success_when", "checkpoints_differ", "one_start")
# A pair that an amendment has split cannot be played again there, but later pairs can outweigh it.
AWAITED_ON_A_ROBOT = ("same_code",)


def take_looks(history: History) -> None:
    """Put each look that is due into the ledger, until one ends the study."""
    while look := history.completion.due_look(history.primary):
        history.append([InterimEntry(resets=look.resets, stops=stops(history, look))])


def stops(history: History, look: Look, supposed: Sequence[TrialRow] | None = None) -> bool:
    """Whether this is the last look, or every claim is supported or futile at it. `supposed` rows
    take the place of the ledger's."""
    if look is history.primary.lock.looks[-1]:
        return True
    frozen = history.primary.up_to(look.resets)
    rows = recorded_rows(history, frozen) if supposed is None else rows_of(frozen, supposed)
    if not all(c.is_settled for c in _claims(history, frozen, rows, look)):
        return False

    def verdicts_with(statuses: Mapping[int, TrialStatus]) -> dict[str, Verdict]:
        changed = [row._replace(status=statuses.get(row.trial.number, row.status)) for row in rows]
        return {c.claim.name: c.verdict for c in _claims(history, frozen, changed, look)}

    measurement = measurement_of(history, frozen, rows, verdicts_with)
    awaited = AWAITED_CHECKS + (AWAITED_ON_A_ROBOT if frozen.protocol.operator else ())
    findings = (CHECKS[name](measurement) for name in awaited)
    return not any(finding and finding.flaws for finding in findings)


def supposed_stop(history: History, rows: Sequence[TrialRow]) -> Look | None:
    """The look that these rows would have made the last. None if they leave the study open."""
    taken = history.primary.lock.looks[: len(history.completion.looks)]
    return next((look for look in taken if stops(history, look, rows)), None)


def rows_of(frozen: Frozen, rows: Sequence[TrialRow]) -> list[TrialRow]:
    return [row for row in rows if row.trial.number in frozen.trials]


def measurement_of(
    history: History,
    frozen: Frozen,
    rows: Sequence[TrialRow],
    verdicts_with: Callable[[Mapping[int, TrialStatus]], Mapping[str, Verdict]],
) -> Measurement:
    """A stage's trials as the checks take them."""
    return Measurement(
        conditions=frozen.conditions,
        claims=frozen.protocol.claims,
        rows=rows,
        checkpoints=history.learning.checkpoints(frozen.lock),
        arguments=frozen.lock.arguments,
        apparatus=frozen.lock.apparatus,
        history=history,
        verdicts_with=verdicts_with,
    )


def wrong_looks(history: History) -> Iterator[str]:
    """A sentence for each look in the ledger that does not follow from the trials."""
    for look, entry in zip(history.primary.lock.looks, history.completion.looks, strict=False):
        if stops(history, look) != entry.stops:
            did, should = ("ended", "go on") if entry.stops else ("went on", "end")
            yield f"At {look.resets:,} resets the study {did}. By its trials it should {should}."


def last_look(history: History) -> Look:
    """The look that ended the study."""
    return history.primary.lock.looks[len(history.completion.looks) - 1]


def is_stopped_early(history: History, frozen: Frozen) -> bool:
    """Whether a look has ended this stage of the study before its last reset."""
    stop = history.completion.stop
    return bool(frozen.protocol.stopping and stop and stop < frozen.lock.looks[-1].resets)


def stopping_result(history: History, frozen: Frozen, *, with_paths: bool) -> StoppingResult:
    """How the study ended. Only the claims as first frozen were watched, and have paths."""
    primary, last = history.primary, last_look(history)
    looks, taken = primary.lock.looks, len(history.completion.looks)
    at_stop = _claims_at(history, last)
    is_supported = all(claim.is_supported for claim in at_stop)
    is_watched = with_paths and frozen is primary
    return StoppingResult(
        resets_used=last.resets,
        most_resets=looks[-1].resets,
        reason="cap" if last is looks[-1] else "support" if is_supported else "futility",
        looks=taken,
        nominal_confidence=confidence_at(last.support_z),
        claims=tuple(_stopped_claims(history, at_stop)) if is_watched else (),
    )


def _stopped_claims(history: History, at_stop: list[ClaimAtLook]) -> Iterator[StoppedClaim]:
    from robotrial.analysis.adjusted_estimate import adjusted_estimate  # `run` has no use for it.

    primary = history.primary
    looks, taken = primary.lock.looks, len(history.completion.looks)
    earlier = [_claims_at(history, look) for look in looks[: taken - 1]]
    for path in zip(*earlier, at_stop, strict=True):
        claim, found = path[0].claim, {point.look.resets: point.z for point in path}
        points = (
            PathPoint(
                resets=look.resets,
                z=found.get(look.resets),
                support_z=look.support_z,
                futility_z=look.futility_z.get(claim.name),
            )
            for look in looks
        )
        others = [all(c.is_settled for c in at if c.claim.name != claim.name) for at in earlier]
        adjusted = adjusted_estimate(path, others)
        yield StoppedClaim(name=claim.name, path=tuple(points), adjusted_estimate=adjusted)


def _claims_at(history: History, look: Look) -> list[ClaimAtLook]:
    frozen = history.primary.up_to(look.resets)
    return _claims(history, frozen, recorded_rows(history, frozen), look)


def _claims(
    history: History, frozen: Frozen, rows: Sequence[TrialRow], look: Look
) -> list[ClaimAtLook]:
    protocol, lock = frozen.protocol, frozen.lock
    table = tabulate(protocol, frozen.conditions, rows, history.learning.run_keys(lock), lock=lock)
    claims = [
        claim.model_copy(update={"interval": lock.claim_methods[claim.name]})
        for claim in protocol.claims
    ]
    settings = protocol.analysis.model_copy(update={"bootstrap_draws": FEWEST_DRAWS})
    return list(claims_at(look, table, claims, settings))
