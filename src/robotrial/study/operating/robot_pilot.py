"""`pilot` on a wall clock: the procedure of `run`, on the pilot placements and off the record."""

from collections import Counter
from collections.abc import Generator, Sequence
from functools import partial

from robotrial.errors import InputError, suggest
from robotrial.evidence import scoring
from robotrial.evidence.folder import Folder
from robotrial.evidence.scoring import measure
from robotrial.evidence.traces import Trace
from robotrial.protocol.metrics import LATENCY_METRICS
from robotrial.protocol.operator import Operator
from robotrial.protocol.schedule import Trial
from robotrial.running.live import Take
from robotrial.running.messages import Fault
from robotrial.running.recipe import Recipe
from robotrial.running.timing import judged
from robotrial.study.attendant import Answer, Attendant, Ticket
from robotrial.study.jobs import Recipes
from robotrial.study.opening import exclusively
from robotrial.study.operating.attending import Station, open_station
from robotrial.study.tabulating import Row, outcome_row


def piloted_blocks(
    folder: Folder,
    trials: Sequence[Trial],
    recipes: Recipes,
    attendant: Attendant,
    operator: Operator,
) -> Generator[list[Row], None, None]:
    """The rows of each block that every condition has finished, until the operator leaves."""
    played: Counter[tuple[int, str | None]] = Counter()
    rows: list[Row] = []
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
            if (row := _outcome(station, ticket, trial, recipes[slot])) is None:
                return
            rows.append(row)
            if len(rows) == len(recipes) or trial is trials[-1]:
                yield rows
                rows = []


def _outcome(station: Station, ticket: Ticket, trial: Trial, recipe: Recipe) -> Row | None:
    """An excluded trial is run again."""
    while played := station.play(ticket, recipe, start=lambda: None, keep=lambda _: None):
        if isinstance(played, Fault):  # A pilot is there to find these.
            station.attendant.tell(played.reason)
        answer = station.ask(ticket, played, partial(_require_listed, station.operator))
        if isinstance(played, Take) and answer and answer.status != "excluded":
            success = answer.status == "success"
            trace = judged(Trace.decode(played.trace), success)
            _check_channels(trace, recipe, station.attendant)
            return outcome_row(trial, success, trace.steps, measure(trace, recipe.metrics), "")
    return None


def _check_channels(trace: Trace, recipe: Recipe, attendant: Attendant) -> None:
    """Freeze plays no episode, and the sum of a misspelt channel would pass for zero."""
    for name in sorted(recipe.metrics.keys() - set(LATENCY_METRICS)):
        try:
            scoring.reduce(trace, recipe.metrics[name], trace.steps)
        except InputError as error:
            attendant.tell(f'Warning: the metric "{name}" has no value: {error}')


def _require_listed(operator: Operator, answer: Answer) -> None:
    if answer.status == "excluded" and answer.reason not in operator.exclusions:
        raise InputError(
            f'"{answer.reason}" is not a reason for exclusion that the protocol lists. '
            + suggest(answer.reason or "", operator.exclusions)
        )
