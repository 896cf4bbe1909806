"""Policies behind a server: `openpi://host:port` and `vla-eval://host:port`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from robotrial.errors import require_extra
from robotrial.protocol.schema import Setup
from robotrial.running.environments import Env
from robotrial.running.remote.notes import caveats

if TYPE_CHECKING:
    from robotrial.running.remote.policy import Served

__all__ = ["caveats", "connect"]


def connect(
    setup: Setup,
    env: Env | None = None,
    frozen: str | None = None,
    waiting: Callable[[], None] = lambda: None,
) -> "Served":
    """The policy. It opens a connection for each episode, in `reset`.

    Args:
        env: For its camera and action space. Without it, replies are returned whole.
        frozen: The metadata that the server must still have.
        waiting: Called again and again while another worker has the server, or it is probed.
    """
    require_extra("remote", "A policy server")
    from robotrial.running.remote.policy import Served

    return Served(setup, env, frozen, waiting)
