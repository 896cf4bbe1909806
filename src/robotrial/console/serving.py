"""`console` and `review`: open the study, listen, and stop the robot on the way out."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.console.blinding import concealed
from robotrial.console.network import LOOPBACK, lan_address, listen
from robotrial.console.sitting import Sitting
from robotrial.errors import InputError, require_extra
from robotrial.evidence.access import command, find_study
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import TrialCount, open_desk
from robotrial.operator.review import open_review

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def serve(path: Path, *, port: int, lan: bool = False, address: str | None = None) -> TrialCount:
    """Serve the operator's page until Ctrl-C. Port 0 takes any free one."""
    require_extra("console", "The console")
    from robotrial.console.app import make_app

    host = _host(lan, address)
    with open_sitting(find_study(path)) as sitting:
        notice = "Console: {}\nCtrl-C stops it, and any command that it launched."
        _run(partial(make_app, sitting), host, port, lan, notice)
    return sitting.desk.progress


def serve_review(
    path: Path, *, port: int, lan: bool = False, address: str | None = None
) -> tuple[int, int]:
    """Serve the second judge's page until Ctrl-C. Gives how many recordings are judged, and how
    many there are."""
    require_extra("console", "The review")
    from robotrial.console.review_app import make_app

    host, folder = _host(lan, address), find_study(path)
    with ExitStack() as stack:
        with concealed(folder, InputError):
            review = stack.enter_context(open_review(folder))
        _run(partial(make_app, review), host, port, lan, "Review: {}\nCtrl-C stops it.")
    return review.done, len(review.trials)


@contextmanager
def open_sitting(folder: Folder) -> Iterator[Sitting]:
    """Open the study for the console, once it is known that the console can run it."""
    with ExitStack() as stack:
        with concealed(folder, InputError):
            desk = stack.enter_context(open_desk(folder))
            sitting = Sitting(desk)
        if desk.history.current.conditions[0].setup.env:
            raise InputError(
                "This study has an env, so robotrial drives its robot and asks the operator in "
                f"the terminal. Use `{command('run', folder)}`."
            )
        # Found only at its own trial, a missing program would mark that condition out.
        commands = (desk.launch_command(ticket.code) for ticket in desk.open_tickets())
        for program in {arguments[0] for arguments in commands if arguments}:
            sitting.launcher.require_program(program)
        stack.callback(sitting.close)
        yield sitting


def _host(lan: bool, address: str | None) -> str:
    if address and not lan:
        raise InputError(f"--address {address} needs --lan too.")
    return address or (lan_address() if lan else LOOPBACK)


def _run(
    make_app: Callable[[frozenset[str], str | None], "ASGIApp"],
    host: str,
    port: int,
    lan: bool,
    notice: str,
) -> None:
    """Serve until Ctrl-C. `notice` is printed first, with the page's address for its braces."""
    import segno
    import uvicorn

    token = secrets.token_urlsafe(16) if lan else None
    config = uvicorn.Config(
        make_app(frozenset({host, "localhost"} if host == LOOPBACK else {host}), token),
        log_level="critical",  # A traceback could name a condition.
        lifespan="off",
        ws="none",
        proxy_headers=False,
        limit_concurrency=64,
        timeout_graceful_shutdown=1,
    )
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        # Browsers keep the fragment to themselves, so the token is in no request line.
        url = f"http://{host}:{listener.getsockname()[1]}/{f'#{token}' if token else ''}"
        if token:
            segno.make_qr(url).terminal(compact=True)
        print(notice.format(url), flush=True)
        uvicorn.Server(config).run([listener])
