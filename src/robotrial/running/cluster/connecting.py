"""From an address, or the user's own Dask object, to a client that works."""

import asyncio
import logging
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from robotrial.errors import InputError, refusal, require_extra

CONNECT_S = 10.0
# Dask starts a cluster of its own for an empty address, and guesses a missing host or port.
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\w:.%]+\]):(?P<port>\d{1,5})")


@contextmanager
def connected(cluster: object) -> Iterator[Any]:
    """A Dask client for an address, a cluster or a client. One that the user gave stays open."""
    require_extra("cluster", "A cluster")
    if isinstance(cluster, str):
        _require_address(cluster)
    from distributed import Client
    from distributed.deploy.cluster import Cluster

    if isinstance(cluster, Client):
        if cluster.status != "running" or cluster.asynchronous:
            state = "asynchronous" if cluster.status == "running" else cluster.status
            raise InputError(f"The Dask client is {state}. Give an open, blocking client.")
        yield cluster
    elif isinstance(cluster, str | Cluster):
        with _quiet(), _open(cluster) as client:
            yield client
    else:
        raise refusal(
            "cluster", cluster, "Give a Dask client, a Dask cluster or the address of a scheduler."
        )


def _require_address(address: str) -> None:
    match = _ADDRESS.fullmatch(address)
    if not (match and 0 < int(match["port"]) < 1 << 16):
        raise InputError(
            f'"{address:.80}" is not the address of a Dask scheduler. Write tcp://HOST:PORT or '
            "tls://HOST:PORT, as `dask scheduler` prints it."
        )


@contextmanager
def _open(cluster: Any) -> Iterator[Any]:
    from distributed import Client

    address = getattr(cluster, "scheduler_address", cluster)
    try:
        if isinstance(cluster, str):
            with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has a loop already.
                thread.submit(asyncio.run, _require_scheduler(cluster)).result()
        client: Any = Client(cluster, timeout=CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except Exception as error:  # What listens there may be anything, and so may the failure.
        cause = str(error.__cause__ or error).rpartition(">: ")[2].rstrip(".")
        raise InputError(
            f"No Dask scheduler answers at {address} ({cause or 'timed out':.200}). Check that it "
            "runs, and that this is its own port and not a worker's or the dashboard's. tls:// "
            "needs the certificates in Dask's configuration."
        ) from None
    try:
        yield client
    finally:
        client.close()


async def _require_scheduler(address: str) -> None:
    """Dask's client waits for ever on a port that accepts and stays silent, as a dashboard does."""
    distributed: Any = import_module("distributed")
    options = distributed.Security().get_connection_args("client")
    async with asyncio.timeout(CONNECT_S):
        comm = await distributed.comm.connect(address, CONNECT_S / 2, **options)
        try:
            await comm.write({"op": "identity", "reply": True})
            kind = (await comm.read()).get("type")
        finally:
            comm.abort()
    if kind in ("Worker", "Nanny"):
        raise ConnectionError("a worker does")


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs, with tracebacks, the failures that are reported here in a sentence."""
    loggers = map(logging.getLogger, ("distributed", "distributed.client"))
    levels = {logger: logger.level for logger in loggers}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
