"""The console as an operator meets it: the real command, and Chromium at the width of a phone."""

import io
import json
import os
import re
import select
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from PIL import Image
from playwright.sync_api import expect

from browsing import chromium, needs_chromium
from toy_study import entries

SECRET = re.compile("aardvark|zebra|noonday|twilight|Mugs|one policy is better")
MARKUP = "<img src=x onerror=alert(1)>"
# The robot tells the test, as an operator would see it, whether it succeeds.
ROBOT = "echo {policy} {light}; exec 3>seen; echo {policy} >&3; exec sleep 600"

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def context(browser, tmp_path):
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True}
    with browser.new_context(**phone, record_har_path=tmp_path / "traffic.har") as context:
        # The page's clock moves only when told to, so a slow machine changes nothing.
        context.clock.install(time=0)
        context.clock.pause_at(3600)
        yield context


@pytest.fixture
def console():
    started = []

    def start(study, *options):
        process = subprocess.Popen(
            [sys.executable, "-m", "robotrial", "console", study.path, *map(str, options)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        started.append(process)
        process.said = ""
        for line in process.stdout:
            process.said += line
            if line.startswith("Console: "):
                return process, line.split()[1]
        raise AssertionError(process.said)

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


def reach(page, state):
    """Wait for the state, then let the rest that follows every change go by."""
    expect(page.locator("body")).to_have_attribute("data-state", state)
    page.clock.fast_forward(700)


def poll_until(page, selector):
    for _ in range(3000):
        if page.locator(selector).is_visible():
            return
        page.clock.fast_forward(1000)
    raise AssertionError(f"{selector} never showed.")


def begin(page, then):
    reach(page, "confirm")
    expect(page.locator("#confirm")).to_be_disabled()
    page.get_by_label("Exposure is locked.").check()
    page.tap("#confirm")
    reach(page, then)


def run(page, study):
    """Returns the pipe that the robot holds open, and the outcome that it deserves."""
    seen = study.path / "seen"
    seen.unlink(missing_ok=True)
    os.mkfifo(seen)
    poll_until(page, "#start:enabled")
    page.keyboard.press("Space")
    reach(page, "running")
    robot = seen.open("rb", buffering=0)
    return robot, {b"zebra\n": "success", b"aardvark\n": "failure"}[robot.readline()]


def has_stopped(robot):
    with robot:
        return bool(select.select([robot], [], [], 60)[0]) and robot.read() == b""


def photo_with_a_place():
    exif, content = Image.Exif(), io.BytesIO()
    exif[270] = "at home"
    Image.new("RGB", (3000, 60)).save(content, "JPEG", exif=exif)
    return {"name": "fault.jpg", "mimeType": "image/jpeg", "buffer": content.getvalue()}


def test_a_two_by_two_study_goes_from_freeze_to_verdict_blind(
    operated_study, tmp_path, console, context
):
    study = operated_study(
        tmp_path / "study",
        ('"1-4"', f'"1-2"\nlaunch = ["sh", "-c", "{ROBOT}"]'),
        ("on the coaster.", f"on the coaster. {MARKUP}"),
    )
    first, url = console(study, "--port", 0)
    faults, page = [], context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(url)
    begin(page, "ready")
    expect(page.locator("#rubric")).to_contain_text(MARKUP)
    expect(page.locator("#version")).to_have_text("Rubric, version 2")
    expect(page.locator("#nuisances")).to_have_text("day: Mon")

    # An exclusion stops the robot before it asks for its reason.
    robot, _ = run(page, study)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for button in ("#success", "#failure", "#exclude", "#stop"):
        expect(page.locator(button)).to_be_in_viewport(ratio=1)
    page.tap("#exclude")
    reach(page, "stopped")
    assert has_stopped(robot)
    page.get_by_label("harness crash").check()
    page.locator("#happened").press_sequentially("usb fell off")  # U, S and F are keys elsewhere.
    page.set_input_files("#photo", photo_with_a_place())
    page.tap("#submit")
    reach(page, "ready")
    expect(page.locator("#code")).to_contain_text("T001R1-")

    # A slip, tapped twice, and undone.
    robot, outcome = run(page, study)
    page.dblclick("#failure" if outcome == "success" else "#success")
    expect(page.locator("#code")).to_contain_text("T002-")
    page.keyboard.press("Space")  # Too soon to be meant.
    assert has_stopped(robot)
    reach(page, "ready")
    page.keyboard.press("u")
    reach(page, "stopped")
    page.tap(f"#{outcome}")
    reach(page, "ready")

    # A reload, then a killed server, with the robot running.
    robot, outcome = run(page, study)
    assert page.is_disabled("#annotate")
    page.reload()
    reach(page, "running")
    first.kill()
    assert has_stopped(robot)
    poll_until(page, "#warning")
    second, _ = console(study, "--port", urlsplit(url).port)
    poll_until(page, "#sitting")
    begin(page, "interrupted")
    expect(page.locator("#trouble")).to_contain_text("went down during this trial")
    page.keyboard.press("n")
    page.fill("#note", MARKUP)
    page.tap("#submit")
    expect(page.locator("#noted")).to_contain_text(MARKUP)
    page.reload()
    reach(page, "interrupted")
    page.tap(f"#{outcome}")
    reach(page, "ready")

    for state in ["ready"] * 5 + ["done"]:
        robot, outcome = run(page, study)
        page.keyboard.press(outcome[0])
        reach(page, state)
        assert has_stopped(robot)
    expect(page.locator("#count")).to_have_text("8 of 8 trials are done")
    context.close()
    traffic = json.loads((tmp_path / "traffic.har").read_text(encoding="utf-8"))["log"]["entries"]
    assert all(e["request"]["url"].removeprefix("blob:").startswith(url) for e in traffic)
    heard = [json.dumps(exchange["response"]) for exchange in traffic]
    second.send_signal(signal.SIGINT)
    said = first.said + first.stdout.read() + second.said + second.stdout.read()
    assert (second.wait(), "Next: robotrial verdict" in said, faults) == (0, True, [])
    assert sum("rubric_version" in text for text in heard) > 20
    assert not SECRET.search(" ".join([*heard, said]))
    assert SECRET.search((study.path / ".robotrial" / "console.log").read_text())

    ledger = entries(study.path)
    kinds = [entry["kind"] for entry in ledger]
    assert [*map(kinds.count, ("sitting", "start", "judgement", "correction"))] == [2, 9, 10, 1]
    assert [entry["note"] for entry in ledger if entry.get("note")] == ["usb fell off", MARKUP]
    (photo,) = (study.path / "photos").iterdir()
    assert b"at home" not in photo.read_bytes()
    results = study.verdict()
    assert (results.verdict, results.claims[0].estimate) == ("supported", 1)
    assert study.verify().passed


def test_two_tabs_behind_a_token_record_one_outcome(operated_study, tmp_path, console, context):
    study = operated_study(tmp_path / "study", ("[operator]", "[operator]\ntime_limit_s = 300"))
    process, url = console(study, "--lan", "--address", "127.0.0.1", "--port", 0)
    assert "█" in process.said
    phone = context.new_page()
    phone.goto(url)
    begin(phone, "ready")
    phone.tap("#start")
    reach(phone, "running")
    laptop = context.new_page()
    laptop.goto(url.partition("#")[0])
    expect(laptop.locator("#warning")).to_contain_text("Scan the console's QR code")
    laptop.goto(url)
    poll_until(laptop, "#failure:enabled")

    laptop.route("**/api/view", lambda route: route.abort())
    poll_until(laptop, "#warning")
    expect(laptop.locator("#limit")).to_have_text("of 5:00")
    laptop.clock.fast_forward(300_000)
    expect(laptop.locator("#limit")).to_have_text("Time is up")
    phone.keyboard.press("s")
    reach(phone, "ready")
    laptop.click("#failure")
    expect(laptop.locator("#error")).to_contain_text("out of date")
    expect(laptop.locator("#receipt")).to_contain_text(": success")
    assert [entry["status"] for entry in entries(study.path) if "status" in entry] == ["success"]
