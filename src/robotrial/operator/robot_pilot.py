"""`pilot` on a wall clock: the procedure of `run`, on the pilot placements and off the record."""

from collections import Counter
from collections.abc import Generator, Sequence
from functools import partial

from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.access import exclusively
from robotrial.evidence.folder import Folder
from robotrial.evidence.outcomes import Outcome, noted
from robotrial.evidence.scoring import measure
from robotrial.evidence.traces import Trace
from robotrial.operator.attendant import Answer, Attendant, Ticket
from robotrial.operator.desk import exclusion_reason
from robotrial.operator.grading import Grades, Grading
from robotrial.operator.station import Station, open_station
from robotrial.protocol.metrics import latency_metrics
from robotrial.protocol.operator import Operator
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol
from robotrial.running.live import UnjudgedEpisode
from robotrial.running.messages import Fault
from robotrial.running.recipe import Recipe
from robotrial.running.timing import judged
from robotrial.trials.jobs import Recipes


def piloted_blocks(
    folder: Folder,
    trials: Sequence[Trial],
    recipes: Recipes,
    attendant: Attendant,
    protocol: Protocol,
) -> Generator[list[TrialRow], None, None]:
    """The rows of each block that every condition has finished, until the operator leaves."""
    operator = protocol.operator
    assert operator is not None
    played: Counter[tuple[int, str | None]] = Counter()
    rows: list[TrialRow] = []
    sizes = Counter((trial.condition, trial.run) for trial in trials)
    with (
        exclusively(folder),
        open_station(folder, recipes.values(), None, attendant, operator) as station,
    ):
        for trial in trials:
            slot = trial.condition, trial.run
            played[slot] += 1
            code, description = f"P{trial.number:03d}", operator.placements.get(trial.reset)
            ticket = Ticket(code, trial.number, 1, trial.reset, description, played[slot], {})
            attendant.tell(f"\n{trial.number - 1:,} of {len(trials):,} pilot trials are done.")
            if (row := _outcome(station, protocol, ticket, trial, recipes[slot])) is None:
                return
            rows.append(row)
            # A condition with fewer pilot resets is in fewer blocks.
            if len(rows) == sum(size >= ticket.block for size in sizes.values()):
                yield rows
                rows = []


def _outcome(
    station: Station, protocol: Protocol, ticket: Ticket, trial: Trial, recipe: Recipe
) -> TrialRow | None:
    """An excluded trial is run again."""
    grading = Grading.of(protocol)
    check = partial(_grades, station.operator, grading, ticket)
    while played := station.play(ticket, recipe, start=lambda: None, keep=lambda _: None):
        if isinstance(played, Fault):  # A pilot is there to find these.
            station.attendant.tell(played.reason)
        answer = station.ask(ticket, played, grading, check)
        if isinstance(played, UnjudgedEpisode) and answer and answer.status != "excluded":
            success = answer.status == "success"
            trace = judged(Trace.decode(played.trace), success)
            _check_channels(trace, recipe, station.attendant)
            metrics = {"steps": trace.steps, **measure(trace, recipe.metrics)}
            seconds = float(trace.table["motion.duration_s"][-1])
            metrics |= noted(protocol, **check(answer)._asdict(), seconds=seconds)
            outcome = Outcome(success=success, reason=played.reason)
            return TrialRow(trial, TrialStatus(success), metrics, outcome=outcome)
    return None


def _check_channels(trace: Trace, recipe: Recipe, attendant: Attendant) -> None:
    """Freeze plays no episode, and the sum of a misspelt channel would pass for zero."""
    for name, metric in sorted(recipe.metrics.items()):
        if metric == latency_metrics().get(name):
            continue
        try:
            scoring.require_channels(trace, metric)
        except InputError as error:
            attendant.tell(f'Warning: the metric "{name}" has no value: {error}')


def _grades(operator: Operator, grading: Grading, ticket: Ticket, answer: Answer) -> Grades:
    """Raises for an answer that a frozen study would refuse."""
    if answer.status == "excluded":
        exclusion_reason(operator, ticket.code, answer.reason, answer.note)
    given = Grades(answer.stages, answer.failure_mode, answer.counters)
    return grading.checked(ticket.code, answer.status, given)
