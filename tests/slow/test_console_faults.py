"""Ways in which a console could record what its operator did not mean, or hide a moving robot."""

import io
import shlex
import shutil
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from PIL import Image
from playwright.sync_api import expect

from browsing import begin, chromium, needs_chromium, reach, served
from robotrial import Study
from robotrial.console.app import make_app
from robotrial.console.serving import open_sitting
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import Judgement, open_desk
from toy_study import edit, entries

pytestmark = [
    needs_chromium,
    pytest.mark.skipif(sys.platform == "win32", reason="The robot is a shell script."),
]

PHONE, SMALL_PHONE = {"width": 390, "height": 664}, {"width": 320, "height": 454}
RESTED_MS = 800  # longer than the page's buttons rest after a change
PROTOCOL = """
format = 1
title = "Mugs"
[setup]
resets = "1-4"
checkpoint = "{policy}"
launch = ["./robot", "{checkpoint}"]
[factors.policy.aardvark]
[factors.policy.zebra]
[operator]
rubric = "The mug stands on the coaster."
rubric_version = "1"
confirm = ["Exposure is locked."]
blocked_by = { light = ["daylight", "desk lamp"], mug = ["white", "blue"] }
placements = { 2 = "The second dot from the left, with the handle towards the window" }
exclusions = ["actuator fault", "harness crash", "off-template placement"]
counters = ["recoveries"]
"""
SLOW_TO_STOP = "trap '' INT; touch deaf; while [ ! -e home ]; do sleep 0.05; done"


class Console:
    """A study's console, which can be restarted at the same address, and the pages on it."""

    def __init__(self, study, context):
        self.study, self.context, self.port = study, context, 0
        self.stack, self.faults = ExitStack(), []

    def open(self):
        self.sitting = self.stack.enter_context(open_sitting(Folder(self.study.path)))
        self.url = self.stack.enter_context(served(make_app, self.sitting, self.port))
        self.port = urlsplit(self.url).port

    def kill(self):
        """As when its process is killed: the command is told to stop, and nobody waits for it."""
        self.sitting.launcher.finish = self.sitting.launcher.stop
        self.stack.close()

    def page(self, viewport=PHONE):
        page = self.context.new_page()
        page.set_viewport_size(viewport)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.goto(self.url)
        return page

    def ready(self, viewport=PHONE):
        self.open()
        page = self.page(viewport)
        begin(page)
        return page

    def running(self):
        page = self.ready()
        page.click("#start")
        reach(page, "running")
        return page

    def behave(self, script):
        (self.study.path / "behaviour").write_text(script)

    def judge_on_paper(self, count):
        with open_desk(Folder(self.study.path)) as desk:
            desk.confirm("sheet")
            codes = [ticket.code for ticket in desk.open_tickets()[:count]]
            desk.record([Judgement(c, "success", counters={"recoveries": 0}) for c in codes])
        return codes

    def recorded(self, kind="judgement"):
        return [entry for entry in entries(self.study.path) if entry["kind"] == kind]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def frozen_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    files = {"protocol.toml": PROTOCOL, "aardvark": "1", "zebra": "2"}
    for name, text in (files | {"robot": "#!/bin/sh\n. ./behaviour\n"}).items():
        (folder / name).write_text(text)
    (folder / "robot").chmod(0o755)
    Study(folder).freeze()
    (folder / "behaviour").write_text("exec sleep 600")
    return folder


@pytest.fixture
def console(browser, frozen_once, tmp_path):
    study = Study(shutil.copytree(frozen_once, tmp_path / "my study"))
    with browser.new_context(has_touch=True) as context:
        made = Console(study, context)
        with made.stack:
            yield made
            (study.path / "home").touch()
    assert not made.faults


def centre(page, selector):
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def transparent_photo():
    content = io.BytesIO()
    Image.new("RGBA", (40, 30)).save(content, "PNG")
    return {"name": "fault.png", "mimeType": "image/png", "buffer": content.getvalue()}


def fill_exclusion(page, photo=None):
    page.click("#exclude")
    page.get_by_label("harness crash").check()
    page.fill("#happened", "The cable fell off.")
    if photo:
        page.set_input_files("#photo", photo)
        expect(page.locator("#preview")).to_have_js_property("naturalWidth", 40)


def exclude_and_undo(page, state, photo=None):
    fill_exclusion(page, photo)
    page.click("#submit")
    reach(page, "ready")
    page.click("#undo")
    reach(page, state)


def test_a_second_tap_on_back_or_save_meets_no_button(console):
    page = console.running()
    for viewport in (PHONE, SMALL_PHONE, {"width": 1280, "height": 720}):
        page.set_viewport_size(viewport)
        for opener, closer in (("#exclude", "#back"), ("#annotate", "#submit")):
            page.click(opener)
            expect(page.locator("#sheet")).to_be_visible()
            spot = centre(page, closer)
            page.touchscreen.tap(*spot)
            expect(page.locator("#failure")).to_be_enabled()
            expect(page.locator("#sheet")).to_be_hidden()
            page.wait_for_timeout(RESTED_MS)
            assert page.evaluate(
                "([x, y]) => !!document.elementFromPoint(x, y).closest('header')", spot
            )
            page.touchscreen.tap(*spot)
    assert not console.recorded()


def test_stalled_answers_to_start_give_a_warning_and_a_stop_that_works(console):
    page = console.ready()
    page.route("**/api/*", lambda route: route.fetch() and None)  # They arrive, and get no answer.
    page.click("#start")
    expect(page.locator("#warning")).to_contain_text("The robot may be moving")
    expect(page.locator("#timer")).to_have_text("\N{EN DASH}:\N{EN DASH}\N{EN DASH}")
    assert console.sitting.view().state == "running"
    page.click("#stop")
    while not console.recorded("stop"):
        page.wait_for_timeout(50)
    page.unroute_all(behavior="ignoreErrors")
    reach(page, "stopped")
    expect(page.locator("#warning")).to_be_hidden()


def test_a_start_that_is_lost_is_called_off_and_cannot_come_late(console):
    page, held = console.ready(), []
    page.route("**/api/start", lambda route: held.append(route.request.post_data), times=1)
    page.click("#start")
    expect(page.locator("#error")).to_contain_text("was not done")
    expect(page.locator("#start")).to_be_enabled()
    json = {"Content-Type": "application/json"}
    assert page.request.post(f"{console.url}api/start", data=held[0], headers=json).status == 409
    assert not console.recorded("start")


def test_a_trial_that_never_ran_has_no_outcome_after_an_undo_or_a_restart(console):
    (console.study.path / "robot").write_bytes(b"\0not a program")
    console.study.amend("Another program.")
    page = console.ready()
    page.click("#start")
    reach(page, "not started")
    exclude_and_undo(page, "not started")
    expect(page.locator("#failure")).to_be_hidden()
    console.kill()
    console.open()
    begin(page, "not started")
    expect(page.locator("#again")).to_be_enabled()
    page.keyboard.press("f")
    expect(page.locator("#failure")).to_be_hidden()
    assert [entry["status"] for entry in console.recorded()] == ["excluded"]


def test_a_crash_outlasts_an_undo_and_its_notice_names_only_live_buttons(console):
    console.behave(f"({SLOW_TO_STOP}) & while [ ! -e deaf ]; do sleep 0.02; done; exit 3")
    page = console.ready()
    page.click("#start")
    reach(page, "crashed")
    expect(page.locator("#trouble")).to_have_text(
        "The launch command ended with an error. If that did not cut the trial short, add a note "
        "and judge it. Otherwise, exclude it."
    )
    for button in ("#annotate", "#failure", "#exclude"):
        expect(page.locator(button)).to_be_enabled()
    (console.study.path / "home").touch()
    exclude_and_undo(page, "crashed")
    expect(page.locator("#trouble")).to_contain_text("run it again")
    expect(page.locator("#again")).to_be_enabled()
    page.click("#failure")
    expect(page.locator("#error")).to_contain_text("Add a note")


def test_the_command_of_a_killed_console_shows_until_it_has_ended(console):
    console.behave(SLOW_TO_STOP)
    page = console.running()
    while not (console.study.path / "deaf").exists():
        page.wait_for_timeout(20)
    console.kill()
    expect(page.locator("#warning")).to_contain_text("may still be moving")
    console.open()
    reach(page, "confirm")
    expect(page.locator("#warning")).to_contain_text("still stopping. Keep clear.")
    begin(page, "interrupted")
    assert "Stopped" not in page.inner_text("body")
    expect(page.locator("#again")).to_be_hidden()
    page.click("#success")
    expect(page.locator("#setup")).to_have_text("Wait until the robot has stopped.")
    page.wait_for_timeout(RESTED_MS)
    expect(page.locator("#start")).to_be_disabled()
    (console.study.path / "home").touch()
    expect(page.locator("#start")).to_be_enabled()


def test_a_form_that_another_tab_overtakes_says_so_and_keeps_its_contents(console):
    phone = console.running()
    laptop = console.page()
    fill_exclusion(phone, transparent_photo())
    reach(laptop, "stopped")
    laptop.click("#success")
    expect(phone.locator("#refusal")).to_contain_text("was recorded as success elsewhere")
    expect(phone.locator("#submit")).to_be_disabled()
    laptop.click("#undo")
    expect(phone.locator("#submit")).to_be_enabled()
    expect(phone.locator("#happened")).to_have_value("The cable fell off.")
    phone.click("#submit")
    reach(phone, "ready")
    assert (console.recorded()[-1]["note"], bool(console.recorded()[-1]["photo"])) == (
        "The cable fell off.",
        True,
    )


def test_a_losing_stop_exclude_or_note_says_so(console):
    phone = console.ready()
    laptop = console.page()

    def overtaken(winner, loser, state):
        """The laptop hears nothing of what the phone does, and then taps."""
        reach(laptop, state)
        laptop.route("**/api/view", lambda route: route.abort())
        phone.click(winner)
        expect(phone.locator("body")).not_to_have_attribute("data-state", state)
        laptop.click(loser)

    for loser in ("#stop", "#exclude"):
        phone.click("#start")
        overtaken("#success", loser, "running")
        expect(laptop.locator("#error")).to_contain_text("came late")
        laptop.unroute_all()
    phone.click("#start")
    phone.click("#stop")
    reach(laptop, "stopped")
    laptop.click("#annotate")
    laptop.fill("#note", "It wobbled.")
    overtaken("#success", "#submit", "stopped")
    expect(laptop.locator("#refusal")).to_contain_text("Nothing in this form was recorded")
    expect(laptop.locator("#note")).to_have_value("It wobbled.")
    phone.click("#start")  # The form that is still open must not hide the way to stop it.
    laptop.unroute_all()
    laptop.click("#halt")
    reach(phone, "stopped")


def test_an_exclusions_text_and_photo_stay_with_the_exclusion(console):
    page = console.running()
    page.get_by_label("recoveries +").click()
    expect(page.locator("#counters output")).to_have_text("1")
    exclude_and_undo(page, "stopped", transparent_photo())
    page.reload()
    page.click("#exclude")
    expect(page.locator("#preview")).to_be_visible()
    page.click("#submit")
    page.click("#undo")
    fill_exclusion(page)
    page.click("#back")
    page.click("#success")
    reach(page, "ready")
    first, second, outcome = console.recorded()
    assert (second["photo"], second["note"]) == (first["photo"], "The cable fell off.")
    assert (outcome["note"], outcome["photo"], outcome["counters"]) == (
        None,
        None,
        {"recoveries": 1},
    )
    assert Image.open(console.study.path / first["photo"]).getpixel((5, 5)) == (255, 255, 255)


def test_the_notice_of_what_to_change_follows_the_last_run_and_stands_beside_start(console):
    codes = console.judge_on_paper(4)
    console.study.correct(codes[0], "The wrong button.")
    console.open()
    page = console.page(SMALL_PHONE)
    begin(page, "withdrawn")
    page.click("#failure")
    notice = page.locator("#setup")
    expect(notice).to_have_text("Before you start, change light to desk lamp and mug to white.")
    for shown in (notice, page.locator("#start"), page.locator("#placement")):
        expect(shown).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == SMALL_PHONE["width"]


def test_space_stops_the_robot_whatever_has_the_focus(console):
    page = console.running()
    for _ in range(2):
        expect(page.locator("#failure")).to_be_enabled()
        page.focus("#failure")
        page.keyboard.press("Space")
        reach(page, "stopped")
    page.wait_for_timeout(RESTED_MS)
    assert not console.recorded()


def test_the_last_trial_cannot_be_excluded_once_the_results_can_be_read(console):
    console.judge_on_paper(7)
    page = console.running()
    page.click("#failure")
    reach(page, "done")
    assert shlex.split(page.inner_text("#command"))[1:] == ["verdict", str(console.study.path)]
    assert len(console.study.trials()["policy"]) == 8
    page.click("#undo")
    reach(page, "stopped")
    expect(page.locator("#success")).to_be_enabled()
    expect(page.locator("#exclude")).to_be_hidden()


def test_a_checkpoint_that_changes_during_a_trial_leaves_it_no_outcome(console):
    page = console.running()
    (console.study.path / "zebra").write_text("3")
    page.click("#success")
    reach(page, "files changed")
    assert "zebra" not in page.inner_text("body")
    (console.study.path / "zebra").write_text("2")
    expect(page.locator("#success")).to_be_hidden()
    page.click("#again")
    page.click("#success")
    reach(page, "ready")
    assert [entry["ending"] for entry in console.recorded("stop")] == ["files changed", "stopped"]


def test_an_open_page_shows_the_statements_as_amended(console):
    console.open()
    page = console.page()
    page.get_by_label("Exposure is locked.").check()
    console.kill()
    edit(console.study.path / "protocol.toml", "Exposure is locked.", "The lens is clean.")
    console.study.amend("Another statement.")
    console.open()
    expect(page.locator("#statements")).to_have_text("The lens is clean.")
    expect(page.get_by_label("The lens is clean.")).not_to_be_checked()
    begin(page)
