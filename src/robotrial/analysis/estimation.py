"""From weighted samples to an estimate with its intervals: the one path that all results take.

To estimate the mean of any per-run, per-reset quantity, with NaN where it has no value:

    term = Term(Sample.of_values(cell, values))
    (finding,) = estimate([Question("drift", (term,), "numeric")], settings)
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TypedDict

import numpy as np

from robotrial import stats
from robotrial.analysis.clustering import Clustering, cluster, with_tasks_as_units
from robotrial.analysis.methods import choose, design_of
from robotrial.analysis.pairing import Design, Term, describe, pair
from robotrial.analysis.results import Cluster
from robotrial.analysis.samples import Sample
from robotrial.extensions import interval_method
from robotrial.protocol.fields import Interval
from robotrial.protocol.rules import Number
from robotrial.protocol.schema import Analysis
from robotrial.stats.clusters import design_effect
from robotrial.stats.crossed import CROSSED_T, SPANS, Scale, crossed_design_effect
from robotrial.stats.intervals import ends_by
from robotrial.stats.tasks import task_t

DIGITS = 12
"""Significant digits, relative to the size of the data, that results keep. Doubles have 16, and
the last ones hold the error of arithmetic, which must not decide a tie with a rule's number."""


@dataclass(frozen=True, eq=False)
class Question:
    """One quantity to estimate: a weighted sum of the means of samples."""

    name: str
    terms: tuple[Term, ...]
    scale: Scale
    interval: Interval | None = None
    withheld: str | None = None
    """Why there is to be no estimate. The interval is still checked against the design."""
    frozen_methods: Mapping[str, str] | None = None
    of_metric: bool = False
    """Whether the values are a metric's, even if they are all 0 or 1."""
    bounded: Scale | None = None
    """For values from 0 to 1: the scale of a rate, whose range and least width the ends take."""

    def method(self, design: Design) -> tuple[str, str]:
        """The interval that decides, and the reason for it."""
        return choose(
            design,
            self.scale,
            self.interval,
            self.name,
            frozen=self.frozen_methods,
            of_metric=self.of_metric,
        )


class IntervalFields(TypedDict):
    lower: float | None
    upper: float | None
    method: str | None
    why: str
    bootstrap: tuple[float, float] | None
    clustered_by: tuple[Cluster, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class FoundEstimate:
    """The answer to a question: its estimate and interval, and the method that gave them.

    The numbers are those that rules compare. An end is infinite where nothing bounds it.
    """

    design: Design
    terms: tuple[Term, ...]
    """The question's terms, without the trials that lost their pair."""
    why: str
    method: str | None = None
    estimate: Fraction | None = None
    lower: Number = -math.inf
    upper: Number = math.inf
    means: tuple[Fraction, ...] = ()
    """Of each term: resets averaged equally, then runs."""
    pairs: tuple[int, int, int, int] | None = None
    pairs_lost: bool = False
    decimals: int = DIGITS
    bootstrap: tuple[float, float] | None = None
    clustering: Clustering = field(default_factory=Clustering)

    def design_effects(self, confidence: float) -> list[float]:
        """For each term of 0/1 values: how many of its trials are worth one independent trial."""
        origins = self.clustering.origins
        if not origins:
            return [1.0] * len(self.terms)
        if self.method == CROSSED_T:
            return [crossed_design_effect(_blocks(self.terms), origins)] * len(self.terms)
        sides = [
            (s.values[0], origins[s.resets].starts)
            for term in self.terms
            if (s := term.sample).values is not None and s.resets is not None
        ]
        if design_of(self.method) == "paired":
            (first, starts), (second, _) = sides
            return [design_effect(first - second, starts, confidence)] * 2
        return [design_effect(values, starts, confidence) for values, starts in sides]

    @property
    def value(self) -> float | None:
        return None if self.estimate is None else float(self.estimate)

    @property
    def paired(self) -> bool:
        return self.design.shared_resets != "none" and design_of(self.method) != "unpaired"

    @property
    def fields(self) -> IntervalFields:
        """The keyword arguments of `results.Estimate`."""
        return IntervalFields(
            lower=float(self.lower) if math.isfinite(self.lower) else None,
            upper=float(self.upper) if math.isfinite(self.upper) else None,
            method=self.method,
            why=self.why,
            bootstrap=self.bootstrap,
            clustered_by=self.clustering.by,
        )


def estimate(questions: Sequence[Question], settings: Analysis) -> list[FoundEstimate]:
    """Answer each question. Many at once share the search for ends and the bootstrap's draws."""
    findings = deciding_findings(questions, settings.confidence)
    resampled = [i for i, f in enumerate(findings) if f.method and not f.design.counts_only]
    intervals = stats.crossed_bootstraps(
        [_blocks(findings[i].terms) for i in resampled],
        draws=settings.bootstrap_draws,
        seed=settings.seed,
        confidence=settings.confidence,
    )
    for i, drawn in zip(resampled, intervals, strict=True):
        # Filled-in gaps can carry a draw slightly past the range of a rate.
        inside = np.clip(drawn, *SPANS[questions[i].scale])
        low, high = (float(_rounded(end, findings[i].decimals)) for end in inside)
        findings[i] = replace(findings[i], bootstrap=(low, high))
    return findings


def deciding_findings(questions: Sequence[Question], confidence: float) -> list[FoundEstimate]:
    """`estimate` without the bootstrap."""
    findings = [_find(question) for question in questions]
    for i, ends in _intervals(questions, findings, confidence):
        findings[i] = _with_ends(findings[i], *ends)
    return findings


def _find(question: Question) -> FoundEstimate:
    """A finding with its method and estimate, and no interval yet."""
    design = describe(question.terms)
    method, why = question.method(design)
    if question.withheld is not None:
        return FoundEstimate(design=design, terms=question.terms, why=question.withheld)
    terms = tuple(pair(question.terms))
    if not all(term.sample.trials.all() for term in terms):
        unpaired = all(term.sample.trials.all() for term in question.terms)
        lacking = "no trial with a value on every side" if unpaired else "no trial with a value"
        return FoundEstimate(design=design, terms=terms, why=f"a run has {lacking}")
    means = tuple(_mean(term.sample) for term in terms)
    exact = sum((term.weight * mean for term, mean in zip(terms, means, strict=True)), Fraction())
    decimals = _decimals(terms) if question.scale == "numeric" else DIGITS
    value = round(exact, decimals) if question.scale == "numeric" else exact
    clustering = cluster([term.sample for term in terms])
    if tasks := {term.sampled_task for term in terms} - {None}:
        clustering = with_tasks_as_units(clustering, len(tasks))
    return FoundEstimate(
        design=design,
        terms=terms,
        method=method,
        why=", ".join([why, *clustering.reasons]),
        estimate=value,
        means=means,
        pairs=_pairs(terms) if design_of(method) == "paired" else None,
        pairs_lost=_trials(terms) < _trials(question.terms),
        decimals=decimals,
        clustering=clustering,
    )


def _intervals(
    questions: Sequence[Question], findings: Sequence[FoundEstimate], confidence: float
) -> Iterator[tuple[int, tuple[float, float]]]:
    """The ends of each finding that has an estimate, with its position."""
    for method in dict.fromkeys(f.method for f in findings if f.method and f.method != CROSSED_T):
        alike = [i for i, finding in enumerate(findings) if finding.method == method]
        counts = np.array([_counts(findings[i]) for i in alike]).T
        effects = np.array([_effects(findings[i], confidence) for i in alike]).T
        sides = effects[0], effects[-1]
        lower, upper = ends_by(interval_method(method), list(counts), confidence, sides)
        yield from zip(alike, zip(lower.tolist(), upper.tolist(), strict=True), strict=True)
    for i, finding in enumerate(findings):
        if finding.method == CROSSED_T:
            ends = _over_tasks if "task" in finding.clustering.by else _crossed_ends
            yield i, ends(finding, questions[i].bounded or questions[i].scale, confidence)


def _with_ends(finding: FoundEstimate, lower: float, upper: float) -> FoundEstimate:
    assert finding.estimate is not None
    why = finding.why
    return replace(
        finding,
        why=why if math.isfinite(upper) else f"{why}; too few values for an interval",
        lower=min(_rounded(lower, finding.decimals), finding.estimate),
        upper=max(_rounded(upper, finding.decimals), finding.estimate),
    )


def _counts(finding: FoundEstimate) -> Sequence[float]:
    """The arguments of an interval for one checkpoint a side."""
    if finding.pairs:
        _, only_first, only_second, _ = finding.pairs
        return only_first, only_second, sum(finding.pairs)
    samples = (term.sample for term in sorted(finding.terms, key=lambda term: term.weight < 0))
    return [count[0] for s in samples for count in (s.totals, s.trials)]


def _effects(finding: FoundEstimate, confidence: float) -> list[float]:
    """The design effects, in the order of `_counts`."""
    effects = finding.design_effects(confidence)
    return effects[::-1] if finding.terms[0].weight < 0 else effects


def _crossed_ends(finding: FoundEstimate, scale: Scale, confidence: float) -> tuple[float, float]:
    terms, origins = finding.terms, finding.clustering.origins or None
    if scale == "numeric" and any(term.sample.trials.sum() == 1 for term in terms):
        return -math.inf, math.inf
    if any(term.sample.values is None for term in terms):
        tallies = [_count_block(term) for term in terms]
        _, lower, upper = stats.crossed_t_from_counts(tallies, scale=scale, confidence=confidence)
    else:
        _, lower, upper = stats.crossed_t(
            _blocks(terms), scale=scale, confidence=confidence, origins=origins
        )
    # A diverged simulation can give values whose squares overflow.
    return (-math.inf, math.inf) if np.isnan(lower) else (float(lower), float(upper))


def _over_tasks(finding: FoundEstimate, scale: Scale, confidence: float) -> tuple[float, float]:
    """The interval for tasks like these. It is never narrower than that for these tasks alone,
    unless a task has too few trials for that one to exist."""
    terms, origins = finding.terms, finding.clustering.origins or None
    blocks: Sequence[stats.Block | stats.CountBlock] = (
        [_count_block(term) for term in terms] if finding.design.counts_only else _blocks(terms)
    )
    tasks = [term.sampled_task for term in terms]
    _, lower, upper = task_t(blocks, tasks, scale=scale, confidence=confidence, origins=origins)
    if np.isnan(lower):
        return -math.inf, math.inf
    if any(term.sample.trials.max() == 1 for term in terms):
        return float(lower), float(upper)
    fixed = _crossed_ends(finding, scale, confidence)
    return min(float(lower), fixed[0]), max(float(upper), fixed[1])


def _blocks(terms: Sequence[Term]) -> list[stats.Block]:
    return [
        stats.Block(s.values, runs=s.run_set, resets=s.resets, weight=float(term.weight))
        for term in terms
        if (s := term.sample).values is not None
    ]


def _count_block(term: Term) -> stats.CountBlock:
    s = term.sample
    return stats.CountBlock(s.totals, s.trials, runs=s.run_set, weight=float(term.weight))


def _pairs(terms: Sequence[Term]) -> tuple[int, int, int, int]:
    first, second = (term.sample.values for term in sorted(terms, key=lambda t: t.weight < 0))
    both, only_first, only_second, neither = (
        int(np.count_nonzero((first == a) & (second == b))) for a in (1, 0) for b in (1, 0)
    )
    return both, only_first, only_second, neither


def _mean(sample: Sample) -> Fraction:
    runs = zip(sample.totals.tolist(), sample.trials.tolist(), strict=True)
    return sum((Fraction(total) / trials for total, trials in runs), Fraction()) / len(sample.runs)


def _trials(terms: Sequence[Term]) -> int:
    return sum(int(term.sample.trials.sum()) for term in terms)


def _decimals(terms: Sequence[Term]) -> int:
    matrices = (term.sample.values for term in terms)
    size = max(float(np.nanmean(np.abs(values))) for values in matrices if values is not None)
    return DIGITS - math.ceil(math.log10(size)) if size else DIGITS


def _rounded(number: float, decimals: int) -> Number:
    return round(Fraction(number), decimals) if math.isfinite(number) else number
