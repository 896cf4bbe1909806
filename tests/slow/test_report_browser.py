"""A fresh latency report, and those with awkward names, as a reader meets them in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from browsing import chromium, needs_chromium
from robotrial import Study, score
from robotrial.report import Dossier, render_html

pytestmark = needs_chromium
PHONE, LAPTOP = {"width": 390, "height": 664}, {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def latency(tmp_path_factory):
    study = Study.new(tmp_path_factory.mktemp("report") / "latency", "latency")
    study.freeze()
    study.run(progress=False)
    # Neither the study's code nor a module that lies in its folder may run for the films.
    (study.path / "mujoco.py").write_text("raise SystemExit('The study folder was imported.')")
    study.report()
    return study


@pytest.fixture(params=[PHONE, LAPTOP], ids=["phone", "laptop"])
def page(browser, request):
    faults = []
    with browser.new_context(viewport=request.param, offline=True) as context:
        made = context.new_page()
        made.on(
            "request", lambda sent: re.match("file:|data:", sent.url) or faults.append(sent.url)
        )
        made.on("console", lambda message: faults.append(message.text))
        made.on("pageerror", faults.append)
        yield made
    assert not faults


def test_two_clicks_reach_any_failed_trial(latency, page):
    path = latency.path / "report.html"
    assert path.stat().st_size <= 10_000_000
    failed = latency.trials().filter(status="failure")["trial"].to_list()
    page.goto(path.as_uri())
    page.locator("header").get_by_role("link", name=f"{len(failed)} failed trials").click()
    rows = page.locator(".trials tbody tr:visible")
    assert sorted(map(int, rows.locator("th").all_inner_texts())) == sorted(failed)
    page.locator(f"#trial-{failed[-1]} th a").click()
    expect(page.locator("tr:target .plot").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_disagreement_plays_side_by_side(latency, page):
    page.goto((latency.path / "report.html").as_uri())
    page.get_by_role("link", name="Watch 10 episodes").click()
    scene = page.locator(".pair").first
    films = [scene.locator(f".{status} .film") for status in ("success", "failure")]
    left, right = (film.bounding_box() for film in films)
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]
    scene.get_by_role("slider").fill("0")
    starts = [film.screenshot() for film in films]
    scene.get_by_role("button", name="Play").click()
    expect(scene.locator("output")).to_have_text("step 100 of 100")
    expect(scene.locator(".cursor").first).to_have_attribute("transform", "translate(100)")
    assert all(film.screenshot() != start for film, start in zip(films, starts, strict=True))


def test_the_grid_leads_to_a_trial_that_the_filter_hides(latency, page):
    page.goto((latency.path / "report.html").as_uri() + "#failures")
    page.get_by_label("Condition").select_option("rtc, bursty")
    own = latency.trials().filter(status="failure", scheduler="rtc", latency="bursty")
    expect(page.locator(".trials tbody tr:visible")).to_have_count(len(own))
    page.locator("nav").get_by_role("link", name="By reset").click()  # A long grid is folded.
    page.locator(".band a.success").last.click()
    expect(page.locator("tr.success:target")).to_be_in_viewport()


def test_folds_open_without_the_script_and_in_print(latency, browser):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto((latency.path / "report.html").as_uri())
        page.locator("nav").get_by_role("link", name="Timeline").click()
        assert page.locator("#table-timeline").is_visible()
        assert not page.locator("#table-digests").is_visible()
        page.emulate_media(media="print")
        assert page.locator("#protocol").bounding_box()["height"] > 100
        assert not page.locator("nav").is_visible()


def test_long_names_leave_the_numbers_in_view(page, tmp_path):
    rows = (
        f"{'put_the_bowl_on_the_plate_' * 4}{task},{'Resnet18Backbone' * 4}{policy},{n},{n % 2}"
        for task in range(3)
        for policy in range(3)
        for n in range(4)
    )
    (tmp_path / "long.csv").write_text("\n".join(("task,policy,reset,success", *rows)))
    (tmp_path / "long.html").write_text(
        render_html(score(tmp_path / "long.csv"), Dossier(title="Long")), encoding="utf-8"
    )
    page.goto((tmp_path / "long.html").as_uri())
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    rights = "cells => cells.map(cell => cell.getBoundingClientRect().right - innerWidth)"
    assert max(page.locator("td.number, .value").evaluate_all(rights)) <= 0
    assert page.locator(".table").evaluate_all(
        "all => all.every(t => t.scrollWidth <= t.clientWidth)"
    )
