"""One WebSocket to a server, on which every fault becomes a ServerError."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import connect

from robotrial.errors import RobotrialError
from robotrial.evidence.secrets import LARGEST_SEARCHED, without_secrets
from robotrial.protocol.fields import Address
from robotrial.running.remote.codec import Codec
from robotrial.running.remote.settings import hidden

LARGEST_REPLY = 16 * 2**20  # bytes
LONGEST_QUOTE = 600  # characters of a server's error, from its end, where a traceback has the cause
CLOSING_S = 0.2

# At the debug level, which users' code may switch on, websockets logs the key with the headers.
_SILENT = logging.Logger(__name__, logging.CRITICAL)


class ServerError(RobotrialError):
    """The server or the network failed. The trial is an error, and is tried again."""


@dataclass(frozen=True)
class Endpoint:
    address: Address
    tls: bool
    timeout_s: float
    key: str | None = field(repr=False)


class Link:
    def __init__(self, endpoint: Endpoint, codec: Codec) -> None:
        self.endpoint, self._codec = endpoint, codec
        address, key = endpoint.address, endpoint.key
        with self._guard("cannot be reached"), ExitStack() as stack:
            # With a socket of ours, websockets uses no proxy and follows no redirect.
            own = socket.create_connection((address.host, address.port), endpoint.timeout_s)
            stack.enter_context(own).settimeout(None)
            opening = connect(
                f"{'wss' if endpoint.tls else 'ws'}://{address.netloc}",
                sock=own,
                additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
                compression=None,
                max_size=LARGEST_REPLY,
                open_timeout=endpoint.timeout_s,
                close_timeout=CLOSING_S,
                ping_interval=None,  # A server that is compiling its model answers no ping.
                logger=_SILENT,
            )
            self._socket = stack.enter_context(opening)
            self.close = stack.pop_all().close

    def send(self, message: Any) -> None:
        frame = self._codec.pack(message)
        with self._guard("cannot be written to"):
            self._socket.send(frame)

    def receive(self, silence: str, timeout_s: float | None = None) -> dict[Any, Any]:
        """The server's next message. `silence` tells the user what to do if nothing comes."""
        limit = timeout_s or self.endpoint.timeout_s
        with self._guard("sent a reply that cannot be read"):
            try:
                frame = self._socket.recv(limit)
            except TimeoutError:
                raise self.fault(f"did not answer in {limit:g} s. {silence}") from None
            if isinstance(frame, str):
                raise self.fault("reported an error:", frame)
            message = self._codec.unpack(frame)
        if not isinstance(message, dict):
            raise self.fault(f"sent a {type(message).__name__}, where a map belongs.")
        return message

    def require_quiet(self) -> None:
        with self._guard("cannot be read"), suppress(TimeoutError):
            self._socket.recv(0)
            raise self.fault("sent a reply that no observation asked for.")

    def fault(self, problem: str, quoted: object = "") -> ServerError:
        whole = without_secrets(hidden(str(quoted), self.endpoint.key)[-LARGEST_SEARCHED:])
        text = " ".join(whole.split())[-LONGEST_QUOTE:]
        printable = "".join(filter(str.isprintable, text))
        return ServerError(f"the server {self.endpoint.address} {problem} {printable}".strip())

    @contextmanager
    def _guard(self, problem: str) -> Iterator[None]:
        try:
            yield
        except InvalidStatus as error:
            status = error.response.status_code
            mend = "the key that api_key_env names" if status in (401, 403) else "the address"
            raise self.fault(f"refused the connection with HTTP {status}. Check {mend}.") from None
        except ConnectionClosed as error:
            raise self.fault("lost its connection:", error) from None
        except (OSError, EOFError, ValueError, WebSocketException) as error:
            raise self.fault(f"{problem}:", str(error) or type(error).__name__) from None
