"""`robotrial audit`."""

import sys
import tomllib
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from robotrial.audit import AuditResult
from robotrial.audit import audit as audit_env
from robotrial.cli.options import JsonFlag
from robotrial.cli.output import console, print_json, tally
from robotrial.errors import EvidenceError, InputError

_STYLES = {"pass": "green", "fail": "bold red", "warning": "bold yellow", "skipped": "yellow"}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def audit(
    env: Annotated[
        str, typer.Argument(metavar="ENV", help="A Gymnasium id, package:Id or file.py:factory.")
    ],
    arg: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="An argument of the environment. Repeatable."),
    ] = None,
    body: Annotated[
        str | None,
        typer.Option("--object", metavar="BODY", help="The MuJoCo body that the robot moves."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Check an environment as an instrument."""
    with redirect_stdout(sys.stderr):  # What the environment prints must not get into the JSON.
        result = audit_env(env, _parse_arguments(arg or []), object=body)
    if json:
        print_json(result.to_json())
    else:
        _show(result)
    if not result.passed:
        raise typer.Exit(EvidenceError.exit_code)


def _parse_arguments(pairs: list[str]) -> dict[str, Any]:
    arguments = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise InputError(f'--arg "{pair}" is not KEY=VALUE. Write, say, --arg mode=torque.')
        if key in arguments:
            raise InputError(f'--arg gives "{key}" twice. Keep one.')
        arguments[key] = _parse_value(text)
    return arguments


def _parse_value(text: str) -> Any:
    """A value as a protocol would write it. A bare word is text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return _PYTHON_WORDS.get(text, text)
    except (RecursionError, ValueError):  # Thousands of brackets, or of digits.
        raise InputError(f'--arg "{text:.40}..." is too large to read. Use a factory.') from None


def _show(result: AuditResult) -> None:
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for check in result.checks:
        table.add_row(Text(check.status, _STYLES[check.status]), check.name, Text(check.detail))
    out = console()
    out.print(_headline(result), style="bold", soft_wrap=True)
    out.line()
    out.print(table)
    out.line()
    out.print(f"Model fingerprint: {result.fingerprint or 'none (not MuJoCo)'}", soft_wrap=True)


def _headline(result: AuditResult) -> str:
    counts = tally([check.status for check in result.checks])
    return f"{result.env} {'passes' if result.passed else 'fails'} the audit: {counts}."
