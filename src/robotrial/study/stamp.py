"""`stamp`: have an authority that the user names sign a time for the study's present digest."""

import base64
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from http.client import HTTPException
from pathlib import Path
from threading import Thread
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import unquote_to_bytes, urlsplit

from robotrial.checks.stamps import contradiction, covered
from robotrial.errors import EvidenceError, InputError, require_extra
from robotrial.evidence.access import open_study, require_unfrozen
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.stamps import LARGEST_TOKEN, Token, decode, unused_path

PATIENCE_S = 30.0  # for the whole exchange


@dataclass(frozen=True)
class Stamp:
    """A signed time that `stamp` has saved in the study folder."""

    path: Path
    digest: str
    """The ledger's, which covers the lock."""
    time: str
    """The authority's. ISO 8601, UTC."""
    authority: str
    """The name in its certificate, which only `verify` with `trust` checks."""
    covers: str
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}


def stamp(folder: Folder, authority: str) -> Stamp:
    """Ask the RFC 3161 authority at this address to sign a time for the ledger's digest."""
    require_extra("stamp", "A timestamp")
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    host, post = _addressed(authority)
    history = open_study(folder)
    end, mark = history.ledger.end, history.marks[-1]
    require_unfrozen(history, [unused_path(folder, end.head)])
    # The library does the hashing, so it gets the bytes whose hash is the digest.
    query = TimestampRequestBuilder(end.hashed, HashAlgorithm.SHA256).build()
    post.data = query.as_bytes()
    try:
        reply = _within(PATIENCE_S, lambda: _reply(post))
        token = decode(reply)
        _require_answer(token, end.head, query.nonce)
    except EvidenceError as error:
        raise _no_stamp(f"The reply from {host} {error}") from None
    except HTTPError as error:
        raise _no_stamp(f"{host} answered with HTTP status {error.code}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise _no_stamp(f"{host} {_trouble(getattr(error, 'reason', error))}") from None
    path = unused_path(folder, end.head)
    path.parent.mkdir(exist_ok=True)
    write_whole(path, reply)
    note = contradiction(history, mark, token.time)
    return Stamp(
        path=path,
        digest=end.head,
        time=token.time.isoformat(timespec="seconds"),
        authority=token.authority,
        covers=covered(history, mark, token.time),
        notes=(note,) if note else (),
    )


def _addressed(url: str) -> tuple[str, request.Request]:
    """The host, and a request to it. The rest of a URL may be a key, so no message has it."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError(
            "The authority is not a URL. Give the address of an RFC 3161 service, as "
            "https://HOST/PATH or http://HOST/PATH."
        ) from None
    headers = {"Content-Type": "application/timestamp-query", "User-Agent": "robotrial"}
    if parts.username is not None:
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    host = parts.netloc.rpartition("@")[2]
    return host, request.Request(parts._replace(netloc=host).geturl(), headers=headers)


class _NoRedirects(request.HTTPRedirectHandler):
    """The digest and any login go to the host that the user named, and to no other."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _reply(post: request.Request) -> bytes:
    with request.build_opener(_NoRedirects).open(post, timeout=PATIENCE_S) as response:
        reply: bytes = response.read(LARGEST_TOKEN + 1)
    if len(reply) > LARGEST_TOKEN:
        raise EvidenceError(f"is larger than the limit of {LARGEST_TOKEN:,} bytes")
    return reply


def _within(seconds: float, work: Callable[[], bytes]) -> bytes:
    """A socket's timeout starts anew with every byte, so it does not end a reply that drips."""
    result = Future[bytes]()

    def attempt() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    Thread(target=attempt, daemon=True).start()
    return result.result(seconds)


def _require_answer(token: Token, digest: str, nonce: int | None) -> None:
    if token.digest != digest:
        raise EvidenceError("is for another digest")
    if token.nonce != nonce:
        raise EvidenceError("answers another request, by its nonce")
    if not token.signer.not_valid_before_utc <= token.time <= token.signer.not_valid_after_utc:
        raise EvidenceError("is signed with a certificate that has expired or is not yet valid")


def _trouble(error: object) -> str:
    if isinstance(error, TimeoutError):
        return f"gave no answer within {PATIENCE_S:g} seconds"
    if isinstance(error, OSError):
        return f"cannot be reached: {error.strerror or error}"
    return "gave no HTTP answer to that URL"  # These errors quote the URL.


def _no_stamp(what: str) -> InputError:
    return InputError(f"{what}. No stamp was kept. Check the URL, or name another authority.")
