"""What a second judge made of a study's recordings: the agreement, and the verdict by it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from robotrial.analysis.notes import Agreement, WhatIf
from robotrial.analysis.results import Results
from robotrial.errors import counted
from robotrial.report.document import Block, Column, Section, table
from robotrial.report.estimate_tables import claim_tables
from robotrial.report.notes import beside_verdict
from robotrial.report.rounding import MISSING, percent, rate_scale
from robotrial.stats import clopper_pearson


@dataclass(frozen=True, kw_only=True)
class DrawnTrial:
    """A trial in the share that the freeze drew for review."""

    code: str
    condition: str
    recording: str | None
    first: str
    """The operator's outcome, as it stood when the second judge answered."""
    second: str | None
    """success, failure or unclear. None until it is judged."""
    stages: tuple[int, int] | None
    """How many each judge saw completed, where both said."""

    @property
    def is_compared(self) -> bool:
        return self.second in ("success", "failure")

    @property
    def differs(self) -> bool:
        return self.is_compared and self.first != self.second

    @property
    def differs_in_stage(self) -> bool:
        return self.stages is not None and self.stages[0] != self.stages[1]


@dataclass(frozen=True, kw_only=True)
class SecondJudging:
    """A review that has begun."""

    share: float
    trials: tuple[DrawnTrial, ...]
    results: Results | None
    """With the second judge's outcomes in place of the operator's. None if no claim is decided."""


def agreement_note(judging: SecondJudging, results: Results) -> Agreement:
    """The review in short, for beside the verdict. `results` are the study's own."""
    trials = judging.trials
    compared = [trial for trial in trials if trial.is_compared]
    other = judging.results.verdict if judging.results and compared else None
    return Agreement(
        agreed=sum(not trial.differs for trial in compared),
        compared=len(compared),
        unrecorded=sum(trial.recording is None for trial in trials),
        waiting=sum(bool(trial.recording) and not trial.second for trial in trials),
        unclear=sum(trial.second == "unclear" for trial in trials),
        as_reviewed=WhatIf(str(other), differs=other is not results.verdict) if other else None,
    )


def second_judge_section(judging: SecondJudging | None, results: Results) -> Section:
    """The report's section, which is empty in a study with no review."""
    blocks = tuple(_blocks(judging, results)) if judging else ()
    return Section("Second judge", blocks, in_terminal=False)


def _blocks(judging: SecondJudging, results: Results) -> Iterator[Block]:
    yield from beside_verdict([agreement_note(judging, results)])
    yield _agreement(judging, results.confidence)
    if disputed := [t for t in judging.trials if t.differs or t.differs_in_stage]:
        yield table(
            "disputed",
            "Trials on which the judges differ",
            Column("Code", tuple(t.code for t in disputed), "name"),
            Column("Condition", tuple(t.condition for t in disputed), "text"),
            Column("Operator", tuple(_said(t.first, t.stages, 0) for t in disputed), "text"),
            Column("Second judge", tuple(_said(t.second, t.stages, 1) for t in disputed), "text"),
            Column("Recording", tuple(t.recording or "" for t in disputed), "code"),
        )
    for claims in claim_tables(judging.results) if judging.results else ():
        note = (
            "Trials that the second judge did not judge keep the operator's outcomes, as do all "
            "counters. This decides nothing."
        )
        title = f"{claims.title}, with the second judge's outcomes"
        yield replace(claims, name=f"second-judge-{claims.name}", title=title, notes=(note,))


def _said(outcome: str | None, stages: tuple[int, int] | None, judge: int) -> str:
    if stages and outcome == "failure":
        return f"failure after {counted(stages[judge], 'stage')}"
    return outcome or ""


def _agreement(judging: SecondJudging, confidence: float) -> Block:
    groups: dict[str, list[DrawnTrial]] = {}
    for trial in judging.trials:
        groups.setdefault(trial.condition, []).append(trial)

    def counts(header: str, test: Callable[[DrawnTrial], bool]) -> Column:
        return Column(header, tuple(str(sum(map(test, own))) for own in groups.values()))

    staged = any(trial.stages for trial in judging.trials)
    return table(
        "agreement",
        "Agreement of the two judges, by condition",
        Column("Condition", tuple(name or "all" for name in groups), "name"),
        counts("Drawn", lambda _: True),
        Column("Same outcome", tuple(_rate(own, confidence) for own in groups.values())),
        counts("Success to the operator only", lambda t: t.differs and t.first == "success"),
        counts("Success to the second only", lambda t: t.differs and t.first == "failure"),
        *([counts("Other stage", lambda t: t.differs_in_stage)] if staged else []),
        counts("Not compared", lambda t: not t.is_compared),
        notes=(
            f"The freeze drew {percent(judging.share)} of each condition's planned trials. The "
            "second judge saw their recordings in a random order, with no code, condition or "
            f"first judgement. Agreement has its {percent(confidence)} Clopper-Pearson interval.",
        ),
    )


def _rate(trials: Sequence[DrawnTrial], confidence: float) -> str:
    agreed = [not trial.differs for trial in trials if trial.is_compared]
    if not agreed:
        return MISSING
    ends = map(float, clopper_pearson(sum(agreed), len(agreed), confidence=confidence))
    return f"{sum(agreed)}/{len(agreed)} ({rate_scale().interval(*ends)})"
