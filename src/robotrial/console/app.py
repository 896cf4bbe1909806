"""The page and its few requests. Each is answered with the view as it then stands."""

import mimetypes
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import Base64Bytes, BaseModel, Field
from starlette.types import ASGIApp

from robotrial.console.blinding import concealed
from robotrial.console.guard import Guard
from robotrial.console.sitting import Sitting, StaleError
from robotrial.errors import InputError, RobotrialError
from robotrial.operator.desk import Judgement

# Some systems map these endings to other types, which a browser then refuses to run.
_PAGE = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


class Action(BaseModel):
    """A request from the page. `turn` is that of the view on which it was chosen."""

    turn: str
    code: str = ""


class Confirmation(Action):
    """The statements that the operator has ticked."""

    statements: tuple[str, ...]


class Ruling(Action):
    """The operator's judgement of the current attempt."""

    status: Literal["success", "failure", "excluded"]
    reason: str | None = Field(default=None, max_length=10_000)
    note: str | None = None
    photo: Base64Bytes | None = None

    def judgement(self) -> Judgement:
        return Judgement(self.code, self.status, self.reason, self.note, self.photo)


def make_app(sitting: Sitting, hosts: frozenset[str], token: str | None = None) -> ASGIApp:
    """The web application, which answers only to `hosts`, and only with `token` if there is one."""
    app = FastAPI(openapi_url=None, exception_handlers={RequestValidationError: _malformed})

    @app.get("/api/view")
    def view() -> JSONResponse:
        return _answer(sitting, lambda: None)

    @app.post("/api/confirm")
    def confirm(action: Confirmation) -> JSONResponse:
        return _answer(sitting, lambda: sitting.confirm(action.turn, action.statements))

    @app.post("/api/judge")
    def judge(action: Ruling) -> JSONResponse:
        return _answer(sitting, lambda: sitting.judge(action.turn, action.judgement()))

    @app.post("/api/stop")
    def stop(action: Action) -> JSONResponse:
        return _answer(sitting, lambda: sitting.stop(action.code))

    @app.post("/api/{name}")
    def act(name: Literal["start", "zero", "undo"], action: Action) -> JSONResponse:
        return _answer(sitting, lambda: getattr(sitting, name)(action.turn))

    for ending, kind in _PAGE.items():
        mimetypes.add_type(kind, f".{ending}")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return Guard(app, hosts, token)


def _answer(sitting: Sitting, action: Callable[[], None]) -> JSONResponse:
    folder, status, problem = sitting.desk.history.folder, 200, None
    try:
        with concealed(folder, InputError):
            action()
    except RobotrialError as error:
        status, problem = 409 if isinstance(error, StaleError) else 400, str(error)
    return JSONResponse({"view": asdict(sitting.view()), "error": problem}, status)


async def _malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    problem = f"The request is malformed at {first['loc'][-1]!r:.40}: {first['msg']}."
    return JSONResponse({"error": problem}, 422)
