"""Try every condition on pilot resets, to find before the freeze what would spoil the study."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any

from robotrial.checks import checkpoints_differ, one_start, pilot_starts, success_when
from robotrial.checks.measurement import Measurement
from robotrial.checks.registry import findings
from robotrial.errors import InputError, listing
from robotrial.evidence import scoring, starts
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.lock import Apparatus, FrozenEpisode
from robotrial.evidence.pairing import mismatch, reset_group
from robotrial.evidence.traces import Trace
from robotrial.extensions import is_baseline
from robotrial.freezing.argument_files import named_files, unwritten
from robotrial.freezing.tryout_findings import (
    REPEATS_LAST,
    SAME_COMMAND,
    condition_notes,
    require_sound_use,
    server_notes,
    stage_notes,
)
from robotrial.protocol.conditions import Condition, spare_resets
from robotrial.protocol.launch import sample_commands
from robotrial.protocol.metrics import LATENCY_METRICS, python_metrics
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol
from robotrial.running.messages import Fault
from robotrial.running.playing import ScoredEpisode
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.probe import (
    Inventory,
    Probe,
    Survey,
    TryEpisode,
    Tryout,
    Used,
    replay_of,
    require_same_start,
)
from robotrial.running.recipe import Recipe
from robotrial.running.repeating import RandomEpisode, freeze_episode
from robotrial.running.replay import first_difference
from robotrial.trials.jobs import Inspect, recipe
from robotrial.trials.table import episode_rows

RESETS_TRIED = 5
MOST_RESETS_TRIED = 20  # where episodes that should differ have not yet done so
MOST_FLAWS_SHOWN = 5
LEARNED_STEPS = 48  # of a baseline's episode, which may otherwise fail for thousands
_ENVIRONMENT_LEAKS = (
    "The environment keeps state between episodes or draws unseeded numbers. Make its reset clear "
    "that state, and draw from self.np_random."
)

Slot = tuple[int, str | None]  # condition and run


@dataclass(frozen=True)
class Findings:
    apparatus: tuple[Apparatus, ...]
    used: Used
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    used_by_envs: Used = field(default_factory=Used)
    used_by_policies: Used = field(default_factory=Used)
    arguments: Mapping[str, str] = field(default_factory=dict)
    """The hashes of the files that arguments name, but for those that the tryout wrote."""


class PairedStarts:
    """Refuses conditions that will be paired but do not start alike."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        groups: dict[object, int] = {}
        self._conditions = conditions
        self._groups = [groups.setdefault(reset_group(c), len(groups)) for c in conditions]
        self._seen: dict[tuple[int, int], dict[tuple[str, ...], tuple[str, starts.Start]]] = {}

    def add(self, position: int, reset: int, start: starts.Start) -> None:
        condition = self._conditions[position]
        ignores = condition.setup.start_ignores
        seen = self._seen.setdefault((self._groups[position], reset), {})
        for theirs, (name, other) in seen.items():
            if lines := mismatch(other, start, ignores + theirs):
                raise InputError(
                    f'"{name}" and "{condition.name}" have the same resets, so they are paired, '
                    f"but on reset {reset} they do not start alike:{lines}\nIf a factor changes a "
                    "field on purpose, name it: start_ignores = [...]. If the scenes are "
                    'different, give them their own resets, or call the factor "task".'
                )
        seen.setdefault(ignores, (condition.name, start))


def try_out(
    folder: Folder,
    protocol: Protocol,
    conditions: Sequence[Condition],
    checkpoints: Mapping[str, str],
    stand_ins: Mapping[str, str],
    history: History | None,
) -> Findings:
    """Play or import every condition, refuse what would spoil the study, and give what the lock is
    to record. `checkpoints` are hashes by path, and `history` is that of a study which is being
    amended."""
    begun = history.primary if history and history.has_begun else None
    named = named_files(folder, protocol, conditions)
    fixed = {p for p, c in enumerate(conditions) if begun and c.key in begun.positions}
    planned = {claim.name for claim in begun.protocol.claims} if begun else set()
    unplayed = Measurement(
        conditions=conditions,
        claims=[
            claim for claim in protocol.claims if claim.name not in planned or claim.differs_in
        ],
        rows=(),
        checkpoints=checkpoints,
    )
    if protocol.operator is not None:
        found = _without_moving(folder, protocol, conditions)
        _require_no_flaw(replace(unplayed, apparatus=found.apparatus), fixed)
        return replace(found, arguments=unwritten(folder, named))
    trying = _Trying(folder, protocol, conditions, stand_ins, not history or history.bounds_traces)
    found = replace(trying.findings(fixed), arguments=unwritten(folder, named))
    unplayed = replace(unplayed, apparatus=found.apparatus, arguments=found.arguments)
    _require_no_flaw(trying.measured(unplayed, fixed), fixed)
    return found


class _Trying:
    """The tryout of simulated conditions. One process plays each condition afresh, and another
    plays it after other episodes. Only if the two agree are outcomes independent of how trials are
    shared among workers."""

    def __init__(
        self,
        folder: Folder,
        protocol: Protocol,
        conditions: Sequence[Condition],
        stand_ins: Mapping[str, str],
        bounded: bool,
    ) -> None:
        self.folder, self.protocol, self.conditions = folder, protocol, conditions
        spare = spare_resets({reset for c in conditions for reset in c.setup.resets})
        self.resets = [_resets(condition, spare) for condition in conditions]
        self.firsts: list[Slot] = [(p, next(iter(c.checkpoints))) for p, c in enumerate(conditions)]
        self.recipes: dict[Slot, Recipe] = {}
        self.untrained: set[Slot] = set()
        for position, condition in enumerate(conditions):
            for run, path in condition.checkpoints.items():
                if path in stand_ins:
                    self.untrained.add((position, run))
                is_learned = path in stand_ins or is_baseline(condition.setup.policy)
                self.recipes[position, run] = replace(
                    recipe(folder, protocol, condition, run, stand_ins),
                    stop_after=LEARNED_STEPS if is_learned else None,
                    bounded=bounded,
                )
        # Every run is tried, so that no checkpoint turns out unreadable.
        slots = [slot for slot in self.recipes if slot in self.firsts or slot not in self.untrained]
        jobs: dict[tuple[str, object], Any] = {
            self._key(slot, again): self._probe(slot, again)
            for slot in slots
            for again in ((False, True) if slot in self.firsts else (False,))
        }
        for slot in self.untrained.intersection(self.firsts):
            jobs[self._key(slot, "random")] = RandomEpisode(
                self.recipes[slot], self.resets[slot[0]][0]
            )
        for audit in protocol.audits:
            setup = Inspect.of(audit, protocol).setup
            jobs[f'audit "{audit.name}"', None] = Inventory(Recipe(setup, 0))
        self.found = _each(folder, jobs)
        self.fresh: dict[Slot, Tryout] = {
            slot: self.found[self._key(slot, False)] for slot in slots
        }
        self.later: list[Tryout] = [self.found[self._key(slot, True)] for slot in self.firsts]

    def findings(self, fixed: Collection[int]) -> Findings:
        """What the episodes show, after refusing a condition that does not repeat or pair. `fixed`
        are the conditions that outcomes have put beyond an amendment."""
        paired, notes, apparatus = PairedStarts(self.conditions), dict[str, list[str]](), []
        for slot, later in zip(self.firsts, self.later, strict=True):
            position, fresh = slot[0], self.fresh[slot]
            condition, reset = self.conditions[position], self.resets[position][0]
            try:
                require_sound_use(condition.setup, fresh, fixed=position in fixed)
                _require_repeatable(fresh, later, self.recipes[slot], reset)
                self._require_no_leak(slot, later)
            except InputError as error:
                raise InputError(f"{self._key(slot)[0]}: {error}") from None
            paired.add(position, reset, fresh.episode.start)
            apparatus.append(self._apparatus(slot, later))
            of_stages = stage_notes(later, self.recipes[slot])
            for note in (*condition_notes(fresh, later, condition), *of_stages):
                notes.setdefault(note, []).append(f'"{condition.name}"')
        fresh_ones = [self.fresh[slot] for slot in self.firsts]
        probes = [self._probe(slot, False) for slot in self.firsts]
        _require_channels(self.folder, self.protocol, fresh_ones, probes)
        tried = (*self.fresh.values(), *self.later)
        audited = [found for found in self.found.values() if isinstance(found, Used)]
        return Findings(
            apparatus=tuple(apparatus),
            used=reduce(or_, (*(t.used for t in tried), *audited)),
            notes=tuple(note.format(listing(which, 4)) for note, which in notes.items()),
            warnings=tuple(w for t in tried for e in t.episodes.values() for w in e.warnings),
            used_by_envs=reduce(or_, (*(t.used_by_env for t in tried), *audited)),
            used_by_policies=reduce(or_, (t.used_by_policy for t in tried)),
        )

    def measured(self, unplayed: Measurement, fixed: Collection[int]) -> Measurement:
        """The measurement with the tryout's episodes, for the checks. Where episodes are alike, as
        they may be by chance, more are played first."""
        episodes = {
            Trial(0, *slot, reset): episode
            for slot, tried in (*zip(self.firsts, self.later, strict=True), *self.fresh.items())
            for reset, episode in tried.episodes.items()
        }
        first = (trial for trial in episodes if trial.reset == self.resets[trial.condition][0])
        on_first = self._with(unplayed, {trial: episodes[trial] for trial in first})
        suspicions = (
            checkpoints_differ.check(on_first, fewest=1),
            one_start.check(self._with(unplayed, episodes), fewest=1),
        )
        suspects = {p for s in suspicions if s for flaw in s.flaws for p in flaw.conditions}
        wanted = (
            Trial(0, *slot, reset)
            for slot in self.fresh
            if slot[0] in suspects and slot[0] not in fixed
            for reset in self.resets[slot[0]]
        )
        more = {trial: TryEpisode(self.recipes[trial[1:3]], trial.reset) for trial in wanted}
        jobs = {self._key(t[1:3], t, t.reset): job for t, job in more.items() if t not in episodes}
        for (_, trial), (episode, _) in _each(self.folder, jobs).items():
            assert isinstance(trial, Trial)
            episodes[trial] = episode
        return self._with(unplayed, episodes)

    def _with(self, unplayed: Measurement, episodes: Mapping[Trial, ScoredEpisode]) -> Measurement:
        """The measurement with these episodes, less what must not count. A throw-away checkpoint
        says nothing of the policy that is to be trained, and a test start may not show its
        outcome."""
        rows = []
        for row in episode_rows(self.conditions, episodes):
            assert row.observed is not None
            hidden: dict[str, object] = {}
            if row.trial[1:3] in self.untrained:
                hidden |= {"out_of_range": 0, "overshoot": 0}
            if (
                success_when.has_lapsed(row)
                and not self.conditions[row.trial.condition].setup.pilot_resets
            ):
                hidden |= {"any_step": None, "last_step": None}
            rows.append(row._replace(observed=row.observed.model_copy(update=hidden)))
        return replace(unplayed, rows=rows)

    def _require_no_leak(self, slot: Slot, later: Tryout) -> None:
        """Refuse an environment that keeps state between episodes. Where the policy cannot repeat,
        a replay of its actions still shows that."""
        tried, reset = self.recipes[slot], self.resets[slot[0]][0]
        if later.replays or tried.setup.can_repeat:
            return
        job = replay_of(tried, reset, self.fresh[slot].episode)
        if _each(self.folder, {self._key(slot): job})[self._key(slot)] is None:
            raise InputError(
                "an episode repeats from its actions in a fresh process, and not after other "
                f"episodes. {_ENVIRONMENT_LEAKS}"
            )

    def _apparatus(self, first: Slot, later: Tryout) -> Apparatus:
        position, measured = first[0], self.fresh[first].apparatus
        setup = self.conditions[position].setup
        piloted = later.starts.items() if setup.pilot_resets else ()
        scenes = (starts.scene(start, setup.start_ignores, reset) for reset, start in piloted)
        return measured.model_copy(
            update={
                "model": measured.model if measured.model == later.apparatus.model else None,
                "tryouts": dict(self._frozen_episodes(first)) if setup.can_repeat else {},
                "replays": later.replays,
                "pilot_scenes": tuple(dict.fromkeys(filter(None, scenes))),
            }
        )

    def _frozen_episodes(self, first: Slot) -> Iterator[tuple[str, FrozenEpisode]]:
        position, reset = first[0], self.resets[first[0]][0]
        for run in self.conditions[position].checkpoints:
            if (position, run) not in self.untrained:
                tried = self.fresh[position, run]
                played = replace(self.recipes[position, run], stop_after=tried.stop_after)
                episode, trace = tried.episode, Trace.decode(tried.episode.trace)
                yield (
                    run or "",
                    freeze_episode(played, reset, episode.start, trace, episode.info_read),
                )
            elif random := self.found.get(self._key(first, "random")):
                yield run or "", random

    def _probe(self, slot: Slot, after_others: bool) -> Probe:
        return Probe(self.recipes[slot], self.resets[slot[0]][:RESETS_TRIED], after_others)

    def _key(self, slot: Slot, kind: object = None, reset: int | None = None) -> tuple[str, object]:
        """A job's name for messages, and what tells it from others of that name."""
        position, run = slot
        condition = self.conditions[position]
        which = self.resets[position][0] if reset is None else reset
        noun = "pilot reset" if condition.setup.pilot_resets else "reset"
        name = f'"{condition.name}", {noun} {which}'
        return name if slot in self.firsts else f"{name}, run {run}", kind


def _require_no_flaw(measurement: Measurement, fixed: Collection[int]) -> None:
    """Refuse what the checks find. A flaw in conditions that an amendment cannot change is left to
    the verdict."""
    flaws = (flaw for finding in findings(measurement).values() for flaw in finding.flaws)
    mendable = (f.detail for f in flaws if not f.conditions or not f.conditions <= set(fixed))
    if details := list(dict.fromkeys(mendable)):
        raise InputError("\n".join(details[:MOST_FLAWS_SHOWN]))


def _without_moving(
    folder: Folder, protocol: Protocol, conditions: Sequence[Condition]
) -> Findings:
    """The tryout of a study with an operator. No robot moves without its operator, so its code is
    imported and nothing is built."""
    jobs: dict[tuple[str, object], Any] = {
        (f'"{c.name}"', None): Survey(recipe(folder, protocol, c, next(iter(c.checkpoints))))
        for c in conditions
        if c.setup.env
    }
    found = list(_each(folder, jobs).values())
    blank = Apparatus(model=None, horizon=None, rate_hz=None, env_id=None)
    apparatus = tuple(surveyed for surveyed, _ in found) or (blank,) * len(conditions)
    notes = [note for own in map(server_notes, conditions, apparatus) for note in own]
    if any(c.setup.scheduler and c.setup.hold is None for c in conditions):
        notes.append(REPEATS_LAST.format("the robot"))
    commands = list(sample_commands(conditions))
    if len(set(commands)) < len(commands):
        notes.append(SAME_COMMAND)
    return Findings(
        apparatus=apparatus,
        used=reduce(or_, (used for _, used in found), Used()),
        notes=tuple(dict.fromkeys(notes)),
    )


def _resets(condition: Condition, spare: tuple[int, ...]) -> tuple[int, ...]:
    """The resets to try: pilot resets, or test resets where the condition has no others."""
    given = condition.setup.pilot_resets
    if len(given) == 1:
        return tuple(dict.fromkeys(given + spare[:2]))
    return (given or condition.setup.resets)[:MOST_RESETS_TRIED]


def _each(folder: Folder, jobs: Mapping[tuple[str, object], Any]) -> dict[tuple[str, object], Any]:
    """Run the jobs and give their results by key. They run one at a time, as two large models may
    not fit. A key begins with its job's name."""
    results, order = {}, list(dict.fromkeys(job.isolation for job in jobs.values()))
    ordered = sorted(jobs.items(), key=lambda item: order.index(item[1].isolation))
    with one_by_one(run_jobs(ordered, folder.path, workers=1)) as finished:
        for key, result in finished:
            if isinstance(result, Fault):
                is_unknown = result.phase == "resetting" and "pilot reset" in key[0]
                hint = f"\n{pilot_starts.MEND}" if is_unknown else ""
                raise InputError(f"{key[0]}: {result.reason}{hint}")
            results[key] = result
    return results


def _require_repeatable(fresh: Tryout, later: Tryout, tried: Recipe, reset: int) -> None:
    require_same_start(fresh.episode.start, later.episode.start, tried, reset)
    if fresh.apparatus.server is not None:
        _require_same_server(fresh.apparatus.server, later.apparatus.server or "{}")
        return  # A server cannot be seeded, and the notes say so.
    if not tried.setup.deterministic:
        return
    traces = Trace.decode(fresh.episode.trace), Trace.decode(later.episode.trace)
    read = {*fresh.episode.info_read, *later.episode.info_read}
    if parting := first_difference(*traces, read, tolerance=0):
        step, column = parting
        mend = (
            "The policy keeps state between episodes or draws unseeded numbers. Give it a "
            "reset(seed) that clears its state and seeds its generators."
            if column.startswith("action")
            else _ENVIRONMENT_LEAKS
        )
        raise InputError(
            f"two episodes from the same start differ in {column} at step {step}, so outcomes "
            f"would depend on the worker count. {mend} Where that cannot be helped, as on some "
            "GPUs, set deterministic = false."
        )
    if fresh.episode.success != later.episode.success:
        raise InputError("the same episode was scored as a success once and as a failure once.")
    for name, function in python_metrics(tried.metrics).items():
        if scoring.difference(name, *(t.episode.metrics.get(name) for t in (fresh, later))):
            raise InputError(
                f'"{function}" gave the same episode two values of {name}. Compute it from the '
                "trace alone, with no state and no random numbers."
            )


def _require_same_server(first: str, second: str) -> None:
    from robotrial.running.remote.metadata import changes

    if lines := changes(first, second):
        raise InputError(
            f"the server's metadata changed during the freeze:{lines}\nList a field that says "
            "nothing about the model in policy_args.metadata_ignores."
        )


def _require_channels(
    folder: Folder, protocol: Protocol, tried: Sequence[Tryout], probes: Sequence[Probe]
) -> None:
    """Refuse a metric that has no value in any episode. What a shortened episode lacks may come at
    the end of a whole one."""
    traces = [Trace.decode(found.episode.trace) for found in tried]
    if _lacking_channel(traces, protocol):
        whole: dict[tuple[str, object], Probe] = {
            (p.recipe.setup.env, p.recipe.env_key): replace(
                p, recipe=replace(p.recipe, stop_after=None)
            )
            for p in probes
            if p.recipe.stop_after
        }
        traces += [Trace.decode(found.episode.trace) for found in _each(folder, whole).values()]
    if fault := _lacking_channel(traces, protocol):
        raise InputError(fault)


def _lacking_channel(traces: Sequence[Trace], protocol: Protocol) -> str | None:
    built_in = LATENCY_METRICS if protocol.studies_latency else ()
    own = {name: m for name, m in protocol.all_metrics.items() if name not in built_in}
    for name, metric in (own | protocol.diagnostics).items():
        faults = []
        for trace in traces:
            try:
                scoring.require_channels(trace, metric)
            except InputError as error:
                faults.append(error)
        if len(faults) == len(traces):
            return f'"{name}" has no value in any pilot episode: {faults[0]}'
    return None
