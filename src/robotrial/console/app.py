"""The operator's page and its few requests. Each is answered with the view as it then stands."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import Base64Bytes, BaseModel, Field
from starlette.types import ASGIApp

from robotrial.console.sitting import Sitting, Tap
from robotrial.console.web import answer, guarded, new_app
from robotrial.operator.desk import Judgement


class Action(BaseModel):
    """A request from the page. `turn` is that of the view on which it was chosen."""

    turn: str
    id: str = Field(max_length=64)

    @property
    def tap(self) -> Tap:
        return Tap(self.turn, self.id)


class Confirmation(Action):
    """The statements that the operator has ticked."""

    statements: tuple[str, ...]


class Count(Action):
    """A counter's new value."""

    name: str
    value: int


class Note(Action):
    """The note that is to go with the outcome."""

    text: str


class Ruling(Action):
    """The operator's judgement of the current attempt."""

    code: str
    status: Literal["success", "failure", "excluded"]
    stages: int | None = None
    failure_mode: str | None = Field(default=None, max_length=10_000)
    reason: str | None = Field(default=None, max_length=10_000)
    note: str | None = None
    photo: Base64Bytes | None = None

    def judgement(self) -> Judgement:
        return Judgement(**{key: value for key, value in self if key not in Action.model_fields})


def make_app(sitting: Sitting, hosts: frozenset[str], token: str | None = None) -> ASGIApp:
    """The web application, which answers only to `hosts`, and only with `token` if there is one."""
    app, folder = new_app(), sitting.desk.history.folder

    def act(action: Callable[[], None]) -> JSONResponse:
        return answer(folder, action, lambda: asdict(sitting.view()))

    _serve_files(app, sitting, act)

    @app.get("/api/view")
    def view() -> JSONResponse:
        return act(lambda: None)

    @app.post("/api/confirm")
    def confirm(action: Confirmation) -> JSONResponse:
        return act(lambda: sitting.confirm(action.tap, action.statements))

    @app.post("/api/count")
    def count(action: Count) -> JSONResponse:
        return act(lambda: sitting.count(action.tap, action.name, action.value))

    @app.post("/api/note")
    def note(action: Note) -> JSONResponse:
        return act(lambda: sitting.note(action.tap, action.text))

    @app.post("/api/judge")
    def judge(action: Ruling) -> JSONResponse:
        return act(lambda: sitting.judge(action.tap, action.judgement()))

    @app.post("/api/{name}")
    def press(name: Literal["start", "stop", "zero", "undo", "cancel"], action: Action) -> Response:
        return act(lambda: getattr(sitting, name)(action.tap))

    return guarded(app, "console.html", hosts, token)


def _serve_files(
    app: FastAPI, sitting: Sitting, act: Callable[[Callable[[], None]], JSONResponse]
) -> None:
    """The requests that carry a picture or a video."""

    @app.get("/api/scene")
    def scene() -> Response:
        film = sitting.scene()
        return Response(film, 200 if film else 404, media_type="image/gif")

    @app.get("/api/photo")
    def photo() -> Response:
        path = sitting.photo()
        return FileResponse(path) if path else Response(status_code=404)

    @app.put("/api/recording")
    async def attach(action: Annotated[Action, Query()], request: Request) -> JSONResponse:
        with TemporaryDirectory(dir=sitting.desk.history.folder.scratch) as scratch:
            upload = Path(scratch, "upload")
            with upload.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
            return await run_in_threadpool(act, lambda: sitting.attach(action.tap, upload))
