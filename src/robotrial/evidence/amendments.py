"""What an amendment may not do. Checked when it is made, and again whenever it is read."""

from collections.abc import Collection, Iterable, Sequence

from pydantic_core import to_json

from robotrial.evidence.lock import Frozen
from robotrial.protocol.arguments import is_within, named_in, variable_of
from robotrial.protocol.conditions import Condition
from robotrial.protocol.defaults import differences
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol

# What makes a condition's trials the trials that they are.
DEFINING = (
    *("env", "env_args", "policy", "policy_args", "max_steps", "seed_hook", "noise_seed"),
    *("latency", "scheduler", "scheduler_args", "hold", "control_hz", "tool", "grasping"),
    *("clock", "launch", "batch"),
)
_NOTHING: tuple[object, ...] = (None, "", [], {}, "virtual")  # Left out of a trial's blind code.


def objection(
    old: Frozen, new: Frozen, fixed: Collection[int], audits: Iterable[str]
) -> str | None:
    """Why `new` cannot follow `old`, given the trials and audits that have to stay as they are."""
    if fixed and set(old.protocol.factors) != set(new.protocol.factors):
        return "it adds or removes a factor, which makes another study"
    if fixed and _rules(old) != _rules(new):
        return "it changes the rubric, the stages or another rule of [operator]"
    if fixed and (why := stopping_objection(old, new.protocol, new.conditions)):
        return why
    seen: set[tuple[int, str | None]] = set()
    for number in fixed:
        before, after = old.trials[number], new.trials.get(number)
        condition = old.conditions[before.condition]
        if after is None or identity(old, before) != identity(new, after):
            run = f", run {before.run}" if before.run else ""
            return f'it removes trial {number} ("{condition.name}"{run}, reset {before.reset})'
        if (before.condition, before.run) not in seen:
            seen.add((before.condition, before.run))
            if changed := _replaced(old, before, new, after):
                return f'it changes the {changed} of "{condition.name}"'
    for name in audits:
        before_audit, after_audit = (
            [a for a in f.protocol.audits if a.name == name] for f in (old, new)
        )
        if before_audit != after_audit:
            return f'it changes or removes the audit "{name}"'
    return None


def stopping_objection(
    old: Frozen, protocol: Protocol, conditions: Sequence[Condition]
) -> str | None:
    """Once outcomes exist, `[stopping]` can only stay as it is, with the same resets and level, or
    go."""
    if protocol.stopping is None:
        return None
    if old.protocol.stopping and protocol.analysis.confidence != old.protocol.analysis.confidence:
        return (
            "it changes the confidence, for which the boundaries of [stopping] were set. Remove "
            "[stopping] as well, to run every reset and read them at the new level"
        )
    before = {c.key: c.setup.resets for c in old.conditions}
    size = len(old.by_position)
    same_resets = all(
        c.setup.resets == before.get(c.key, c.setup.resets) and len(c.setup.resets) == size
        for c in conditions
    )
    if protocol.stopping == old.protocol.stopping and same_resets:
        return None
    return (
        "it adds or changes [stopping], or the resets that the looks read. To run other trials, "
        "remove [stopping]: the verdict as first frozen then stays the headline"
    )


def identity(frozen: Frozen, trial: Trial) -> tuple[object, ...]:
    """A trial, whatever position its condition has in the protocol."""
    return frozen.conditions[trial.condition].key, trial.run, trial.reset


def definition(frozen: Frozen, trial: Trial) -> str:
    """All that says what running the trial means."""
    condition = frozen.conditions[trial.condition]
    values = condition.setup.model_dump(mode="json", include=set(DEFINING))
    values["latency"] = {key: value for key, value in values["latency"].items() if value}
    stated = {key: value for key, value in values.items() if value not in _NOTHING}
    setup = to_json(stated).decode()
    levels = sorted(condition.levels.items())
    return repr((levels, trial.run, trial.reset, frozen.checkpoint_identity(trial), setup))


def changes_world(old: Frozen, new: Frozen) -> bool:
    """Whether an environment may act otherwise in one stage than in the other. An edit to a file
    that only policies use is no such change, as long as the tryouts come out the same."""
    changed = _changed(_code(old), _code(new))
    return bool(changed - _policy_files(old, new)) or changes_tryouts(old, new)


def changes_policies(old: Frozen, new: Frozen) -> bool:
    """Whether a file that only policies use differs between two stages."""
    return bool(_changed(_code(old), _code(new)) & _policy_files(old, new))


def changes_tryouts(old: Frozen, new: Frozen) -> bool:
    """Whether the frozen tryout episodes differ between two stages."""
    return bool(_changed(_tryouts(old), _tryouts(new)))


def _changed(before: dict[object, object], after: dict[object, object]) -> set[object]:
    return {key for key in before.keys() & after.keys() if before[key] != after[key]}


def _policy_files(old: Frozen, new: Frozen) -> set[str]:
    return {*old.lock.policy_sources} & {*new.lock.policy_sources}


def code_of(frozen: Frozen) -> str:
    """A value that is equal for two stages of a study whose trials run alike."""
    lock = frozen.lock
    models = {f"{a.model} {a.server} {a.rate_hz}" for a in lock.apparatus}
    return repr((lock.sources, lock.arguments, lock.versions, lock.checkpoints, sorted(models)))


def _tryouts(frozen: Frozen) -> dict[object, object]:
    return {
        (key, run, episode.reset, episode.stop_after): episode.states
        for key, position in frozen.positions.items()
        for run, episode in frozen.lock.apparatus[position].tryouts.items()
    }


def _code(frozen: Frozen) -> dict[object, object]:
    lock = frozen.lock
    models = ((key, lock.apparatus[position]) for key, position in frozen.positions.items())
    return dict[object, object](
        [
            *(lock.sources | lock.arguments | lock.versions).items(),
            *((key, (apparatus.model, apparatus.rate_hz)) for key, apparatus in models),
            (("robotrial",), lock.context.get("robotrial")),
        ]
    )


def _rules(frozen: Frozen) -> object:
    """All of the operator's table but what may be clarified or tightened."""
    operator = frozen.protocol.operator
    free = {"confirm", "placements", "block_size", "stop_wait_s"}
    return operator and (operator.model_dump(exclude=free), list(frozen.protocol.stages.items()))


def _replaced(old: Frozen, before: Trial, new: Frozen, after: Trial) -> str | None:
    if old.checkpoint_identity(before) != new.checkpoint_identity(after):
        trained = old.checkpoint(before) in old.lock.trainings
        return "demonstrations, training or checkpoint" if trained else "checkpoint"
    if old.protocol.seed != new.protocol.seed:
        return "seed"
    a, b = old.conditions[before.condition].setup, new.conditions[after.condition].setup
    if a.latency.file and old.lock.sources.get(a.latency.file) != new.lock.sources.get(
        a.latency.file
    ):
        return "latency file"
    for name, frozen in named_in(a.policy_args, old.lock.arguments).items():
        is_dropped = any(is_within(name, output) for output in new.protocol.outputs)
        if not (name.endswith(".py") or is_dropped) and frozen != new.lock.arguments.get(name):
            return f'file {name} (if that is a log or a key, add outputs = ["{name}"])'
    if (a.out_of_range == "clip") != (b.out_of_range == "clip"):
        return "out_of_range"
    if a.demos and a.demos.replay_gate != (b.demos.replay_gate if b.demos else 0):
        return "replay gate"
    changed = (key for key in DEFINING if getattr(a, key) != getattr(b, key))
    if old.lock.format == 1:  # It took keys as plain text, and they can now move to variables.
        changed = (k for k in changed if not _moves_to_variables(getattr(a, k), getattr(b, k)))
    return next(changed, None)


def _moves_to_variables(old: object, new: object) -> bool:
    return all(isinstance(was, str) and variable_of(now) for _, was, now in differences(old, new))
