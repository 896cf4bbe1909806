"""`console --lan` between two hosts: network namespaces of the test's own, joined by one cable and
by nothing else."""

import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from browsing import CHROMIUM, begin, chromium, needs_chromium, reach
from robotrial import Study
from toy_study import entries

ROBOT, PHONE = "192.168.77.1", "192.168.77.2"
HOLD = ["sh", "-c", "echo; exec cat"]  # Keeps a namespace until its input closes.

pytestmark = needs_chromium


def inside(holder, *namespaces):
    return ["nsenter", f"--target={holder.pid}", "--preserve-credentials", "--user", *namespaces]


@pytest.fixture
def hosts():
    """The words that run a command on the robot's computer, and those for the phone."""
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("It needs Linux's unshare, nsenter and ip.")
    with ExitStack() as stack:

        def hold(*words):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            holder = stack.enter_context(subprocess.Popen([*words, *HOLD], **pipes))
            if not holder.stdout.readline():
                pytest.skip("This machine does not let the test make network namespaces.")
            return holder

        robot = hold("unshare", "--map-root-user", "--net")
        phone = hold(*inside(robot), "unshare", "--net")
        on_robot, on_phone = inside(robot, "--net"), inside(phone, "--net")
        cable = f"ip link add lan type veth peer name lan netns {phone.pid}"
        if subprocess.run([*on_robot, *cable.split()]).returncode:
            pytest.skip("This machine does not let the test join network namespaces.")
        for host, address in ((on_robot, ROBOT), (on_phone, PHONE)):
            for step in (f"address add {address}/24 dev lan", "link set lan up", "link set lo up"):
                subprocess.run([*host, "ip", *step.split()], check=True)
        yield on_robot, on_phone


def test_a_phone_on_the_network_needs_the_token_and_nothing_else(hosts, tmp_path):
    on_robot, on_phone = hosts
    rules = {"rubric": "It works.", "rubric_version": "1", "confirm": ["Exposure is locked."]}
    study = Study.create(tmp_path / "study", title="Mugs", setup={"resets": "1-2"}, operator=rules)
    study.freeze()
    phone = tmp_path / "phone"
    phone.write_text(f'#!/bin/sh\nexec {shlex.join([*on_phone, CHROMIUM])} "$@"\n')
    phone.chmod(0o755)
    command = [*on_robot, sys.executable, "-m", "robotrial", "console", study.path, "--lan"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as console:
        try:
            url = next(line for line in console.stdout if line.startswith("Console: ")).split()[1]
            address, token = url.split("#")
            assert address == f"http://{ROBOT}:8420/"
            with chromium(phone, ROBOT) as browser:
                for guess in ("", f"#{token[:-1]}"):
                    stranger = browser.new_page()
                    stranger.goto(address + guess)
                    expect(stranger.locator("#warning")).to_contain_text("Scan the console's QR")
                    assert "It works." not in stranger.content()
                    stranger.close()
                page = browser.new_page(viewport={"width": 390, "height": 664})
                page.goto(url)
                begin(page)
                page.click("#start")
                reach(page, "running")

                subprocess.run([*on_phone, "ip", "link", "set", "lan", "down"], check=True)
                page.click("#stop")
                expect(page.locator("#warning")).to_contain_text("may still be moving")
                subprocess.run([*on_phone, "ip", "link", "set", "lan", "up"], check=True)
                reach(page, "stopped")
                page.click("#success")
                reach(page, "ready")
        finally:
            console.send_signal(signal.SIGINT)
        assert "1 of 2 trials are done" in console.stdout.read()
    kinds = [entry["kind"] for entry in entries(study.path)]
    assert kinds == ["freeze", "sitting", "start", "stop", "judgement"]
