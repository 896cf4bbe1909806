"""`console`: open the study, listen, and stop the robot on the way out."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from robotrial.console.blinding import concealed
from robotrial.console.network import LOOPBACK, lan_address, listen
from robotrial.console.sitting import Sitting
from robotrial.console.view import Progress
from robotrial.errors import InputError, require_extra
from robotrial.evidence.access import command, find_study
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import open_desk


def serve(path: Path, *, port: int, lan: bool = False, address: str | None = None) -> Progress:
    """Serve until Ctrl-C. Port 0 takes any free one."""
    require_extra("console", "The console")
    if address and not lan:
        raise InputError(f"--address {address} needs --lan too.")
    token = secrets.token_urlsafe(16) if lan else None
    with (
        open_sitting(find_study(path)) as sitting,
        listen(address or (lan_address() if lan else LOOPBACK), port) as listener,
        suppress(KeyboardInterrupt),
    ):
        _run(sitting, listener, token)
    return sitting.progress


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
        stack.callback(sitting.launcher.finish)
        yield sitting


def _run(sitting: Sitting, listener: socket.socket, token: str | None) -> None:
    import segno
    import uvicorn

    from robotrial.console.app import make_app

    host, port = listener.getsockname()
    hosts = frozenset({host, "localhost"} if host == LOOPBACK else {host})
    config = uvicorn.Config(
        make_app(sitting, hosts, token),
        log_level="critical",  # A traceback could name a condition.
        lifespan="off",
        ws="none",
        proxy_headers=False,
        limit_concurrency=64,
        timeout_graceful_shutdown=1,
    )
    # Browsers keep the fragment to themselves, so the token is in no request line.
    url = f"http://{host}:{port}/{f'#{token}' if token else ''}"
    if token:
        segno.make_qr(url).terminal(compact=True)
    print(f"Console: {url}\nCtrl-C stops it, and any command that it launched.", flush=True)
    uvicorn.Server(config).run([listener])
