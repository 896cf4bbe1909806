"""Arrange a study's trials as the table that the analysis takes."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.analysis import analyse
from robotrial.analysis.results import Results
from robotrial.analysis.table import Cell, TrialStatus, TrialTable, count_statuses, role_of
from robotrial.checks.measurement import TrialRow
from robotrial.checks.starts import is_noisy, with_starts
from robotrial.evidence import scoring, starts
from robotrial.evidence.folder import Folder
from robotrial.evidence.lock import Apparatus, Lock
from robotrial.evidence.outcomes import RecordedOutcome
from robotrial.evidence.pilots import last_metrics, last_pilot
from robotrial.protocol.conditions import Condition
from robotrial.protocol.conditions import conditions as conditions_of
from robotrial.protocol.metrics import PROGRESS, SECONDS, Metric, stage_values
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import TASK, Protocol

if TYPE_CHECKING:
    from robotrial.running.playing import ScoredEpisode

FEWEST_DRAWS = 100  # of the bootstrap, where only the verdict is wanted


def outcome_row(trial: Trial, outcome: "RecordedOutcome | ScoredEpisode", scene: str) -> TrialRow:
    """The row of a trial that has its outcome. `scene` identifies its start."""
    status = TrialStatus.SUCCESS if outcome.success else TrialStatus.FAILURE
    metrics = {"steps": outcome.steps, **outcome.metrics}
    return TrialRow(trial, status, metrics, scene, outcome, outcome.observed)


def episode_rows(
    conditions: Sequence[Condition], episodes: "Mapping[Trial, ScoredEpisode]"
) -> list[TrialRow]:
    """The rows of episodes that are in no ledger, as a pilot's and a tryout's are."""
    rows = []
    for trial, episode in episodes.items():
        ignores = conditions[trial.condition].setup.start_ignores
        rows.append(outcome_row(trial, episode, starts.scene(episode.start, ignores, trial.reset)))
    return with_starts(rows, conditions, lambda row: episodes[row.trial].start)


def tabulate(
    protocol: Protocol,
    conditions: Sequence[Condition],
    rows: Iterable[TrialRow],
    checkpoints: Mapping[str, str],
    *,
    post_hoc: Collection[int] = (),
    lock: Lock | None = None,
) -> TrialTable:
    """The table of these rows. A trial with no row is pending. `checkpoints` are hashes."""
    grouped: list[list[TrialRow]] = [[] for _ in conditions]
    for row in rows:
        grouped[row.trial.condition].append(row)
    grouped = _with_stages(protocol, _without_dropouts(protocol, conditions, grouped))
    operator = protocol.operator
    kept = tuple(dict.fromkeys((*protocol.secondary_metrics, *protocol.rates[1:])))
    units = {name: metric.unit for name, metric in protocol.all_metrics.items() if metric.unit}
    units |= {SECONDS: "s"} if operator else {}
    keys: dict[str, int] = {}
    longest = dict.fromkeys((condition.task for condition in conditions), 0)
    for condition, own in zip(conditions, grouped, strict=True):
        longest[condition.task] = max([longest[condition.task], *(row.steps for row in own)])
        for row in own:
            keys.setdefault(row.start, len(keys))
    keys.pop("", None)
    return TrialTable(
        factors=tuple(protocol.factors),
        cells=tuple(
            _cell(
                condition,
                grouped[i],
                checkpoints,
                kept,
                keys,
                longest[condition.task],
                i in post_hoc,
            )
            for i, condition in enumerate(conditions)
        ),
        task_factor=TASK if TASK in protocol.factors else None,
        pairing="keys"
        if protocol.operator or any(row.has_outcome and not row.start for g in grouped for row in g)
        else "starts",
        units=units,
        ranges=_ranges(protocol, lock.apparatus if lock else ()),
        methods=lock.methods if lock else None,
        graded=bool(protocol.stages),
        stages=tuple(protocol.stages),
        failure_modes=operator.failure_modes if operator else (),
    )


def analysed(
    protocol: Protocol,
    table: TrialTable,
    *,
    quick: bool = False,
    methods: Mapping[str, str] | None = None,
    **more: Any,
) -> Results:
    """The protocol's analysis. `quick` leaves out the ranking and most of the bootstrap.
    `methods` are the intervals that were frozen, by claim."""
    claims = [
        claim.model_copy(update={"interval": (methods or {}).get(claim.name, claim.interval)})
        for claim in protocol.claims
    ]
    draws = {"bootstrap_draws": FEWEST_DRAWS} if quick else {}
    # A built-in metric that nothing has a value for, such as jerk without a tool, is left out.
    valued = {
        m for cell in table.cells for m, values in cell.metrics.items() if np.isfinite(values).any()
    }
    wanted = valued | {*protocol.metrics, *protocol.analysis.secondary}
    return analyse(
        table,
        claims=claims,
        contrasts=protocol.contrasts,
        metrics=[name for name in protocol.secondary_metrics if name in wanted],
        settings=protocol.analysis.model_copy(update=draws),
        ranked=not quick,
        **more,
    )


def _cell(
    condition: Condition,
    rows: Sequence[TrialRow],
    checkpoints: Mapping[str, str],
    metrics: Sequence[str],
    start_keys: Mapping[str, int],
    longest: int,
    post_hoc: bool,
) -> Cell:
    runs = {run: position for position, run in enumerate(condition.checkpoints)}
    resets, columns = np.unique([row.trial.reset for row in rows], return_inverse=True)
    places = [runs[row.trial.run] for row in rows], columns

    def matrix(values: list[Any], absent: float, dtype: type[Any]) -> Any:
        filled = np.full((len(runs), len(resets)), absent, dtype)
        filled[places] = values
        return filled

    status = matrix([row.status for row in rows], TrialStatus.PENDING, np.int8)
    setup, began = condition.setup, {row.trial.reset: row.start for row in rows if row.start}
    # A reset whose start is not known counts as a start of its own.
    keys = [start_keys.get(began.get(reset, ""), -1 - i) for i, reset in enumerate(resets.tolist())]
    return Cell(
        levels=condition.levels,
        runs=tuple(runs),
        run_keys=tuple(
            checkpoints.get(path, path)
            if path
            else f"{setup.policy or condition.name} {setup.policy_args}"
            for path in condition.checkpoints.values()
        ),
        counts=count_statuses(status),
        task=condition.task,
        resets=resets.astype(np.int64),
        status=status,
        metrics={
            m: matrix([row.metrics.get(m, np.nan) for row in rows], np.nan, float) for m in metrics
        },
        distinct_starts=len(set(began.values())) or None,
        starts=np.array(keys, np.int64) if began else None,
        noisy=bool(began) and is_noisy(rows),
        cut_short=matrix([_is_cut_short(row, longest) for row in rows], False, bool),
        retried=matrix([row.retried for row in rows], False, bool),
        role=role_of(reference=setup.reference, post_hoc=post_hoc),
    )


def _is_cut_short(row: TrialRow, longest: int) -> bool:
    """`longest` is the task's longest episode. An environment with a time limit of its own
    truncates at that step, which cuts nothing short. Nor does one that truncates on success."""
    is_truncated = row.reason == scoring.CUT_SHORT or bool(row.observed and row.observed.truncated)
    is_early = row.steps < longest and row.status is not TrialStatus.SUCCESS
    return (is_truncated and is_early) or row.reason == scoring.NON_FINITE_ACTION


def _with_stages(protocol: Protocol, grouped: list[list[TrialRow]]) -> list[list[TrialRow]]:
    """Only `progress` is recorded, so that the stages' rates cannot contradict it."""

    def staged(row: TrialRow) -> TrialRow:
        completed = stage_values(protocol.stages, row.metrics.get(PROGRESS))
        return row._replace(metrics={**row.metrics, **completed})

    return [list(map(staged, rows)) for rows in grouped] if protocol.stages else grouped


def _without_dropouts(
    protocol: Protocol, conditions: Sequence[Condition], grouped: Sequence[list[TrialRow]]
) -> list[list[TrialRow]]:
    """A channel that one condition has on every step is a sensor, and no list of events. So where
    another episode of the task lacks it on some step, its metrics there have no value."""
    gaps = [[row.observed.gaps for row in rows if row.observed] for rows in grouped]
    lacking = {name for own in gaps for names in own for name in names}
    sensors: defaultdict[str | None, set[str]] = defaultdict(set)
    for condition, own in zip(conditions, gaps, strict=True):
        sensors[condition.task] |= lacking.difference(*own) if own else set()
    reads = {
        name: {
            n.key
            for rule in ((m.channel,) if isinstance(m, Metric) else m.rules)
            for n in rule.names
        }
        for name, m in protocol.all_metrics.items()
    }

    def known(row: TrialRow, task: str | None) -> TrialRow:
        if not (dropped := sensors[task].intersection(row.observed.gaps if row.observed else ())):
            return row
        kept = {m: v for m, v in row.metrics.items() if dropped.isdisjoint(reads.get(m, ()))}
        return row._replace(metrics=kept)

    return [[known(r, c.task) for r in rows] for c, rows in zip(conditions, grouped, strict=True)]


def _ranges(protocol: Protocol, apparatus: Sequence[Apparatus]) -> dict[str, tuple[float, float]]:
    ranges = {name: metric.span for name, metric in protocol.all_metrics.items()}
    ranges |= dict.fromkeys(protocol.fractions, (0, 1))
    if operator := protocol.operator:
        ranges |= dict.fromkeys(operator.counters, (0, math.inf))
        ranges[SECONDS] = 0, operator.time_limit_s or math.inf
    ranges["steps"] = 0, max((a.horizon or math.inf for a in apparatus), default=math.inf)
    if protocol.studies_latency:
        limits_s = ((a.horizon or math.inf) / (a.rate_hz or 1) for a in apparatus)
        ranges["completion_time"] = 0, max(limits_s, default=math.inf)
    return ranges


def pilot_table(folder: Folder, protocol: Protocol) -> TrialTable | None:
    """The last pilot, unless a condition has been added or changed since."""
    resolved = conditions_of(protocol)
    if (outcomes := last_pilot(folder, resolved)) is None:
        return None
    metrics = last_metrics(folder, protocol, resolved)
    rows = (
        TrialRow(Trial(0, position, run, reset), TrialStatus(success), values)
        for position, played in enumerate(outcomes)
        for (run, reset, success), values in zip(played, metrics[position], strict=True)
    )
    return tabulate(protocol, resolved, rows, {})
