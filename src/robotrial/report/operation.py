"""What only an operated study has to report: its rubric, exclusions, notes and drift."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from robotrial.analysis.results import Results
from robotrial.report.axes import RATE_AXIS
from robotrial.report.document import (
    Block,
    Column,
    Figure,
    Panel,
    Paragraph,
    Row,
    Section,
    Table,
    table,
)
from robotrial.report.dossier import JudgedAttempt, Operation
from robotrial.report.figures import MOST_ROWS
from robotrial.report.naming import clock, with_role
from robotrial.report.operator_rules import exclusion_rule, rubric
from robotrial.report.rounding import MISSING, percent, rate_scale
from robotrial.stats import clopper_pearson

MOST_PERIODS = 6
FEWEST_IN_PERIOD = 4  # trials
MOST_CONDITIONS = 6  # as columns
POOLED = "All conditions"
Groups = Mapping[str, Sequence[JudgedAttempt]]


def operation_sections(results: Results, operation: Operation | None) -> Iterator[Section]:
    if operation is None:
        return
    noted = [a for a in operation.attempts if (a.note or a.photo) and a.status != "excluded"]
    parts: dict[str, tuple[Block, ...]] = {
        "Exclusions": tuple(_exclusions(operation)),
        "Drift": tuple(drift(operation, results.confidence)),
        "Rubric": tuple(rubric(operation.operator)),
        "Notes": (_attempts("notes", "The operator's notes", operation, noted),) if noted else (),
    }
    for title, blocks in parts.items():
        yield Section(title, blocks, in_terminal=False)


def _exclusions(operation: Operation) -> Iterator[Block]:
    excluded = [attempt for attempt in operation.attempts if attempt.status == "excluded"]
    rule = exclusion_rule(operation.operator)
    if not excluded:
        yield Paragraph(f"No trial was excluded. {rule}")
        return
    yield Paragraph(rule)
    positions = range(len(operation.conditions))

    def counts(header: str, attempts: Sequence[JudgedAttempt]) -> Column:
        found = Counter(attempt.condition for attempt in attempts)
        return Column(header, tuple(str(found[position]) for position in positions))

    reasons = operation.operator.exclusions
    yield table(
        "exclusions",
        "Exclusions by condition and reason",
        Column("Condition", tuple(c.name or "all" for c in operation.conditions), "name"),
        *(counts(reason, [a for a in excluded if a.reason == reason]) for reason in reasons),
        counts("Excluded", excluded),
        counts("All attempts", operation.attempts),
    )
    yield _attempts("excluded", "Excluded trials", operation, excluded)


def _attempts(
    name: str, title: str, operation: Operation, attempts: Sequence[JudgedAttempt]
) -> Table:
    conditions = operation.conditions
    return table(
        name,
        title,
        Column("Code", tuple(a.code for a in attempts), "name"),
        Column("Condition", tuple(conditions[a.condition].name for a in attempts), "text"),
        Column("Placement", tuple(str(a.placement) for a in attempts)),
        Column("Outcome", tuple(a.status * (a.reason is None) for a in attempts), "text"),
        Column("Reason", tuple(a.reason or "" for a in attempts), "text"),
        Column("Note", tuple(a.note or "" for a in attempts), "text"),
        Column("Photo", tuple(a.photo or "" for a in attempts), "code"),
    )


@dataclass(frozen=True)
class _Rate:
    successes: int
    trials: int
    ends: tuple[float, float]

    @property
    def text(self) -> str:
        return f"{self.successes}/{self.trials} ({rate_scale().interval(*self.ends)})"


def drift(operation: Operation, confidence: float) -> Iterator[Block]:
    judged = [attempt for attempt in operation.attempts if attempt.status != "excluded"]
    if not judged:
        return
    show = _Display(operation, confidence)
    if len(periods := _periods(judged)) > 1:
        times = (
            Column("First entry (UTC)", tuple(clock(g[0].time) for g in periods.values()), "text"),
            Column("Last entry", tuple(clock(g[-1].time) for g in periods.values()), "text"),
        )
        order = (
            "Outcomes are in the order in which they were first entered. The rows of a sheet are "
            "in the schedule's order, and have the time of their import."
        )
        yield from show.blocks("time", "Success over time", "Outcomes", periods, times, order)
    if levels := _levels(operation, judged):
        yield from show.blocks("nuisances", "Success by nuisance level", "Level", levels)
    if len(blocks := _blocks(judged)) > 1:
        nuisances = tuple(
            Column(name, tuple(group[0].nuisances[name] for group in blocks.values()), "text")
            for name in operation.operator.blocked_by
        )
        yield from show.blocks("blocks", "Success by block", "Block", blocks, nuisances)


def _periods(judged: Sequence[JudgedAttempt]) -> Groups:
    count = max(1, min(MOST_PERIODS, len(judged) // FEWEST_IN_PERIOD))
    spans = [(len(judged) * i // count, len(judged) * (i + 1) // count) for i in range(count)]
    return {f"{start + 1} to {end}": judged[start:end] for start, end in spans}


def _levels(operation: Operation, judged: Sequence[JudgedAttempt]) -> Groups:
    groups = {
        f"{name} = {level}": [attempt for attempt in judged if attempt.nuisances[name] == level]
        for name, levels in operation.operator.blocked_by.items()
        for level in levels
    }
    return {name: group for name, group in groups.items() if group}


def _blocks(judged: Sequence[JudgedAttempt]) -> Groups:
    groups = defaultdict(list)
    for attempt in sorted(judged, key=lambda attempt: attempt.block):
        groups[str(attempt.block)].append(attempt)
    return groups


class _Display:
    def __init__(self, operation: Operation, confidence: float) -> None:
        self._confidence = confidence
        conditions = list(enumerate(operation.conditions))
        pooled = {i for i, condition in conditions if not condition.setup.reference}
        self._series = [(POOLED, pooled)] if len(pooled) > 1 else []
        """Each with the positions of its conditions."""
        self._notes = [
            f"Counts have their {percent(confidence)} Clopper-Pearson intervals, which take "
            "trials as independent, are not adjusted for their number, and decide nothing. "
            "Placements differ from row to row, so a change can be theirs and not drift."
        ]
        if len(conditions) <= MOST_CONDITIONS or not self._series:
            self._series += [
                (with_role(c.name or POOLED, "primary" if i in pooled else "reference"), {i})
                for i, c in conditions
            ]
        else:
            self._notes.append("robotrial export has the trials of each condition.")
        if 1 < len(pooled) < len(conditions):
            self._notes.append(f'"{POOLED}" leaves out the reference conditions.')

    def blocks(
        self,
        name: str,
        title: str,
        header: str,
        groups: Groups,
        beside: Sequence[Column] = (),
        note: str = "",
    ) -> Iterator[Block]:
        rates = [
            (label, [self._rate(group, members) for group in groups.values()])
            for label, members in self._series
        ]
        drawn = rates if len(rates) * len(groups) <= MOST_ROWS else rates[:1]
        if len(groups) <= MOST_ROWS:
            labels = [g if header == "Level" else f"{header} {g}" for g in groups]
            key = f"The dot is the rate and the line its {percent(self._confidence)} interval."
            part = "" if drawn is rates else "(The table has each condition.)"
            yield Figure(f"by-{name}", title, (_panel(labels, drawn),), (key,), part)
        yield table(
            f"by-{name}",
            title,
            Column(header, tuple(groups), "name"),
            *beside,
            *(Column(label, tuple(r.text if r else MISSING for r in row)) for label, row in rates),
            notes=(note, *self._notes),
        )

    def _rate(self, group: Sequence[JudgedAttempt], conditions: set[int]) -> _Rate | None:
        won = [attempt.status == "success" for attempt in group if attempt.condition in conditions]
        if not won:
            return None
        lower, upper = clopper_pearson(sum(won), len(won), confidence=self._confidence)
        return _Rate(sum(won), len(won), (float(lower), float(upper)))


def _panel(labels: Sequence[str], series: Sequence[tuple[str, Sequence[_Rate | None]]]) -> Panel:
    rows = (
        replace(_row(label, rate), series=colour, heading="" if position else heading)
        for colour, (heading, rates) in enumerate(series)
        for position, (label, rate) in enumerate(zip(labels, rates, strict=True))
    )
    return Panel("Success rate", RATE_AXIS.ticks(rate_scale()), None, tuple(rows))


def _row(label: str, rate: _Rate | None) -> Row:
    if rate is None:
        return Row(label=label, text=MISSING, estimate=None, interval=None)
    estimate = RATE_AXIS.point(rate.successes / rate.trials)
    return Row(label=label, text=rate.text, estimate=estimate, interval=RATE_AXIS.span(*rate.ends))
