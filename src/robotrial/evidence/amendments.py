"""What an amendment may not do. Checked when it is made, and again whenever it is read."""

from collections.abc import Iterable

from robotrial.evidence.lock import Frozen
from robotrial.protocol.schedule import Trial

# What makes a condition's trials the trials that they are.
DEFINING = (
    *("env", "env_args", "policy", "policy_args", "max_steps", "seed_hook", "noise_seed"),
    *("latency", "scheduler", "scheduler_args", "hold", "control_hz", "tool", "grasping"),
)


def objection(
    old: Frozen, new: Frozen, completed: Iterable[int], audited: Iterable[str]
) -> str | None:
    """Why `new` cannot follow `old`, given the trials and audits that have an outcome."""
    seen: set[tuple[int, str | None]] = set()
    for number in completed:
        before, after = old.trials[number], new.trials.get(number)
        if after is None or identity(old, before) != identity(new, after):
            name = old.conditions[before.condition].name
            return f'it removes trial {number} ("{name}", reset {before.reset}), which is complete'
        if (before.condition, before.run) not in seen:
            seen.add((before.condition, before.run))
            if changed := _replaced(old, before, new, after):
                name = old.conditions[before.condition].name
                return f'it changes the {changed} of "{name}", which has completed trials'
    if seen and any(
        identity(old, trial) != identity(new, new.trials[number])
        for number, trial in old.trials.items()
        if number in new.trials
    ):
        return "it gives a planned trial's number to another trial"
    for name in audited:
        if [a for a in old.protocol.audits if a.name == name] != [
            a for a in new.protocol.audits if a.name == name
        ]:
            return f'it changes or removes the audit "{name}", which has been carried out'
    return None


def identity(frozen: Frozen, trial: Trial) -> tuple[object, ...]:
    """A trial, whatever position its condition has in the protocol."""
    return frozen.conditions[trial.condition].key, trial.run, trial.reset


def _replaced(old: Frozen, before: Trial, new: Frozen, after: Trial) -> str | None:
    if old.checkpoint_digest(before) != new.checkpoint_digest(after):
        return "checkpoint"
    if old.protocol.seed != new.protocol.seed:
        return "seed"
    a, b = old.conditions[before.condition].setup, new.conditions[after.condition].setup
    return next((key for key in DEFINING if getattr(a, key) != getattr(b, key)), None)
