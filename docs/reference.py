"""Write the parts of the manual that follow from the code.

    python docs/reference.py

A page marks such a part with the lines `<!-- generated: NAME -->` and `<!-- end -->`. NAME is
`commands`, `study`, `functions`, or `keys TABLE` for a table of the protocol's JSON Schema.
"""

import inspect
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import typer

import robotrial
from robotrial.cli import app
from robotrial.protocol.json_schema import schema_text
from robotrial.protocol.schema import Protocol

DOCS = Path(__file__).parent
PART = re.compile(r"(<!-- generated: ([\w ]+) -->\n).*?(<!-- end -->)", re.S)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(row)} |" for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def commands() -> str:
    """The arguments that many commands share, then a section for each command, as in `--help`."""
    found = typer.main.get_command(app).commands
    uses = Counter(argument(given) for command in found.values() for given in command.params)
    shared = [row for row, count in uses.items() if count > 2]
    sections = [table(["Shared argument", "Meaning"], shared)]
    for name, command in found.items():
        usage = [
            forms(given)[0] if given.required else f"[{forms(given)[0]}]"
            for given in command.params
            if given.required or given.param_type_name == "argument" or argument(given) in shared
        ]
        own = [row for row in map(argument, command.params) if row not in shared]
        sections += [f"### {name}", f"`{' '.join(['robotrial', name, *usage])}`", command.help]
        if own:
            sections.append(table(["Argument", "Meaning"], own))
    return "\n\n".join(sections)


def forms(given: Any) -> list[str]:
    """The ways to write one of a command's arguments, such as `--trials COL` and `--trials N`."""
    if given.param_type_name == "argument":
        return [given.metavar if given.required else given.metavar.strip("[]")]
    values = (given.metavar or "").split("|")
    return [f"{flag} {value}".strip() for flag in given.opts for value in values]


def argument(given: Any) -> tuple[str, str]:
    """The row of a table for one of a command's arguments."""
    default = f" Default: `{given.default}`." if given.default else ""
    return ", ".join(f"`{form}`" for form in forms(given)), given.help + default


def described(function: Callable[..., Any], prefix: str) -> str:
    """A section with the function's signature, without the arguments' types, and its docstring."""
    given = inspect.signature(function).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in given if p.name != "self"])
    returned = function.__annotations__["return"]
    name = prefix + function.__name__
    text = re.sub(r"\n {8}", " ", inspect.getdoc(function))  # An argument's further lines.
    text = re.sub(r"^(Args|Raises):$", r"\1:\n", text, flags=re.M).replace("Args:", "Arguments:")
    text = re.sub(r"^ {4}(\w+): ", r"- `\1`: ", text, flags=re.M)
    kind = getattr(returned, "__name__", returned)
    return f"### {name}\n\n`{name}{bare} -> {kind}`\n\n{text}"


def study() -> str:
    names = [name for name in vars(robotrial.Study) if not name.startswith("_")]
    return "\n\n".join(described(getattr(robotrial.Study, name), "Study.") for name in names)


def functions() -> str:
    public = (getattr(robotrial, name) for name in robotrial.__all__)
    return "\n\n".join(described(f, "robotrial.") for f in public if inspect.isfunction(f))


def keys(name: str) -> str:
    """The keys of one table of the protocol, with their meanings, choices and defaults."""
    schema, model = json.loads(schema_text()), Protocol.model_json_schema()
    if name != "Protocol":
        schema, model = schema["definitions"][name], model["$defs"][name]
    rows = []
    for key, field in schema["properties"].items():
        meaning = field["description"]
        if key in schema.get("required", ()):
            meaning = f"Required. {meaning}"
        if "enum" in field:
            meaning += f" One of {', '.join(f'`{choice}`' for choice in field['enum'])}."
        default = model["properties"][key].get("default")
        if isinstance(default, str | int | float) and not meaning.startswith("Required"):
            meaning += f" Default: `{json.dumps(default)}`." if default != "" else ""
        rows.append([f"`{key}`", meaning])
    return table(["Key", "Meaning"], rows)


def renewed(page: str) -> str:
    """The page's text with each generated part as the code now gives it."""
    writers = {"commands": commands, "study": study, "functions": functions, "keys": keys}

    def part(found: re.Match[str]) -> str:
        writer, *arguments = found[2].split()
        return f"{found[1]}\n{writers[writer](*arguments)}\n\n{found[3]}"

    return PART.sub(part, page)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(renewed(path.read_text("utf-8")), "utf-8", newline="\n")
