"""The command that starts a condition on a real robot."""

import re
from collections.abc import Iterator, Sequence

from robotrial.errors import suggest
from robotrial.protocol.conditions import Condition
from robotrial.protocol.places import ProtocolError

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)\}")  # Other braces, as in JSON, are left alone.


def launch_command(condition: Condition, run: str | None, reset: int, code: str) -> tuple[str, ...]:
    given = {
        "run": run,
        "checkpoint": condition.checkpoints[run],
        "reset": str(reset),
        "code": code,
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
