"""A second judge's answers beside the operator's, and the results that they would give."""

from robotrial.analysis.results import Results, Verdict
from robotrial.checks.measurement import TrialRow
from robotrial.evidence.history import History
from robotrial.evidence.reviews import drawn_for_review
from robotrial.evidence.tickets import blind_code
from robotrial.report.second_judge import DrawnTrial, SecondJudging
from robotrial.trials.results import had_they_been
from robotrial.trials.rows import as_judged, recorded_rows


def second_judging(history: History, found: Results, *, quick: bool) -> SecondJudging | None:
    """The review of a study whose results as first frozen are `found`. None if it has had none.
    `quick` leaves out most of the bootstrap."""
    frozen, operator = history.primary, history.primary.protocol.operator
    if operator is None or not history.judgements.reviews:
        return None
    numbers = sorted(drawn_for_review(history), key=lambda n: (frozen.trials[n].condition, n))
    results = None
    if found.mode == "confirmatory" and found.claims and found.verdict is not Verdict.INVALID:
        drawn, rows = set(numbers), recorded_rows(history, frozen)
        rows = [_as_reviewed(history, row) if row.trial.number in drawn else row for row in rows]
        results = had_they_been(history, frozen, rows, quick=quick)
    trials = tuple(_drawn(history, number) for number in numbers)
    return SecondJudging(share=operator.review_share, trials=trials, results=results)


def _drawn(history: History, number: int) -> DrawnTrial:
    """A correction that follows the second judge does not raise the agreement."""
    judgements, frozen = history.judgements, history.primary
    review = judgements.review(number)
    first = judgements.reviews[number][1] if review else judgements.settled(number)
    assert first is not None
    second = review.stages if review else None
    return DrawnTrial(
        code=blind_code(history, number, first.attempt),
        condition=frozen.conditions[frozen.trials[number].condition].name,
        recording=first.recording,
        first=first.status,
        second=review.status if review else None,
        stages=None if first.stages is None or second is None else (first.stages, second),
    )


def _as_reviewed(history: History, row: TrialRow) -> TrialRow:
    number = row.trial.number
    review, first = history.judgements.review(number), history.judgements.settled(number)
    if review is None or first is None or review.status == "unclear":
        return row
    mode = first.failure_mode if review.status == "failure" else None
    second = {"status": review.status, "stages": review.stages, "failure_mode": mode}
    return as_judged(row, first.model_copy(update=second), history.primary.protocol)
