"""The command that starts a condition on a real robot."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from robotrial.errors import suggest
from robotrial.protocol.conditions import Condition
from robotrial.protocol.places import ProtocolError

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)\}")  # Other braces, as in JSON, are left alone.


def launch_command(
    condition: Condition, run: str | None, reset: int, code: str, recording: Path | None = None
) -> tuple[str, ...]:
    """The condition's command for one attempt, with its placeholders filled in."""
    given = {
        "run": run,
        "checkpoint": condition.checkpoints[run],
        "reset": str(reset),
        "code": code,
        "recording": str(recording or "{recording}"),
    }
    values = {name: value for name, value in {**given, **condition.levels}.items() if value}

    def value_of(found: re.Match[str]) -> str:
        if found[1] not in values:
            mend = f"Set {found[1]}." if found[1] in given else suggest(found[1], values)
            raise ProtocolError(
                ("setup", "launch"),
                f'"{found[0]}" stands for nothing in "{condition.name}". {mend}',
            )
        return values[found[1]]

    return tuple(_PLACEHOLDER.sub(value_of, argument) for argument in condition.setup.launch)


def records(condition: Condition) -> bool:
    """Whether the condition's command is given a file to write a video to."""
    is_named = any("{recording}" in argument for argument in condition.setup.launch)
    return is_named and "recording" not in condition.levels


def check_recorded_alike(conditions: Sequence[Condition]) -> None:
    """Refuse a study in which having a recording would tell the condition."""
    if any(map(records, conditions)) and not all(map(records, conditions)):
        raise ProtocolError(
            ("setup", "launch"), 'put "{recording}" into every condition\'s, or it would show.'
        )


def check_placeholders(condition: Condition) -> None:
    """A level hides the value of the same name. No factor may be named run, reset or code."""
    level = condition.levels.get("checkpoint")
    paths = [path for path in condition.checkpoints.values() if path and path != level]
    if level and paths and any("{checkpoint}" in argument for argument in condition.setup.launch):
        raise ProtocolError(
            ("factors", "checkpoint"),
            f'in launch, "{{checkpoint}}" could be the level "{level}" or the file "{paths[0]}". '
            "Give the factor another name.",
        )


def sample_commands(conditions: Sequence[Condition]) -> Iterator[tuple[str, ...]]:
    """A launch command for each condition and run that has a command, all for the same trial."""
    return (
        launch_command(c, run, 0, "T")
        for c in conditions
        if c.setup.launch
        for run in c.checkpoints
    )
