"""Try the study on pilot resets, to find before the freeze what would spoil the study."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from typing import Any

from robotrial.checks import checkpoints_differ, one_start, success_when
from robotrial.checks.measurement import Finding, Measurement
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
from robotrial.freezing.coverage import Coverage, Slot
from robotrial.freezing.tryout_findings import (
    REPEATS_LAST,
    SAME_COMMAND,
    condition_notes,
    episode_notes,
    require_sound_use,
    server_notes,
    stage_notes,
)
from robotrial.freezing.workers import Key, Workers
from robotrial.protocol.conditions import Condition, spare_resets
from robotrial.protocol.launch import sample_commands
from robotrial.protocol.metrics import LATENCY_METRICS, python_metrics
from robotrial.protocol.policies import CONTROLS
from robotrial.protocol.resets import format_resets
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol
from robotrial.running.playing import ScoredEpisode
from robotrial.running.probe import (
    Inventory,
    Probe,
    ProbeTwice,
    Survey,
    TryEpisodes,
    Tryout,
    Used,
    replay_of,
    require_same_start,
)
from robotrial.running.recipe import OfRecipe, Recipe
from robotrial.running.repeating import RandomEpisode, freeze_episode
from robotrial.running.replay import first_difference
from robotrial.running.watching import is_users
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
    workers: Workers,
) -> Findings:
    """Play or import the conditions, refuse what would spoil the study, and give what the lock is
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
        found = _without_moving(folder, protocol, conditions, workers)
        _require_no_flaw(replace(unplayed, apparatus=found.apparatus), fixed)
        return replace(found, arguments=unwritten(folder, named))
    trying = _Trying(folder, protocol, conditions, stand_ins, history, workers)
    found = replace(trying.findings(fixed), arguments=unwritten(folder, named))
    unplayed = replace(unplayed, apparatus=found.apparatus, arguments=found.arguments)
    _require_no_flaw(trying.measured(unplayed, fixed), fixed)
    return found


class _Trying:
    """The tryout of simulated conditions. Each one that `Coverage` picks is played afresh, and
    then built again and played after other episodes. Only if the two agree are outcomes independent
    of how trials are shared among workers."""

    def __init__(
        self,
        folder: Folder,
        protocol: Protocol,
        conditions: Sequence[Condition],
        stand_ins: Mapping[str, str],
        history: History | None,
        workers: Workers,
    ) -> None:
        self.folder, self.protocol, self.conditions = folder, protocol, conditions
        self.results = partial(workers.results, folder)
        spare = spare_resets({reset for c in conditions for reset in c.setup.resets})
        self.resets = [_resets(condition, spare) for condition in conditions]
        self.recipes: dict[Slot, Recipe] = {}
        self.untrained: set[Slot] = set()
        for position, condition in enumerate(conditions):
            for number, (run, path) in enumerate(condition.checkpoints.items()):
                if path in stand_ins:
                    self.untrained.add((position, run))
                is_learned = path in stand_ins or is_baseline(condition.setup.policy)
                if number == 0 or path not in stand_ins:  # One stand-in serves for all runs.
                    self.recipes[position, run] = replace(
                        recipe(folder, protocol, condition, run, stand_ins),
                        stop_after=LEARNED_STEPS if is_learned else None,
                        bounded=not history or history.bounds_traces,
                    )
        self.coverage = Coverage(conditions, list(self.recipes))
        self.fresh: dict[Slot, Tryout] = {}
        self.later: dict[Slot, Tryout] = {}
        """Of one run of each condition that is tried."""
        self.random: dict[int, FrozenEpisode | None] = {}
        self._try(self.coverage.at_first() | set(self._tried_before(history)))
        spaces = {self.coverage.worlds[slot[0]]: tried.spaces for slot, tried in self.fresh.items()}
        one_scene = {conditions[position].task for position in self._with_one_scene()}
        self._try(self.coverage.further(self.fresh, spaces, one_scene, set(self._loading())))
        audits = {
            Key(f'audit "{audit.name}"'): Inventory(Recipe(Inspect.of(audit, protocol).setup, 0))
            for audit in protocol.audits
        }
        self.audited: list[Used] = list(self.results("Audited environments", audits).values())

    def _loading(self) -> Iterator[Slot]:
        """Where an episode has brought in files of the user's, besides the checkpoint and the code
        that the protocol names. A policy may choose those by its task, and all must be frozen."""
        for slot, tried in self.fresh.items():
            setup, late = self.recipes[slot].setup, tried.used - tried.used_by_env
            late -= tried.used_by_policy
            files = {*late.read, *(path for _, path in late.modules if is_users(path))}
            frozen = [path.resolve() for name, path in late.modules if name in late.defining]
            frozen += [(self.folder.path / setup.checkpoint).resolve()] if setup.checkpoint else []
            found = (path.resolve() for path in files if path.is_file())
            if setup.policy not in CONTROLS and any(
                not any(map(path.is_relative_to, frozen)) for path in found
            ):
                yield slot

    def _tried_before(self, history: History | None) -> Iterator[Slot]:
        """An amendment plays the frozen episodes again, to show whether it has changed them."""
        if history is None:
            return
        for position, run in self.recipes:
            then = history.current.positions.get(self.conditions[position].key)
            if then is not None and (run or "") in history.current.lock.apparatus[then].tryouts:
                yield position, run

    def _try(self, wanted: Collection[Slot]) -> None:
        slots = [slot for slot in self.recipes if slot in wanted]
        done = {position for position, _ in self.later}
        twice = {slot[0]: slot for slot in reversed(slots) if slot[0] not in done}.values()
        probes, loaded = {}, {self.coverage.players[slot] for slot in self.fresh}
        for slot in slots:
            resets, player = self.resets[slot[0]][:RESETS_TRIED], self.coverage.players[slot]
            probes[slot] = Probe(self.recipes[slot], resets, keeps_policy=player in loaded)
            loaded.add(player)
        jobs: dict[Key, OfRecipe] = {self._key(slot): probe for slot, probe in probes.items()}
        jobs |= {self._key(slot): ProbeTwice(self.recipes[slot], probes[slot]) for slot in twice}
        untrained = [slot for slot in slots if slot in self.untrained]
        jobs |= {
            self._key(slot, "random"): RandomEpisode(self.recipes[slot], self.resets[slot[0]][0])
            for slot in untrained
        }
        found = self.results("Tryout", jobs)
        self.random |= {slot[0]: found[self._key(slot, "random")] for slot in untrained}
        again = {}
        for slot in slots:
            tried = found[self._key(slot)]
            self.fresh[slot], later = tried if isinstance(tried, tuple) else (tried, None)
            if later:
                self.later[slot] = later
            elif isinstance(tried, tuple):
                again[self._key(slot)] = replace(probes[slot], after_others=True)
        repeated = self.results("Tryout, in a second process", again)
        self.later |= {key.detail[0]: later for key, later in repeated.items()}

    def findings(self, fixed: Collection[int]) -> Findings:
        """What the episodes show, after refusing a condition that does not repeat or pair. `fixed`
        are the conditions that outcomes have put beyond an amendment."""
        paired, notes, apparatus = PairedStarts(self.conditions), dict[str, list[str]](), []
        own = {slot[0]: slot for slot in self.later}
        of_world = {self.coverage.worlds[slot[0]]: slot for slot in reversed(self.later)}
        of_player = {self.coverage.players[slot]: slot for slot in reversed(self.fresh)}
        for position, condition in enumerate(self.conditions):
            first = position, next(iter(condition.checkpoints))
            slot = own.get(position, of_world[self.coverage.worlds[position]])
            fresh, later, reset = self.fresh[slot], self.later[slot], self.resets[position][0]
            try:
                require_sound_use(condition.setup, fresh, fixed=position in fixed)
                if position in own:
                    _require_repeatable(fresh, later, self.recipes[slot], reset)
                    self._require_no_leak(slot, later)
            except InputError as error:
                raise InputError(f"{self._key(own.get(position, first)).name}: {error}") from None
            paired.add(position, reset, fresh.episode.start)
            served = self.fresh[own.get(position, of_player[self.coverage.players[first]])]
            apparatus.append(self._apparatus(position, fresh, later, served.apparatus))
            for note in (
                *condition_notes(fresh, later, condition, apparatus[-1]),
                *(episode_notes(fresh, later, condition.setup) if position in own else ()),
                *stage_notes(later, self.recipes[first]),
            ):
                notes.setdefault(note, []).append(f'"{condition.name}"')
        self._require_channels()
        tried, firsts = (*self.fresh.values(), *self.later.values()), self.fresh.values()
        return Findings(
            apparatus=tuple(apparatus),
            used=reduce(or_, (*(t.used for t in tried), *self.audited)),
            notes=tuple(note.format(listing(which, 4)) for note, which in notes.items()),
            warnings=tuple(w for t in tried for e in t.episodes.values() for w in e.warnings),
            used_by_envs=reduce(or_, (*(t.used_by_env for t in firsts), *self.audited)),
            used_by_policies=reduce(or_, (t.used_by_policy for t in firsts)),
        )

    def measured(self, unplayed: Measurement, fixed: Collection[int]) -> Measurement:
        """The measurement with the tryout's episodes, for the checks. Where episodes are alike, as
        they may be by chance, more are played first."""
        episodes = {
            Trial(0, *slot, reset): episode
            for slot, tried in (*self.later.items(), *self.fresh.items())
            for reset, episode in tried.episodes.items()
        }
        first = (trial for trial in episodes if trial.reset == self.resets[trial.condition][0])
        on_first = self._with(unplayed, {trial: episodes[trial] for trial in first})
        suspects = _flawed(checkpoints_differ.check(on_first, fewest=1))
        # A batched policy's episodes differ in length, which would pass for noise.
        batched = {slot[0] for slot in self.later if self.recipes[slot].batch}
        one_course = _flawed(one_start.check(self._with(unplayed, episodes), fewest=1))
        suspects |= (one_course | batched).intersection(self._with_one_scene())
        jobs = {}
        for slot, tried in self.recipes.items():
            if slot[0] in suspects and slot[0] not in fixed:
                resets = self.resets[slot[0]]
                new = tuple(r for r in resets if tried.batch or Trial(0, *slot, r) not in episodes)
                jobs[self._key(slot, resets=new)] = TryEpisodes(tried, new)
        for key, (more, _) in self.results("Tryout, on more resets", jobs).items():
            position, run = key.detail[0]
            episodes |= {Trial(0, position, run, reset): more[reset] for reset in more}
        return self._with(unplayed, episodes)

    def _with_one_scene(self) -> Iterator[int]:
        """The conditions in which all the resets that were tried gave the same scene."""
        for (position, _), later in self.later.items():
            ignores = self.conditions[position].setup.start_ignores
            if len({starts.scene(s, ignores, reset) for reset, s in later.starts.items()}) == 1:
                yield position

    def _with(self, unplayed: Measurement, episodes: Mapping[Trial, ScoredEpisode]) -> Measurement:
        """The measurement with these episodes, less what must not count. A throw-away checkpoint
        says nothing of the policy that is to be trained, and a test start may not show its
        outcome."""
        rows = []
        for row in episode_rows(self.conditions, episodes):
            assert row.observed is not None
            hidden: dict[str, Any] = {}
            if row.trial[1:3] in self.untrained:
                hidden |= {"out_of_range": 0, "overshoot": 0}
            if (
                success_when.has_lapsed(row)
                and not self.conditions[row.trial.condition].setup.pilot_resets
            ):
                hidden |= {"any_step": None, "last_step": None}
            rows.append(row._replace(observed=replace(row.observed, **hidden)))
        return replace(unplayed, rows=rows)

    def _require_no_leak(self, slot: Slot, later: Tryout) -> None:
        """Refuse an environment that keeps state between episodes. Where the policy cannot repeat,
        a replay of its actions still shows that."""
        tried, reset = self.recipes[slot], self.resets[slot[0]][0]
        if later.replays or tried.setup.can_repeat:
            return
        job = replay_of(tried, reset, self.fresh[slot].episode)
        if self.results("Tryout, from its actions", {self._key(slot): job}).popitem()[1] is None:
            raise InputError(
                "an episode repeats from its actions in a fresh process, and not after other "
                f"episodes. {_ENVIRONMENT_LEAKS}"
            )

    def _require_channels(self) -> None:
        """Refuse a metric that has no value in any episode. What a shortened episode lacks may come
        at the end of a whole one."""
        tried = (*self.fresh.values(), *self.later.values())
        traces = [Trace.decode(e.trace) for found in tried for e in found.episodes.values()]
        if _lacking_channel(traces, self.protocol):
            shortened = {
                self.recipes[s].env_key: s for s in self.later if self.recipes[s].stop_after
            }
            whole = {
                self._key(slot): TryEpisodes(
                    replace(self.recipes[slot], stop_after=None), self.resets[slot[0]][:1]
                )
                for slot in shortened.values()
            }
            for played, _ in self.results("Tryout, to the end", whole).values():
                traces += [Trace.decode(episode.trace) for episode in played.values()]
        if fault := _lacking_channel(traces, self.protocol):
            raise InputError(fault)

    def _apparatus(
        self, position: int, fresh: Tryout, later: Tryout, served: Apparatus
    ) -> Apparatus:
        """A condition's, from tryouts in its world, and for its server from one of its policy."""
        measured, setup = fresh.apparatus, self.conditions[position].setup
        piloted = later.starts.items() if setup.pilot_resets else ()
        scenes = (starts.scene(start, setup.start_ignores, reset) for reset, start in piloted)
        return measured.model_copy(
            update={
                "model": measured.model if measured.model == later.apparatus.model else None,
                "server": served.server,
                "server_sees": served.server_sees,
                "tryouts": dict(self._frozen_episodes(position)) if setup.can_repeat else {},
                "replays": later.replays,
                "pilot_scenes": tuple(dict.fromkeys(filter(None, scenes))),
            }
        )

    def _frozen_episodes(self, position: int) -> Iterator[tuple[str, FrozenEpisode]]:
        reset = self.resets[position][0]
        for run in self.conditions[position].checkpoints:
            if (position, run) in self.untrained:
                if random := self.random.get(position):
                    yield run or "", random
            elif tried := self.fresh.get((position, run)):
                played = replace(self.recipes[position, run], stop_after=tried.stop_after)
                episode, trace = tried.episode, Trace.decode(tried.episode.trace)
                yield (
                    run or "",
                    freeze_episode(played, reset, episode.start, trace, episode.info_read),
                )

    def _key(self, slot: Slot, kind: str = "", resets: Sequence[int] = ()) -> Key:
        """A job's name, with its slot and kind. By default it is on the first reset."""
        position, run = slot
        condition = self.conditions[position]
        noun = "pilot reset" if condition.setup.pilot_resets else "reset"
        which = format_resets(resets or self.resets[position][:1])
        name = f'"{condition.name}", {noun}{"s" * (len(resets) > 1)} {which}'
        is_first = run == next(iter(condition.checkpoints))
        return Key(name if is_first else f"{name}, run {run}", (slot, kind))


def _flawed(finding: Finding | None) -> set[int]:
    return (
        {position for flaw in finding.flaws for position in flaw.conditions} if finding else set()
    )


def _require_no_flaw(measurement: Measurement, fixed: Collection[int]) -> None:
    """Refuse what the checks find. A flaw in conditions that an amendment cannot change is left to
    the verdict."""
    flaws = (flaw for finding in findings(measurement).values() for flaw in finding.flaws)
    mendable = (f.detail for f in flaws if not f.conditions or not f.conditions <= set(fixed))
    if details := list(dict.fromkeys(mendable)):
        raise InputError("\n".join(details[:MOST_FLAWS_SHOWN]))


def _without_moving(
    folder: Folder, protocol: Protocol, conditions: Sequence[Condition], workers: Workers
) -> Findings:
    """The tryout of a study with an operator. No robot moves without its operator, so its code is
    imported and nothing is built."""
    jobs = {
        Key(f'"{c.name}"', c.key): Survey(recipe(folder, protocol, c, next(iter(c.checkpoints))))
        for c in conditions
        if c.setup.env
    }
    found = list(workers.results(folder, "Imports", jobs).values())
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
