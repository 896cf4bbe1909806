"""Chromium, and the console's or the review's server in a thread of the test's own process."""

import shutil
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
]

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="There is no chromium on PATH.")
expect.set_options(timeout=60_000)


@contextmanager
def chromium(program=CHROMIUM, host="127.0.0.1"):
    """A browser that can reach no other host."""
    only = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {host}"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, only])


@contextmanager
def served(make_app, subject, port=0):
    """Gives the address of `make_app(subject, ...)`."""
    app = make_app(subject, frozenset({"127.0.0.1"}))
    config = uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def reach(page, state):
    expect(page.locator("body")).to_have_attribute("data-state", state)


def begin(page, then="ready"):
    """Tick every statement, and begin the sitting."""
    reach(page, "confirm")
    for statement in page.locator("#statements input").all():
        statement.check()
    page.click("#confirm")
    reach(page, then)
