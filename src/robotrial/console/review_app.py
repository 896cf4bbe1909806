"""The second judge's page and its requests. No answer names a condition, a code or an outcome of
the first judge."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import asdict

from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel
from starlette.types import ASGIApp

from robotrial.console.blinding import concealed
from robotrial.console.view import Rules
from robotrial.console.web import answer, guarded, new_app
from robotrial.errors import InputError, RobotrialError
from robotrial.evidence.access import command
from robotrial.operator.desk import ConflictError
from robotrial.operator.recordings import MEDIA_TYPES
from robotrial.operator.review import Finding, Review


class Action(BaseModel):
    """A request from the page. `turn` is that of the view on which it was chosen."""

    turn: str


class Ruling(Action):
    """The second judgement of the current recording."""

    status: Finding
    stages: int | None = None


class Screening:
    """A review, with the turns that tie each answer to the recording that was on the page."""

    def __init__(self, review: Review) -> None:
        self._review, self._folder = review, review.desk.history.folder
        self._lock, self._turn = threading.Lock(), secrets.token_hex(8)

    def look(self) -> JSONResponse:
        with self._lock:
            return answer(self._folder, lambda: None, self._view)

    def act(self, turn: str, action: Callable[[], None]) -> JSONResponse:
        def take_turn() -> None:
            self._require(turn)
            action()
            self._turn = secrets.token_hex(8)

        with self._lock:
            return answer(self._folder, take_turn, self._view)

    def recording(self, turn: str) -> Response:
        try:
            with self._lock, concealed(self._folder, InputError):
                self._require(turn)
                path = self._review.recording()
        except RobotrialError as error:
            return JSONResponse({"error": str(error)}, 409)
        undated = {"Last-Modified": "", "ETag": ""}  # Its time would tell which trial it is.
        return FileResponse(path, headers=undated, media_type=MEDIA_TYPES[path.suffix[1:]])

    def _require(self, turn: str) -> None:
        if turn != self._turn:
            raise ConflictError("The page was out of date, so that was not done. Look again.")

    def _view(self) -> dict[str, object]:
        review, last = self._review, self._review.last
        return {
            "turn": self._turn,
            "rules": asdict(Rules.of(review.desk)),
            "done": review.done,
            "recordings": len(review.trials),
            "state": "done" if review.current is None else "judging",
            "last": last and last.status,
            "report_command": command("report", self._folder),
        }


def make_app(review: Review, hosts: frozenset[str], token: str | None = None) -> ASGIApp:
    """The web application, which answers only to `hosts`, and only with `token` if there is one."""
    app, screening = new_app(), Screening(review)
    app.get("/api/view")(screening.look)
    app.get("/api/recording")(screening.recording)

    @app.post("/api/judge")
    def judge(action: Ruling) -> JSONResponse:
        return screening.act(action.turn, lambda: review.judge(action.status, action.stages))

    @app.post("/api/back")
    def back(action: Action) -> JSONResponse:
        return screening.act(action.turn, review.go_back)

    return guarded(app, "review.html", hosts, token)
