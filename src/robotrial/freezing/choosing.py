"""Choose checkpoints: play every candidate on the validation resets, and keep the evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from robotrial.checks.checkpoints_differ import FEWEST_TRIED
from robotrial.errors import InputError, counted
from robotrial.evidence import starts
from robotrial.evidence.choices import Candidate, Checkpoint, Choice, ValidationEpisode
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.hashing import digest
from robotrial.evidence.history import History
from robotrial.evidence.pilots import (
    Pilots,
    Validation,
    read_pilots,
    require_apart,
    setup_key,
    write_pilots,
)
from robotrial.evidence.sources import mismatches
from robotrial.freezing.pilot_starts import require_validation_apart
from robotrial.freezing.workers import Workers
from robotrial.protocol.candidates import choices, validation_resets, with_chosen
from robotrial.protocol.choosing import WILDCARD, ChoiceRule
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol
from robotrial.running.messages import Fault
from robotrial.running.playing import ScoredEpisode
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.progress import progress
from robotrial.running.recipe import Recipe
from robotrial.trials.batches import unpacked
from robotrial.trials.choices import matching_paths, metric_value
from robotrial.trials.hub import fetch_checkpoints
from robotrial.trials.inventory import file_digest
from robotrial.trials.jobs import recipe
from robotrial.trials.order import plays

MOST_EPISODES = 200_000  # The lock holds each of them.


def make_choices(
    folder: Folder,
    protocol: Protocol,
    conditions: Sequence[Condition],
    history: History | None,
    workers: Workers,
) -> tuple[Choice, ...]:
    """The choices that the protocol asks for. An amendment keeps those that still hold."""
    asked = choices(conditions)
    made = {choice.rule: choice for choice in _still_holding(history, conditions, asked)}
    if due := {rule: members for rule, members in asked.items() if rule not in made}:
        made |= _Validating(folder, protocol, conditions, due).choices(history, workers)
    return tuple(made[rule] for rule in asked)


def with_last_candidates(folder: Folder, conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """The conditions as a pilot plays them, which chooses nothing."""
    last = {rule: _candidates(folder, rule)[-1] for rule in choices(conditions)}
    return with_chosen(conditions, last)


def dropped_checkpoints(
    folder: Folder, tested: Mapping[str, str], made: Sequence[Choice], history: History | None
) -> tuple[Checkpoint, ...]:
    """Those that a pilot or an earlier validation played, and that are now neither tested nor
    candidates. They are told apart by hash, so weights that were overwritten count too."""
    kept = {*tested.values(), *(c.sha256 for choice in made for c in choice.candidates)}
    before = history.current.lock.dropped_checkpoints if history else ()
    pilots = read_pilots(folder)
    validated = (c for old in _earlier(pilots, history) for c in old.candidates)
    played = {c.sha256: c for c in (*before, *pilots.checkpoints, *validated)}
    return tuple(checkpoint for sha256, checkpoint in played.items() if sha256 not in kept)


def _candidates(folder: Folder, rule: ChoiceRule) -> list[str]:
    """Their paths, in the rule's order."""
    paths: list[str] = []
    for entry in rule.candidates:
        found = matching_paths(folder, rule, entry) if WILDCARD in entry else [rule.path(entry)]
        if not found:
            raise InputError(
                f'No checkpoint matches "{rule.path(entry)}". Paths start at {folder.path}.'
            )
        paths += found
    return list(dict.fromkeys(paths))


def _still_holding(
    history: History | None, conditions: Sequence[Condition], asked: Mapping[ChoiceRule, list[int]]
) -> Iterator[Choice]:
    """From the first outcome on, a choice stays as long as its rule does. Before that, it is made
    again if anything that its episodes rest on has changed."""
    if history is None or not (asked and history.current.lock.choices):
        return
    lock, keys = history.current.lock, {c.key: setup_key(c) for c in history.current.conditions}
    files = lock.sources | lock.arguments | lock.checkpoints
    is_edited = not history.has_begun and any(mismatches(history.folder.path, files))
    for choice in (choice for choice in lock.choices if choice.rule in asked):
        members = [conditions[position] for position in asked[choice.rule]]
        as_played = {key: keys.get(key) for key in choice.resets}
        is_same = as_played == {c.key: setup_key(c) for c in members} and not is_edited
        if choice.fits(members) and (history.has_begun or is_same):
            yield choice


def _earlier(pilots: Pilots, history: History | None) -> Iterator[Validation]:
    """Every validation so far, also of a freeze that was refused, or whose lock was deleted."""
    yield from pilots.validations
    for stage in history.stages if history else ():
        for choice in stage.lock.choices:
            yield Validation(
                rule=choice.rule,
                resets=tuple(sorted({r for own in choice.resets.values() for r in own})),
                candidates=tuple(
                    Checkpoint(path=c.path, sha256=c.sha256) for c in choice.candidates
                ),
            )


class _Validating:
    """The validation of some choices. To the runner, each candidate is a run of its conditions."""

    def __init__(
        self,
        folder: Folder,
        protocol: Protocol,
        conditions: Sequence[Condition],
        due: Mapping[ChoiceRule, list[int]],
    ) -> None:
        self.folder, self.protocol, self.conditions, self.due = folder, protocol, conditions, due
        self.resets = {p: validation_resets(conditions[p]) for own in due.values() for p in own}
        paths = {rule: _candidates(folder, rule) for rule in due}
        count = sum(len(paths[rule]) * len(self.resets[p]) for rule in due for p in due[rule])
        if count > MOST_EPISODES:
            raise InputError(
                f"{count:,} validation episodes are more than the limit of {MOST_EPISODES:,}. "
                "List fewer in choose.candidates or choose.resets."
            )
        fetch_checkpoints(folder, [path for own in paths.values() for path in own])
        self.planned = {
            rule: Validation(
                rule=rule,
                resets=tuple(sorted({reset for p in members for reset in self.resets[p]})),
                candidates=tuple(
                    Checkpoint(path=path, sha256=file_digest(folder, path, "checkpoint"))
                    for path in paths[rule]
                ),
            )
            for rule, members in due.items()
        }

    def choices(self, history: History | None, workers: Workers) -> dict[ChoiceRule, Choice]:
        """Play the episodes, after noting in pilot.json the rules under which they are played."""
        shown = {reset for resets in self.resets.values() for reset in resets}
        for stage in history.stages if history else ():
            require_apart(stage.conditions, shown, "are frozen, and cannot serve for validation")
        require_validation_apart(
            self.folder, self.protocol, self.conditions, self.resets, workers.count
        )
        pilots = read_pilots(self.folder)
        earlier = list(dict.fromkeys(_earlier(pilots, history)))
        noted = tuple(dict.fromkeys((*pilots.validations, *self.planned.values())))
        write_pilots(self.folder, pilots.model_copy(update={"validations": noted}))
        episodes, made = self._play(workers), {}
        for rule, planned in self.planned.items():
            hashes = {candidate.sha256 for candidate in planned.candidates}
            related = (
                old.rule
                for old in earlier
                if old not in self.planned.values()
                and not hashes.isdisjoint(candidate.sha256 for candidate in old.candidates)
            )
            made[rule] = Choice(
                rule=rule,
                candidates=self._played(rule, episodes),
                piloted_resets=tuple(sorted(set(planned.resets).intersection(pilots.resets))),
                earlier_rules=tuple(dict.fromkeys(related)),
            )
        return made

    def _trials(self, rule: ChoiceRule, path: str) -> list[Trial]:
        return [Trial(0, p, path, reset) for p in self.due[rule] for reset in self.resets[p]]

    def _play(self, workers: Workers) -> dict[Trial, tuple[ValidationEpisode, str]]:
        """Each episode, with the hash of its actions."""
        recipes: dict[tuple[int, str | None], Recipe] = {}
        metrics, found = {}, {}
        for rule, planned in self.planned.items():
            for candidate in planned.candidates:
                for position in self.due[rule]:
                    one = replace(self.conditions[position], checkpoints={None: candidate.path})
                    recipes[position, candidate.path] = replace(
                        recipe(self.folder, self.protocol, one, None),
                        checkpoint_digest=candidate.sha256,
                    )
                    metrics[position] = rule.metric
        slots = ((p, path, reset) for p, path in recipes for reset in self.resets[p])
        trials = [Trial(number, *slot) for number, slot in enumerate(slots)]
        results = run_jobs(plays(trials, recipes), self.folder.path, workers=workers.count)
        with (
            one_by_one(unpacked(results)) as finished,
            progress("Validation episodes", len(trials), shown=workers.shows_progress) as advance,
        ):
            for trial, episode in finished:
                condition = self.conditions[trial.condition]
                if isinstance(episode, Fault):
                    raise InputError(
                        f'"{condition.name}", candidate {trial.run}, validation reset '
                        f"{trial.reset}: {episode.reason}"
                    )
                kept = self._keep(condition, trial.reset, episode, metrics[trial.condition])
                found[trial._replace(number=0)] = kept, episode.observed.actions
                advance(1, 0)
        return found

    def _keep(
        self, condition: Condition, reset: int, episode: ScoredEpisode, metric: str
    ) -> ValidationEpisode:
        """Write an episode's trace, and give its record."""
        record = ValidationEpisode(
            levels=dict(condition.levels),
            reset=reset,
            success=episode.success,
            value=metric_value(metric, episode, {"steps": episode.steps, **episode.metrics}),
            reason=episode.reason,
            start=starts.fingerprint(episode.start, condition.setup.start_ignores),
            trace=digest(episode.trace),
        )
        record.trace_path(self.folder).parent.mkdir(parents=True, exist_ok=True)
        write_whole(record.trace_path(self.folder), episode.trace)
        return record

    def _played(
        self, rule: ChoiceRule, episodes: Mapping[Trial, tuple[ValidationEpisode, str]]
    ) -> tuple[Candidate, ...]:
        """The candidates with their episodes. Refuses a choice that would mean nothing."""
        candidates, courses = [], set()
        for planned in self.planned[rule].candidates:
            own, actions = zip(
                *map(episodes.__getitem__, self._trials(rule, planned.path)), strict=True
            )
            candidates.append(Candidate(**dict(planned), episodes=own))
            courses.add(actions)
        count = len(candidates[0].episodes)
        is_declared = any(self.conditions[p].setup.acts_alike for p in self.due[rule])
        are_many = len({candidate.sha256 for candidate in candidates}) > 1
        if are_many and len(courses) == 1 and count >= FEWEST_TRIED and not is_declared:
            raise InputError(
                f"The candidates for {rule.name} differ, but took the very same actions in all "
                f"{counted(count, 'validation episode')}. Check that the policy loads and applies "
                "its checkpoint. If they really do act alike, add acts_alike = true to [setup] or "
                "to their level."
            )
        if not any(candidate.values for candidate in candidates):
            raise InputError(
                f'"{rule.metric}" has no value in any validation episode of {rule.name}. Name '
                "another choose.metric."
            )
        return tuple(candidates)
