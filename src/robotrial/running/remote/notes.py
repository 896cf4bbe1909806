"""What a reader should know about a study whose policy is behind a server."""

import json
from collections.abc import Iterator
from typing import Any

from robotrial.errors import listing
from robotrial.protocol.schema import Setup
from robotrial.running.remote.metadata import not_compared
from robotrial.running.remote.settings import is_openpi, read_settings


def caveats(setup: Setup, metadata: str | None = None) -> Iterator[str]:
    server, settings = f"The server {setup.policy}", read_settings(setup)
    if is_openpi(setup):
        yield (
            f"{server} cannot be seeded or reset. A rerun can give other outcomes, and any state "
            "that it keeps passes from one episode to the next."
        )
    else:
        yield (
            f"{server} is told when an episode starts and ends, but cannot be seeded unless its "
            "own code reads the seed that is sent. A rerun can give other outcomes."
        )
        if setup.scheduler:
            yield (
                f"{server} answers with one buffered action at a time, unless its code turns that "
                "off. The scheduler then sees chunks of one, and each bears the whole delay."
            )
    if settings.concurrent:
        yield f"{server} may serve several episodes at once, and is trusted to keep them apart."
    if metadata is not None:
        yield from _on_metadata(server, json.loads(metadata))


def _on_metadata(server: str, metadata: dict[str, Any]) -> Iterator[str]:
    if metadata:
        yield (
            f"{server} is frozen by its metadata alone. Other weights behind the same metadata "
            "would go unnoticed."
        )
    else:
        yield f"{server} gives no metadata, so a change of its model would go unnoticed."
    if loose := list(not_compared(metadata)):
        yield (
            f"{server} has metadata that is not compared, as it differs between connections or "
            f"is listed in metadata_ignores: {listing(loose, 8)}."
        )
