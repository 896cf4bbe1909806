"""Seeded random sittings: two devices tap, lose requests and answers, and the console restarts.

The robot is a stand-in that remembers what truly happened, and the ledger is held to that.
"""

import random
from collections import Counter
from contextlib import ExitStack
from itertools import count
from typing import get_args

from robotrial import InputError, Study
from robotrial.console import sitting as sittings
from robotrial.console.blinding import BlindError, BlindEvidenceError
from robotrial.console.sitting import Sitting, Tap
from robotrial.console.states import ACTIONS, State
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import Judgement, open_desk
from toy_study import entries

GRADED = (
    ('"1-4"', '"1-4"\nlaunch = ["robot", "{recording}", "{policy}", "{light}"]'),
    ("[operator]", '[stages]\nreach = "Near."\nlift = "Up."\n[operator]\ncounters = ["nudges"]'),
)
TAPS = ("confirm", "start", "stop", "cancel", "zero", "count", "note", "judge", "exclude", "undo")


class Robot:
    """Stands for the launcher. Like a real command, it outlives its console."""

    def __init__(self, draws):
        self.draws, self.moving, self.told_to_stop = draws, False, False
        self.failed, self.failed_at, self.files_changed = False, None, False
        self.endings = {}  # By code: what truly came of its last start.
        self.code = self.video = None

    alive = property(lambda self: self.moving)

    def check(self):
        if self.files_changed:
            raise BlindEvidenceError("Not as frozen.")

    def require_program(self, name):
        return name

    def start(self, code, arguments):
        assert not self.moving, "Two commands share the robot."
        assert self.endings.get(code) != "stopped", "A sound trial is run again."
        self.code, self.video, self.failed, self.told_to_stop = code, arguments[1], False, False
        self.moving = self.draws.random() > 0.15
        self.endings[code] = "running" if self.moving else "not started"
        return self.moving

    def stop(self, ending="stopped"):
        if self.endings.get(self.code) == "running":
            ending = "crashed" if self.failed and ending == "stopped" else ending
            is_spoilt = self.files_changed and ending != "interrupted"
            self.endings[self.code] = "files changed" if is_spoilt else ending
        self.told_to_stop = True

    def finish(self):
        if self.moving and self.told_to_stop:
            self.moving = False
            with open(self.video, "w") as file:  # noqa: PTH123
                file.write(f"GIF89a {self.code}")


class Room:
    """A console, its robot and two devices, with what each accepted tap meant."""

    def __init__(self, study, draws):
        self.study, self.draws, self.robot = study, draws, Robot(draws)
        self.stack, self.ids, self.in_flight = ExitStack(), count(), []
        self.meant, self.counts, self.notes, self.seen = {}, Counter(), {}, set()

    def open(self):
        self.stack.close()  # As a kill does, this tells the sitting nothing.
        self.robot.stop("interrupted")
        self.robot.files_changed = False
        self.sitting = Sitting(self.stack.enter_context(open_desk(Folder(self.study.path))))
        self.views = getattr(self, "views", None) or [self.sitting.view()] * 2

    def step(self):
        draw, device = self.draws.random(), self.draws.randrange(2)
        if draw < 0.02:
            self.open()
        elif draw < 0.04:
            self.robot.failed = self.robot.endings.get(self.robot.code) == "running"
        elif draw < 0.06 or self.robot.files_changed:
            self.robot.files_changed = draw < 0.06 or draw > 0.5
            self.deliver(self.choose(self.sitting.view()))
        elif draw < 0.22:
            self.robot.finish()
        elif draw < 0.3 and self.in_flight:  # A request comes late, and perhaps twice.
            self.deliver(self.draws.choice(self.in_flight[-5:]))
        else:
            self.in_flight.append(self.choose(self.views[device]))
            if self.draws.random() > 0.15:  # Or else the request is lost.
                self.deliver(self.in_flight[-1])
            if self.draws.random() > 0.15:  # Or else the answer is.
                self.views[device] = self.sitting.view()
        self.check()

    def choose(self, view):
        offered = view.actions if self.draws.random() > 0.1 else TAPS
        name = self.draws.choice([name for name in offered if name in TAPS] or TAPS)
        code, number = view.current.code if view.current else "", next(self.ids)
        outcome = self.draws.choice([("success", 2), ("failure", 0), ("failure", 1)])
        arguments = {
            "confirm": [view.rules.statements],
            "count": ["nudges", number],
            "note": [f"note {number}"],
            "judge": [Judgement(code, outcome[0], stages=outcome[1])],
            "exclude": [Judgement(code, "excluded", "harness crash", "It froze.")],
        }
        return name, Tap(view.turn, str(number)), view, arguments.get(name, [])

    def deliver(self, request):
        name, tap, chosen_on, arguments = request
        before, ledger = self.sitting.view(), self.sitting.desk.history.ledger
        lines = ledger.end.lines
        try:
            getattr(self.sitting, "judge" if name == "exclude" else name)(tap, *arguments)
        except (InputError, BlindError):
            assert tap.id in before.done or tap.id not in self.sitting.view().done
            assert tap.turn == before.turn or ledger.end.lines == lines
            return
        if name in ("stop", "cancel"):
            return
        assert (tap.turn, name in before.actions) == (before.turn, True)
        assert tap.id in self.sitting.view().done
        code = chosen_on.current.code if chosen_on.current else None
        if name == "start":
            self.counts[code], self.notes[code] = 0, None
        elif name in ("count", "note"):
            (self.counts if name == "count" else self.notes)[code] = arguments[-1]
        elif name in ("judge", "exclude"):
            self.meant[code] = arguments[0]

    def check(self):
        view, robot, desk = self.sitting.view(), self.robot, self.sitting.desk
        self.seen.add(view.state)
        assert robot.moving == (view.state == "running" or view.stopping)
        assert (view.state == "running") == (robot.moving and not robot.told_to_stop)
        if view.current and view.state != "saving":
            assert view.state == robot.endings.get(view.current.code, "ready")
        for entry in desk.history.judgements.order[-1:]:
            code = desk.ticket(entry.trial, entry.attempt).code
            assert (entry.status, entry.stages) == (
                self.meant[code].status,
                self.meant[code].stages,
            )
            ending = robot.endings[code]
            if entry.recording or ending == "stopped":
                assert (self.study.path / entry.recording).read_text() == f"GIF89a {code}"
            if entry.status != "excluded":
                assert ending in ("stopped", "crashed", "interrupted")
                assert entry.counters == {"nudges": self.counts[code]}
                mark = " (The launch command crashed.)" if ending == "crashed" else ""
                assert entry.note == (self.notes[code] + mark if mark else self.notes[code])


def test_every_state_has_its_actions():
    assert set(ACTIONS) == {state for part in get_args(State) for state in get_args(part)}


def test_the_ledger_holds_only_what_was_meant_and_no_moving_robot_is_hidden(
    operated_study, tmp_path, monkeypatch
):
    monkeypatch.setattr("os.fsync", lambda _: None)
    seen = set()
    for seed in range(4):
        room = Room(operated_study(tmp_path / str(seed), *GRADED), random.Random(seed))
        monkeypatch.setattr(sittings, "Launcher", lambda _, robot=room.robot: robot)
        with room.stack:
            room.open()
            for _ in range(600):
                room.step()
        seen |= room.seen
        kinds = Counter(entry["kind"] for entry in entries(room.study.path))
        assert min(kinds["judgement"], kinds["correction"], kinds["sitting"]) > 2
        assert Study(room.study.path).verify().passed
    assert seen >= set(ACTIONS) - {"withdrawn", "done"}
