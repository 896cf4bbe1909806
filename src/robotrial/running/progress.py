"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_EVERY_S = 10.0


@contextmanager
def progress(what: str, total: int, *, shown: bool) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes how many more are done, and how many of those are errors."""
    console = Console(stderr=True, highlight=False)
    live = console.is_terminal or console.is_jupyter
    bar = Progress(
        TextColumn(what),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left{task.fields[errors]}"),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=120,
        transient=True,
        disable=not (shown and live),
    )
    task = bar.add_task(what, total=total, errors="")
    logged = time.monotonic()
    done = errors = 0
    first: tuple[float, int] | None = None  # The pace counts from here, to leave out the start-up.

    def advance(more: int, failed: int) -> None:
        nonlocal done, errors, logged, first
        done, errors, now = done + more, errors + failed, time.monotonic()
        tail = f", {errors:,} with errors" if errors else ""
        bar.update(task, advance=more, errors=tail)
        if not (shown and more) or live:
            return
        first = first or (now, done)
        if done == total or now - logged > LOG_EVERY_S:
            seconds, since = now - first[0], done - first[1]
            if done < total and seconds >= LOG_EVERY_S:
                tail = f", {timedelta(seconds=round(seconds / since * (total - done)))} left{tail}"
            console.print(f"{what} {done}/{total}{tail}")
            logged = now

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
