"""Who may speak to the console, and how much they may say."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from robotrial.operator.desk import LARGEST_PHOTO
from robotrial.operator.recordings import LARGEST_RECORDING

LARGEST_REQUEST = LARGEST_PHOTO * 4 // 3 + 100_000  # bytes: a photo in base64, and its note

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data: blob:; media-src blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    """Middleware that refuses a request with the wrong host or token, or one that is too large."""

    app: ASGIApp
    hosts: frozenset[str]
    """Any other name could be a web page's own, pointed at this machine (DNS rebinding)."""
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, path = Headers(scope=scope), scope["path"]
        refusal = self._stranger(headers, path) or _unbounded(headers, scope["method"], path)
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self.app
        await answer(scope, receive, send_with_headers)

    def _stranger(self, headers: Headers, path: str) -> tuple[int, str] | None:
        host = headers.get("host", "")
        if host.partition(":")[0].lower() not in self.hosts:
            return 403, "This host name is refused. Use the address that the console printed."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "Requests from other pages are refused."
        # The page's own files hold nothing of the study, and must load before it can send a token.
        if self.token and path.startswith("/api"):
            given = headers.get("authorization", "").encode()
            if not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
                return 401, "Scan the console's QR code. It is new each time the console starts."
        return None


def _unbounded(headers: Headers, method: str, path: str) -> tuple[int, str] | None:
    """The server reads no more than the stated length."""
    if "transfer-encoding" in headers:
        return 411, "State the request's length."
    largest = LARGEST_RECORDING if (method, path) == ("PUT", "/api/recording") else LARGEST_REQUEST
    if int(headers.get("content-length", 0)) > largest:
        return 413, (
            f"The request is too large. A photo may have {LARGEST_PHOTO // 10**6} MB, and a video "
            f"{LARGEST_RECORDING // 10**9} GB."
        )
    # Another site's form can send neither this type nor a PUT.
    if method == "POST" and headers.get("content-type", "").partition(";")[0] != "application/json":
        return 415, "Send application/json."
    return None
