"""What the operator's and the second judge's web applications share."""

import mimetypes
from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from robotrial.console.blinding import concealed
from robotrial.console.guard import Guard
from robotrial.errors import InputError, RobotrialError
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import ConflictError

_PAGES = Path(__file__).with_name("page")
# Some systems map these endings to other types, which a browser then refuses to run.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def new_app() -> FastAPI:
    return FastAPI(openapi_url=None, exception_handlers={RequestValidationError: _malformed})


def guarded(app: FastAPI, page: str, hosts: frozenset[str], token: str | None) -> ASGIApp:
    """The finished application: its requests, its page at the root, and the guard before both."""
    for ending, kind in _TYPES.items():
        mimetypes.add_type(kind, f".{ending}")
    app.add_route("/", lambda _: FileResponse(_PAGES / page))
    app.mount("/", StaticFiles(directory=_PAGES))
    return Guard(app, hosts, token)


def answer(folder: Folder, action: Callable[[], None], view: Callable[[], object]) -> JSONResponse:
    """Do the action, and reply with the view and any error that names no condition."""
    status, problem = 200, None
    try:
        with concealed(folder, InputError):
            action()
    except RobotrialError as error:
        status, problem = 409 if isinstance(error, ConflictError) else 400, str(error)
    return JSONResponse({"view": view(), "error": problem}, status)


async def _malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    problem = f"The request is malformed at {first['loc'][-1]!r:.40}: {first['msg']}."
    return JSONResponse({"error": problem}, 422)
