"""`robotrial status`, and the account of progress that other commands end with."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.cli.options import Folder, JsonFlag
from robotrial.cli.output import next_step, print_json, say
from robotrial.study import Study

if TYPE_CHECKING:
    from robotrial.analysis.results import Prerequisite
    from robotrial.study.status import OpenError, Status

MOST_ERRORS_SHOWN = 5
REHEARSAL = "This study is a rehearsal: its results are not evidence."


def status(folder: Folder, json: JsonFlag = False) -> None:
    """Show progress and errors, but no outcomes."""
    show_status(Study(folder).status(), folder, json)


def show_status(state: "Status", folder: Path, json: bool) -> None:
    if json:
        return print_json(state.to_json())
    most = "at most " if state.may_stop else ""
    if not state.frozen:
        return say(
            f"Not frozen: {most}{state.trials:,} trials planned.",
            *([REHEARSAL] if state.rehearsal else []),
            next_step("demos" if state.unrecorded else "freeze", folder),
        )
    word = "Complete" if state.complete else "Running" if state.running else "Incomplete"
    counts = {"with errors": state.errors, "pending": state.pending, "after a retry": state.retried}
    counts |= {"of them excluded": state.excluded, "audits open": state.open_audits}
    rest = "".join(f", {number:,} {what}" for what, number in counts.items() if number)
    lines = [f"{word}: {state.done:,} of {most}{state.trials:,} trials have an outcome{rest}."]
    if state.trials_saved:
        planned = state.trials + state.trials_saved
        lines.append(
            f"A planned look ended the study early. It could have taken {planned:,} trials."
        )
    if state.rehearsal:
        lines.append(REHEARSAL)
    if state.awaits_recheck:
        lines.append("A sample of them is still to be played again in a fresh process.")
    lines += map(gate_line, state.prerequisites)
    if state.trainings:
        lines.append(f"Trainings: {state.trained:,} of {state.trainings:,} are in the ledger.")
    lines += error_lines([(_error_name(error), error.reason) for error in state.open_errors])
    if state.complete:
        lines.append(f"Ledger digest: {state.ledger_digest}")
    return say(*lines, *_what_next(state, folder))


def _what_next(state: "Status", folder: Path) -> list[str]:
    if state.complete:
        return [next_step("verdict", folder)]
    if state.running:
        return []
    if any(gate.status == "fail" for gate in state.prerequisites):
        stopped = "Nothing can be trained or run until the cause is mended."
        return [stopped, next_step("amend", folder) + " --reason TEXT"]
    if state.trained < state.trainings:
        return [next_step("train", folder) + " (then run)"]
    if state.operated:
        return [next_step("console", folder)]
    return [next_step("run", folder) + (" (it retries errors)" if state.open_errors else "")]


def gate_line(gate: "Prerequisite") -> str:
    counts = ", ".join(f"{name} {n}/{gate.episodes}" for name, n in gate.successes.items())
    word = {"pass": f"passed ({counts})", "fail": f"failed ({counts})", "pending": "is pending"}
    return f"Prerequisite: the replay gate of {gate.demonstrations} {word[gate.status]}."


def error_lines(errors: Sequence[tuple[str, str]]) -> Iterator[str]:
    """A line for each of the first few errors, given as a name and a reason."""
    yield from (f"  {name}: {reason}" for name, reason in errors[:MOST_ERRORS_SHOWN])
    if len(errors) > MOST_ERRORS_SHOWN:
        yield f"  And {len(errors) - MOST_ERRORS_SHOWN:,} more; --json has all."


def _error_name(error: "OpenError") -> str:
    return f"Trial {error.trial} ({error.name}, reset {error.reset})" if error.trial else error.name
