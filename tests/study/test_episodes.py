"""The single trials of a report, its episodes, and what may be run to film them."""

import re
import shutil
from html import unescape

import pytest
from PIL import Image

from robotrial import InputError, Study
from robotrial.evidence.seal import seal_of
from robotrial.protocol.schema import Setup
from robotrial.running.filming import STRIP_FRAMES, strip_steps
from robotrial.study.episodes import _is_bundled
from toy_study import PROTOCOL, edit, write

FILM = '<img class="film"'


def listed(page, status):
    return set(map(int, re.findall(rf'<tr id="trial-(\d+)" class="{status}"', page)))


def numbers(study, status):
    return set(study.trials().filter(status=status)["trial"])


def test_a_report_lists_and_plots_every_trial_and_runs_nothing(finished, monkeypatch):
    monkeypatch.setattr("robotrial.study.episodes.run_jobs", None)
    page = finished.report().read_text()
    for status in ("success", "failure"):
        assert listed(page, status) == numbers(finished, status) != set()
    assert page.count('<div class="plots">') == page.count('" title="Reset ') == 40
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))
    assert FILM not in page
    assert seal_of(finished.path / "report.html").offers_films
    assert "robotrial replay" not in page


def test_the_plots_of_a_short_task_fill_their_width_beside_a_long_one(tmp_path):
    tasks = "[factors.task.short]\nmax_steps = 2\n[factors.task.long]\nmax_steps = 10\n[metrics"
    protocol = PROTOCOL.replace("max_steps = 10\n", "").replace("[metrics", tasks)
    study = Study(write(tmp_path, protocol_toml=protocol.replace("1019", "1002")))
    study.freeze()
    study.run(workers=1, progress=False)
    page = study.report(film=False).read_text()
    short = study.trials().filter(task="short")["trial"]
    assert len(short) == 6
    for number in short:
        points = re.search(rf'<tr id="trial-{number}".*?points="(.*?)"', page, re.DOTALL)[1]
        assert points.split()[-1].startswith("100,")


def test_films_are_made_once_and_shown_only_for_their_own_trial(finished, monkeypatch):
    page = finished.report(film=True).read_text()
    assert page.count(FILM) == page.count('id="episode-') == 10
    monkeypatch.setattr("robotrial.study.episodes.run_jobs", None)
    assert finished.report().read_text() == page
    assert FILM not in finished.report(film=False).read_text()
    first, second, *_ = sorted((finished.path / ".robotrial" / "films").iterdir())
    first.rename(first.with_name(first.name.replace(".webp", "0.webp")))
    second.write_text("<svg/>")
    assert finished.report().read_text().count(FILM) == 8
    monkeypatch.setattr("robotrial.study.episodes.MOST_BYTES", 1)
    assert FILM not in finished.report().read_text()


def test_a_copy_without_traces_offers_nothing_and_keeps_the_page_with_films(finished):
    whole = finished.report(film=True).read_text()
    shutil.rmtree(finished.path / "traces")
    (finished.path / "speed.txt").unlink()
    page = finished.report().read_text()
    assert (finished.path / "report.html").read_text() == whole
    assert not re.search("robotrial (replay|report)", page)
    assert listed(page, "failure") == numbers(finished, "failure")
    assert "<dt>Not verified</dt><dd>checkpoints, traces," in page
    with pytest.raises(InputError, match="without the folder traces/"):
        finished.replay_failures()


def test_an_environment_that_fails_to_film_still_gets_its_report(finished, monkeypatch, capsys):
    monkeypatch.setenv("TOY_TROUBLE", " ".join(f"{reset}=raise" for reset in range(1000, 1020)))
    page = finished.report(film=True).read_text()
    assert "could not be filmed on this machine" in page
    assert not re.search("robotrial (replay|report)", page)
    assert "the cable came loose" in capsys.readouterr().err


def test_a_large_study_lists_its_failures_first_and_says_what_it_leaves_out(finished, monkeypatch):
    failures = numbers(finished, "failure")
    for module in ("study.episodes", "report.trials"):
        monkeypatch.setattr(f"robotrial.{module}.MOST_TRIALS", len(failures) + 6)
    page = finished.report().read_text()
    assert listed(page, "failure") == failures
    assert len(listed(page, "success")) == 6
    assert f"lists {len(failures) + 6} of 40 trials" in page
    assert "of 40 trials, on the lowest resets" in page
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))


@pytest.mark.parametrize(
    ("keys", "is_bundled"),
    [
        ({"env": "robotrial/Drawer-v0"}, True),
        ({"env": "theirs:robotrial/Drawer-v0"}, False),
        ({"env": "robotrial/Drawer-v0", "seed_hook": "hook.py:seed"}, False),
        ({"env": "robotrial/Drawer-v0", "env_args": {"a": [{"from_env": "KEY"}]}}, False),
        ({"env": "CartPole-v1"}, False),
    ],
)
def test_only_robotrials_own_code_is_run_unasked(keys, is_bundled):
    assert _is_bundled(Setup(**keys)) is is_bundled


def test_a_film_runs_from_the_reset_to_the_last_step():
    for steps in range(400):
        shown = strip_steps(steps)
        assert (shown[0], shown[-1]) == (0, steps)
        assert len(set(shown)) == len(shown) <= STRIP_FRAMES


def test_replay_films_each_failure(finished, tmp_path):
    videos = finished.replay_failures(output=tmp_path / "failed")
    expected = {tmp_path / "failed" / f"trial-{n}.gif" for n in numbers(finished, "failure")}
    assert set(videos) == set((tmp_path / "failed").iterdir()) == expected
    with Image.open(videos[0]) as video:
        assert video.n_frames == 11


def test_an_amended_preregistration_opens_with_what_changed(frozen):
    edit(frozen.path / "protocol.toml", '"lower > 0"', '"estimate > 0"')
    made = frozen.amend("A looser rule.")
    page = unescape(frozen.report().read_text())
    parts = [
        "Amended:",
        made.ledger_digest,
        "A looser rule.",
        '-supported_if = "lower > 0"',
        "<h2>Conditions",
        "the estimate is above zero",
    ]
    positions = [page.index(part) for part in parts]
    assert positions == sorted(positions)
