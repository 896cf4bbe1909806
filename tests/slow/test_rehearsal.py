"""The console's rehearsal as its operator and its second judge meet it, in Chromium and Firefox."""

import io
import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count

import pytest
from PIL import Image
from playwright.sync_api import expect
from websockets.sync.client import connect

from browsing import begin, chromium, needs_chromium, reach, served
from robotrial import Study
from robotrial.console import app, rehearsal, rehearsal_study, review_app
from robotrial.console.serving import open_sitting
from robotrial.evidence.folder import Folder
from robotrial.operator.review import open_review
from toy_study import entries

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
OFFLINE_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
UNBLINDING = re.compile("baseline|candidate|support|futil")


@pytest.fixture(scope="module")
def frozen_once(tmp_path_factory):
    return rehearsal_study(tmp_path_factory.mktemp("rehearsal"))


@pytest.fixture
def study(frozen_once, tmp_path, monkeypatch):
    """The candidate always succeeds, and the baseline never."""
    monkeypatch.setattr(rehearsal, "RATES", {"baseline": 0, "candidate": 1})
    monkeypatch.setattr(rehearsal, "FAULT_RATE", 0)
    return Study(rehearsal_study(shutil.copytree(frozen_once, tmp_path / "study")))


def stages_shown(film):
    """How far the robot got, by where the mug lies in the film's last frame."""
    picture = Image.open(io.BytesIO(film))
    picture.seek(picture.n_frames - 1)
    pixel = picture.convert("RGB").getpixel
    if pixel((560, 180)) != pixel((0, 0)):
        return 3
    return 2 if any(pixel((x, 215)) != pixel((0, 0)) for x in (498, 600)) else 1


@needs_chromium
def test_a_blind_rehearsal_stops_early_is_reviewed_and_verifies(study):
    folder, heard = Folder(study.path), []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 664})
        page.on("pageerror", lambda error: heard.append(f"baseline {error}"))
        with open_sitting(folder) as sitting, served(app.make_app, sitting) as url:
            page.goto(url)
            begin(page)
            expect(page.locator("#count")).to_have_text("0 of at most 32 trials are done")
            while page.get_attribute("body", "data-state") != "done":
                page.click("#start")
                reach(page, "running")
                expect(page.locator("#robot")).to_have_js_property("naturalWidth", 720)
                stages = stages_shown(page.request.get(f"{url}api/scene").body())
                page.click("#success" if stages == 3 else "#failure")
                if stages < 3:
                    page.click(f"#reached [value='{stages}']")
                    page.get_by_label("grasp slipped" if stages == 1 else "None of these").check()
                    page.click("#submit")
                expect(page.locator("#receipt")).to_be_visible()
                heard += [page.inner_text("body"), page.request.get(f"{url}api/view").text()]
            expect(page.locator("#count")).to_contain_text("The study has ended after")

        with open_review(folder) as review, served(review_app.make_app, review) as url:
            page.goto(url)
            for done in range(len(review.trials)):
                expect(page.locator("#count")).to_contain_text(f"{done} of")
                expect(page.locator("#screen img")).to_have_js_property("naturalWidth", 720)
                stages = stages_shown(review.recording().read_bytes())
                if stages < 3:
                    page.click("#failure")
                    page.keyboard.press(str(stages))
                heard.append(page.inner_text("body"))
                page.click("#success" if stages == 3 else "#failure")
            reach(page, "done")
    assert not UNBLINDING.search(" ".join(heard))

    results, trials = study.verdict(), study.trials()
    used = results.stopping.resets_used
    assert (results.verdict, results.stopping.reason, results.rehearsal) == (
        "supported",
        "support",
        True,
    )
    assert [(cell.successes, cell.trials) for cell in results.cells] == [(0, used), (used, used)]
    assert used < 16
    made = [entry for entry in entries(study.path) if entry["kind"] == "judgement"]
    assert [round(3 * share) for share in trials["progress"]] == [entry["stages"] for entry in made]
    assert f"agreed with the operator on {used} of {used} outcomes" in " ".join(results.notes)
    passed = {check.name for check in study.verify().checks if check.status == "pass"}
    assert (study.verify().passed, {"results", "recordings"} <= passed) == (True, True)
    with (study.path / made[0]["recording"]).open("ab") as file:
        file.write(b"\0")
    assert not study.verify().passed


class Firefox:
    """A tab, driven by WebDriver BiDi with a real pointer and real keys."""

    def __init__(self, socket):
        self.socket, self.ids = socket, count()
        self.ask("session.new", capabilities={})
        self.tab = self.ask("browsingContext.getTree")["contexts"][0]["context"]

    def ask(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(timeout=120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def find(self, selector):
        """The element, once it is shown and matches."""
        script = f"[...document.querySelectorAll({selector!r})].find((e) => e.checkVisibility())"
        deadline, target = time.monotonic() + 60, {"context": self.tab}
        while time.monotonic() < deadline:
            found = self.ask(
                "script.evaluate", expression=script, target=target, awaitPromise=False
            )
            if "sharedId" in found["result"]:
                return {"sharedId": found["result"]["sharedId"]}
            time.sleep(0.2)
        raise AssertionError(f"{selector} never showed.")

    def click(self, selector):
        origin = {"type": "element", "element": self.find(f"{selector}:enabled")}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.perform("pointer", steps)

    def type(self, text):
        steps = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.perform("key", steps)

    def perform(self, device, steps):
        actions = [{"type": device, "id": device, "actions": steps}]
        self.ask("input.performActions", context=self.tab, actions=actions)


@contextmanager
def firefox(profile):
    profile.mkdir()
    prefs = (f'user_pref("{name}", {json.dumps(v)});\n' for name, v in OFFLINE_FIREFOX.items())
    (profile / "user.js").write_text("".join(prefs))
    options = ["--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen([FIREFOX, *options, "about:blank"], stderr=subprocess.PIPE) as process:
        try:
            said = next(line for line in process.stderr if b"BiDi listening on" in line)
            with connect(f"{said.split()[-1].decode()}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


@pytest.mark.skipif(FIREFOX is None, reason="There is no firefox on PATH.")
def test_the_main_path_in_firefox(study, tmp_path):
    Image.new("RGB", (40, 30), "red").save(tmp_path / "fault.png")
    (tmp_path / "phone.gif").write_bytes(b"GIF89a from a phone")
    with (
        open_sitting(Folder(study.path)) as sitting,
        served(app.make_app, sitting) as url,
        firefox(tmp_path / "profile") as tab,
    ):

        def choose(selector, file):
            script = {"expression": f"document.querySelector({selector!r})", "awaitPromise": False}
            found = tab.ask("script.evaluate", target={"context": tab.tab}, **script)["result"]
            element = {"sharedId": found["sharedId"]}
            tab.ask("input.setFiles", context=tab.tab, element=element, files=[str(file)])

        tab.ask("browsingContext.navigate", context=tab.tab, url=url, wait="complete")
        for selector in ("#statements :not(:checked)",) * 2 + ("#confirm", "#start", "#exclude"):
            tab.click(selector)
        tab.click("#reasons [value='harness crash']")
        tab.click("#happened")
        tab.type("usb fell off")
        choose("#photo", tmp_path / "fault.png")
        tab.find("#preview")
        for selector in ("#submit", "#start", "#success", "#undo", "#attach"):
            tab.click(selector)
        choose("#recording", tmp_path / "phone.gif")
        while not list(study.path.glob(".robotrial/drafts/*.attached")):
            tab.find("#attach:enabled")
        tab.click("#failure")
        tab.find("#reached")
        tab.type("2")
        tab.click("#submit")
        for button in ("#start", "#stop"):
            tab.find(f"{button}:enabled")
            tab.type(" ")
        tab.find("[data-state='stopped'] #success:enabled")
        tab.type("s")
        tab.find("#start:enabled")
    made = [entry for entry in entries(study.path) if entry["kind"] == "judgement"]
    said = [(entry["status"], entry["stages"]) for entry in made]
    assert said == [("excluded", None), ("success", 3), ("failure", 2), ("success", 3)]
    assert (made[0]["note"], Image.open(study.path / made[0]["photo"]).size) == (
        "usb fell off",
        (40, 30),
    )
    assert (study.path / made[2]["recording"]).read_bytes() == b"GIF89a from a phone"
    assert study.verify().passed
