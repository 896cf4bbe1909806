"""The console's requests, without a browser."""

import asyncio
import base64
import json
import os
import select
import shutil
import socket
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from robotrial import EvidenceError, InputError, Study
from robotrial.console import launching, network, rehearsal_study, serve, serving, sitting
from robotrial.console.app import make_app
from robotrial.console.guard import LARGEST_REQUEST
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import Judgement, open_desk
from toy_study import edit, entries

# What it does is chosen by a file that the freeze does not cover.
ROBOT = """#!/bin/sh
echo "running $1 in $PWD"
. ./behaviour
"""
# The pipe `alive` stays open for as long as any of these processes lives.
STUBBORN = """
exec 3>alive
trap '' {ignored}
setsid --fork sh -c 'echo ready >&3; exec sleep 600'
exec sleep 600
"""
LINGERING = """
trap '' INT
while [ ! -e enough ]; do sleep 0.02; done &
exit 3
"""
HOMING = """
trap 'heard="$heard INT"' INT
trap 'heard="$heard TERM"' TERM
touch moving
while [ ! -e home ] || [ -z "$heard" ]; do sleep 0.02; done
printf "GIF89a$heard" >"$1"
"""
LEROBOT_STOPS_IN_S = 6  # It waits 3 s for its inference thread, and takes 3 s to go home.


class Operator:
    def __init__(self, opened, token=None):
        self.sitting = opened
        self.transport = httpx.ASGITransport(make_app(opened, frozenset({"127.0.0.1"}), token))

    def request(self, method, name, **options):
        client = httpx.AsyncClient(transport=self.transport, base_url="http://127.0.0.1:8420/api")
        return asyncio.run(client.request(method, name, **options))

    @property
    def view(self):
        return self.request("GET", "view").json()["view"]

    def send(self, name, view=None, **fields):
        view = view or self.view
        code = (view["current"] or {}).get("code", "")
        body = {"turn": view["turn"], "id": uuid.uuid4().hex, "code": code} | fields
        answer = self.request("POST", name, json=body)
        assert "aardvark" not in answer.text
        assert "zebra" not in answer.text
        return answer

    def do(self, name, view=None, **fields):
        answer = self.send(name, view, **fields).json()
        assert answer["error"] is None
        return answer["view"]

    def refusal(self, name, view=None, **fields):
        return self.send(name, view, **fields).json()["error"]


@contextmanager
def seated(study):
    with serving.open_sitting(Folder(study.path)) as opened:
        operator = Operator(opened)
        operator.do("confirm", statements=operator.view["rules"]["statements"])
        yield operator


def recorded(study, kind="judgement"):
    return [entry for entry in entries(study.path) if entry["kind"] == kind]


def log(study):
    return (study.path / ".robotrial" / "console.log").read_text()


@pytest.fixture
def operator(operated):
    with seated(operated) as operator:
        yield operator


@pytest.fixture(scope="module")
def launched_once(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("Its robot is a shell script. test_launching.py has one in Python.")
    folder = tmp_path_factory.mktemp("launched")
    for name, text in {"robot.sh": ROBOT, "aardvark/w": "1", "zebra/w": "2"}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "run").write_text('#!/bin/sh\nexec sh "$@"\n')
    (folder / "run").chmod(0o755)
    launch = ["./run", "robot.sh", "{checkpoint}; touch shell {code}"]
    Study.create(
        folder,
        title="Launched",
        setup={"resets": "1-2", "checkpoint": "{policy}", "launch": launch},
        factors={"policy": {"aardvark": {}, "zebra": {}}},
        operator={"rubric": "It works.", "rubric_version": "1", "exclusions": ["harness crash"]},
    ).freeze()
    return folder


@pytest.fixture
def launched(launched_once, tmp_path):
    study = Study(shutil.copytree(launched_once, tmp_path / "study"))
    (study.path / "behaviour").write_text("true")
    return study


def wait_for_exit(operator):
    while operator.sitting.launcher.alive:
        time.sleep(0.01)


def test_statements_are_confirmed_at_each_start_and_after_a_long_break(operated, monkeypatch):
    with seated(operated):
        pass
    with serving.open_sitting(Folder(operated.path)) as opened:
        operator = Operator(opened)
        assert operator.send("start").status_code == 409
        assert "Exposure is locked." in operator.refusal("confirm", statements=[])
        before = operator.do("confirm", statements=["Exposure is locked."])
        monkeypatch.setattr(sitting, "LONGEST_BREAK_S", -1)
        assert operator.send("start", before).json()["view"]["state"] == "confirm"
    assert [e["confirmed"] for e in recorded(operated, "sitting")] == [["Exposure is locked."]] * 2
    assert not recorded(operated, "start")


def test_of_simultaneous_taps_one_counts(operator, operated):
    for name, fields in [("start", {}), ("judge", {"status": "success"}), ("undo", {})]:
        view = operator.view
        with ThreadPoolExecutor(4) as pool:
            taps = [pool.submit(operator.send, name, view, **fields) for _ in range(4)]
        assert sorted(tap.result().status_code for tap in taps) == [200, 409, 409, 409]
    kinds = [entry["kind"] for entry in entries(operated.path)]
    assert kinds[-5:] == ["sitting", "start", "stop", "judgement", "correction"]


def test_a_late_duplicate_neither_reverses_an_undo_nor_touches_the_next_trial(operator, operated):
    running = operator.do("start")
    operator.do("stop")
    operator.do("note", text="Slow.")
    operator.do("judge", status="success")
    reopened = operator.do("undo")["current"]
    assert (reopened["code"], reopened["note"]) == (running["current"]["code"], "Slow.")
    assert operator.send("judge", running, status="success").status_code == 409
    operator.do("judge", status="failure")
    operator.do("start")
    assert operator.send("judge", running, status="success").status_code == 409
    late = operator.send("stop", running).json()
    assert ("for an earlier trial" in late["error"], late["view"]["state"]) == (True, "running")
    first, second = recorded(operated)
    assert (second["status"], second["seconds"]) == ("failure", first["seconds"])


def test_a_trial_is_run_once_and_then_judged(operator):
    assert operator.send("judge", status="success").status_code == 409
    behind = operator.do("start")
    operator.do("zero")
    assert operator.do("stop", behind)["state"] == "stopped"
    assert "cannot be done now" in operator.refusal("start")
    assert operator.send("undo").status_code == 409
    assert "trial to judge is" in operator.refusal("judge", status="success", code="T002-CCC")


def test_an_outcome_withdrawn_from_a_sheet_can_be_judged_or_run(operated):
    with open_desk(Folder(operated.path)) as desk:
        desk.confirm("test")
        code = desk.open_tickets()[5].code
        desk.record([Judgement(code, "success")])
        desk.withdraw(code, "The wrong row.")
    with seated(operated) as operator:
        assert (operator.view["state"], operator.view["current"]["code"]) == ("withdrawn", code)
        assert operator.do("start")["state"] == "running"


def test_a_change_of_nuisance_level_is_pointed_out(operator):
    changes = []
    for _ in range(10):
        changes += [n["changed"] for n in operator.view["current"]["nuisances"]]
        operator.do("start")
        operator.do("judge", status="failure")
    assert changes == [False] * 8 + [True, False]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"reason": "policy did something weird"}, "not a reason"),
        ({"note": " "}, "needs a note"),
        ({"note": "x" * 2001}, "Shorten it"),
        ({"photo": base64.b64encode(b"<svg/>").decode()}, "JPEG or PNG"),
        ({"status": "maybe"}, "malformed at 'status'"),
    ],
)
def test_a_bad_exclusion_records_nothing(operator, operated, fields, message):
    operator.do("start")
    good = {"status": "excluded", "reason": "harness crash", "note": "It froze."}
    assert message in operator.refusal("judge", **good | fields)
    assert not recorded(operated)
    assert operator.do("judge", **good)["current"]["replacement"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:8420"}, 200),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.test:8420", "Origin": "http://other.test:8420"}, 403),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": ""}, 401),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": str(LARGEST_REQUEST + 1)}, 413),
        ({"Transfer-Encoding": "chunked"}, 411),
    ],
)
def test_only_the_consoles_own_page_is_obeyed(operator, operated, headers, status):
    request = Operator(operator.sitting, "token").request
    usual = {"Authorization": "Bearer token", "Content-Type": "application/json"}
    body = json.dumps({"turn": operator.view["turn"], "id": "1"})
    assert request("POST", "start", content=body, headers=usual | headers).status_code == status
    assert len(recorded(operated, "start")) == (status == 200)
    assert request("GET", "view").status_code == 401


def test_a_command_runs_in_the_study_folder_with_no_shell_and_into_the_log(launched, capfd):
    with seated(launched) as operator:
        code = operator.do("start")["current"]["code"]
        wait_for_exit(operator)
        assert operator.do("judge", status="success")["count"] == "1 of 4 trials are done"
    policy = launched.trials()["policy"][0]
    assert f"running {policy}; touch shell {code} in {launched.path}" in log(launched)
    assert not (launched.path / "shell").exists()
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere only the process group is stopped.")
@pytest.mark.parametrize(
    ("ignored", "patience_s", "ended_by"),
    [("HUP", (60, 60), -2), ("INT", (0.01, 60), -15), ("INT TERM", (0.01, 0), -9)],
)
def test_a_command_is_stopped_gently_then_firmly_with_all_that_it_started(
    launched, monkeypatch, ignored, patience_s, ended_by
):
    monkeypatch.setattr(launching, "TERMINATE_WAIT_S", patience_s[1])
    edit(
        launched.path / "protocol.toml", "[operator]", f"[operator]\nstop_wait_s = {patience_s[0]}"
    )
    launched.amend("Another time to stop.")
    (launched.path / "behaviour").write_text(STUBBORN.format(ignored=ignored))
    os.mkfifo(launched.path / "alive")
    with seated(launched) as operator:
        operator.do("start")
        with (launched.path / "alive").open("rb", buffering=0) as alive:
            assert alive.readline() == b"ready\n"
            operator.do("judge", status="failure")
            assert select.select([alive], [], [], 60)[0]
            assert alive.read() == b""
    assert f"ended with {ended_by}." in log(launched)


def test_a_crash_is_no_outcome_unless_a_note_says_why(launched):
    (launched.path / "behaviour").write_text("exit 3")
    with seated(launched) as operator:
        for _ in range(2):
            operator.do("start")
            wait_for_exit(operator)
            assert operator.view["state"] == "crashed"
            assert "Add a note" in operator.refusal("judge", status="failure")
        operator.do("note", text="It crashed after the mug fell.")
        operator.do("judge", status="failure")
        reopened = operator.do("undo")
        assert (reopened["state"], "start" in reopened["actions"]) == ("crashed", True)
        operator.do("judge", status="failure")
    notes = [entry["note"] for entry in recorded(launched)]
    assert notes == ["It crashed after the mug fell. (The launch command crashed.)"] * 2
    assert [entry["ending"] for entry in recorded(launched, "stop")] == ["crashed"] * 2


def test_a_crash_shows_while_what_it_started_is_still_being_stopped(launched):
    (launched.path / "behaviour").write_text(LINGERING)
    with seated(launched) as operator:
        operator.do("start")
        try:
            deadline = time.monotonic() + 30
            while operator.view["state"] != "crashed":
                assert time.monotonic() < deadline
            assert operator.sitting.launcher.alive
        finally:
            (launched.path / "enough").touch()


def test_a_command_that_cannot_start_gives_no_outcome(launched):
    (launched.path / "run").write_bytes(b"\0not a program")
    launched.amend("Another launcher.")
    with seated(launched) as operator:
        assert operator.do("start")["state"] == "not started"
        assert "cannot be done" in operator.refusal("judge", status="failure")
        (launched.path / "run").chmod(0o644)
        assert "cannot be found" in operator.refusal("start")
    assert "Exec format error" in log(launched)
    with pytest.raises(InputError, match="cannot be found"), seated(launched):
        pass


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("zebra/w", "2", "3"),
        ("run", "exec", "exec env"),
        ("robot.sh", "running", "walking"),
        ("protocol.toml", "zebra", "z"),
    ],
)
def test_a_changed_file_stops_a_launch_and_is_named_only_in_the_log(launched, name, old, new):
    with seated(launched) as operator:
        operator.do("start")
        operator.do("judge", status="success")
        wait_for_exit(operator)
        before = (launched.path / name).stat()
        edit(launched.path / name, old, new)
        os.utime(launched.path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert "not as they were frozen" in operator.refusal("start")
    assert len(recorded(launched, "start")) == 1
    assert f"{name.removesuffix('/w')} {'differs' if 'toml' in name else 'has'}" in log(launched)
    with pytest.raises(EvidenceError, match="not as they were frozen") as raised:
        serve(launched.path, port=0)
    assert "zebra" not in str(raised.value)


def test_an_unforeseen_error_goes_to_the_log_alone(operator, operated, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device", "zebra")

    operator.do("start")
    operator.do("stop")
    monkeypatch.setattr(operator.sitting.desk.history, "append", fail)
    answer = operator.send("judge", status="success").json()
    assert "No space left" in answer["error"]
    assert (answer["view"]["state"], answer["view"]["last"]) == ("stopped", None)
    assert "zebra" in log(operated)


def test_a_stop_that_overtakes_its_start_or_a_cancel_keeps_the_robot_still(operator, operated):
    for name in ("stop", "cancel"):
        ready = operator.view
        operator.do(name, ready)
        assert operator.send("start", ready).status_code == 409
    assert not recorded(operated, "start")
    ready = operator.view
    operator.do("start", ready, id="lost")
    assert operator.do("cancel", ready)["done"][-1] == "lost"
    assert [operator.do("stop", ready, id="resent")["state"] for _ in range(2)] == ["stopped"] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="The robot is a shell script.")
def test_a_command_that_goes_home_slowly_gets_one_signal_and_its_video_joins_the_judgement(
    operated_study, tmp_path
):
    (tmp_path / "robot.sh").write_text(HOMING)
    launch = f'launch = ["sh", "{tmp_path}/robot.sh", "{{recording}}", "{{policy}}{{light}}"]'
    study = operated_study(tmp_path / "study", ("[setup]", f"[setup]\n{launch}"))
    with seated(study) as operator:
        assert operator.sitting.desk.operator.stop_wait_s >= 5 * LEROBOT_STOPS_IN_S
        operator.do("start")
        while not (study.path / "moving").exists():
            time.sleep(0.01)
        view = operator.do("judge", status="success")
        assert (view["state"], view["actions"], view["stopping"]) == ("saving", [], True)
        assert not recorded(study)
        (study.path / "home").touch()
    (entry,) = recorded(study)
    assert (study.path / entry["recording"]).read_bytes() == b"GIF89a INT"
    assert not list((study.path / ".robotrial" / "drafts").iterdir())


def test_what_cannot_be_served_is_refused_with_its_mend(operated, monkeypatch):
    with pytest.raises(InputError, match="holds another study"):
        rehearsal_study(operated.path)
    with pytest.raises(InputError, match="needs --lan"):
        serve(operated.path, port=0, address="127.0.0.1")
    with pytest.raises(InputError, match="not the IPv4 address"):
        serve(operated.path, port=0, lan=True, address="my-laptop")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        serve(operated.path, port=taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "segno", None)
    with pytest.raises(InputError, match=r'pip install ".\[console\]"'):
        serve(operated.path, port=0)


def test_a_robot_behind_gymnasium_is_left_to_run(operated_study, tmp_path):
    setup = """[setup]
        env = "Pendulum-v1"
        policy = "constant"
        policy_args = { action = [0] }
        clock = "wall"
        control_hz = 100
        max_steps = 2"""
    study = operated_study(tmp_path / "study", ("[setup]", setup))
    with pytest.raises(InputError, match=r"has an env.*`robotrial run "):
        serve(study.path, port=0)


def test_the_lan_address_is_a_private_one_read_from_the_interfaces(monkeypatch):
    address = network.ipaddress.IPv4Address
    assert address("127.0.0.1") in network._addresses()
    found = list(map(address, ["127.0.0.1", "169.254.3.3", "192.168.1.20"]))
    monkeypatch.setattr(network, "_addresses", lambda: found)
    assert network.lan_address() == "192.168.1.20"
    found.pop()
    with pytest.raises(InputError, match="--address"):
        network.lan_address()
