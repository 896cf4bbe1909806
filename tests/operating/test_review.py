"""Recordings as evidence, and a second judge's review of them."""

import asyncio
import shutil
from collections import Counter

import httpx
import imageio_ffmpeg
import pytest

from robotrial import EvidenceError, InputError, Study
from robotrial.console.review_app import make_app
from robotrial.evidence.folder import Folder
from robotrial.operator import recordings
from robotrial.operator.desk import Judgement, open_desk
from robotrial.operator.review import open_review
from toy_study import entries, forge

PROTOCOL = """
format = 1
title = "Mugs"
[setup]
resets = "1-10"
[factors.policy.aardvark]
[factors.policy.zebra]
[stages]
reach = "Near."
lift = "Up."
[operator]
rubric = "The mug stands on the coaster."
rubric_version = "1"
review_share = 0.3
[[claims]]
name = "zebra gets further"
compare = { policy = ["zebra", "aardvark"] }
metric = "progress"
supported_if = "estimate > 0.9"
refuted_if = "estimate <= 0.9"
"""


@pytest.fixture(scope="module")
def judged_once(tmp_path_factory):
    """The operator gives zebra every success. Each recording says whose it is."""
    folder = tmp_path_factory.mktemp("reviewed")
    (folder / "protocol.toml").write_text(PROTOCOL)
    Study(folder).freeze()
    with pytest.raises(InputError, match="every trial is judged"), open_review(Folder(folder)):
        pass
    with open_desk(Folder(folder)) as desk:
        desk.confirm("test")
        for ticket in desk.open_tickets():
            won = desk.history.current.trials[ticket.trial].condition
            video = folder / ".robotrial" / "video"
            video.write_text(f"GIF89a {won} {ticket.placement}")
            status = "success" if won else "failure"
            desk.record([Judgement(ticket.code, status, stages=2 * won, recording=video)])
    return folder


@pytest.fixture
def study(judged_once, tmp_path):
    return Study(shutil.copytree(judged_once, tmp_path / "study"))


def watch(review):
    """Whether the current recording is zebra's, and its placement."""
    return tuple(map(int, review.recording().read_text().split()[1:]))


def second_judge(study, answers):
    """Gives aardvark's recordings the first list of answers, and zebra's the second."""
    seen = []
    with open_review(Folder(study.path)) as review:
        while review.current is not None:
            seen.append(watch(review))
            review.judge(*answers[seen[-1][0]].pop())
    return seen


def test_the_frozen_share_is_the_same_placements_in_each_condition(study, judged_once, tmp_path):
    def agreeing():
        return [("failure", 0)] * 3, [("success",)] * 3

    seen = second_judge(study, agreeing())
    assert sorted(Counter(placement for _, placement in seen).values()) == [2, 2, 2]
    assert seen == second_judge(Study(shutil.copytree(judged_once, tmp_path / "copy")), agreeing())
    notes = " ".join(study.verdict().notes)
    assert "agreed with the operator on 6 of 6 outcomes" in notes
    assert "the verdict would be the same" in notes


def test_the_second_judges_stages_decide_a_claim_on_progress_again(study):
    second_judge(study, ([("failure", 1)] * 3, [("success",), ("unclear",), ("success",)]))
    results = study.verdict()
    notes = " ".join(results.notes)
    assert (results.verdict, results.claims[0].estimate) == ("supported", 1)
    assert "5 of 5 outcomes. Others that were drawn for review: 1 could not be told." in notes
    assert "the verdict would be refuted" in notes
    page = study.report().read_text("utf-8")
    assert page.count("failure after 1 stage") == 3
    assert page.index("the verdict would be refuted") < page.index("<dt>Frozen")
    assert study.verify().passed


def test_a_correction_that_follows_the_second_judge_does_not_raise_the_agreement(study):
    second_judge(study, ([("failure", 0)] * 3, [("success",)] * 2 + [("failure", 1)]))
    trial = next(
        e["trial"] for e in entries(study.path) if (e["kind"], e.get("stages")) == ("review", 1)
    )
    with open_desk(Folder(study.path)) as desk:
        desk.confirm("test")
        code = desk.ticket(trial, 1).code
        desk.withdraw(code, "The second judge is right.")
        desk.record([Judgement(code, "failure", stages=1)])
    assert "on 5 of 6 outcomes" in " ".join(study.verdict().notes)
    assert "2/3" in study.report().read_text("utf-8")


def test_only_the_last_answer_can_be_changed(study):
    with open_review(Folder(study.path)) as review:
        review.judge("success")
        second = watch(review)
        review.judge("success")
        review.go_back()
        assert watch(review) == second
        with pytest.raises(InputError, match="Only the last answer"):
            review.go_back()
        with pytest.raises(InputError, match="needs the last stage"):
            review.judge("failure")
        review.judge("unclear")
        assert review.done == 2
    ledger = entries(study.path)
    for again, message in [
        (ledger[-3], "a second time"),
        (ledger[-1] | {"recording": ledger[-3]["recording"]}, "not the recording of trial"),
    ]:
        forge(study.path, [*ledger, again])
        with pytest.raises(EvidenceError, match=message):
            study.status()


def test_an_altered_recording_fails_verify_and_is_not_shown(study):
    with open_review(Folder(study.path)) as review:
        path = review.recording()
        path.write_text("GIF89a another")
        with pytest.raises(EvidenceError, match="has changed"):
            review.judge("success")
    assert [c.name for c in study.verify().checks if path.name in c.detail] == ["recordings"]
    assert not study.verify().passed
    shutil.rmtree(path.parent)
    assert study.verify().passed


def test_the_second_judge_is_told_no_condition_code_or_first_judgement(study):
    async def sit(review):
        transport = httpx.ASGITransport(make_app(review, frozenset({"127.0.0.1"})))
        client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1/api")
        told = []
        while (view := (await client.get("view")).json()["view"])["state"] != "done":
            video = await client.get("recording", params={"turn": view["turn"]})
            answer = {"turn": view["turn"], "status": "unclear"}
            statuses = [(await client.post("judge", json=answer)).status_code for _ in range(2)]
            assert (statuses, video.content[:6]) == ([200, 409], b"GIF89a")
            video.headers.pop("content-length")
            told.append(({**view, "turn": 0, "done": 0, "last": 0}, dict(video.headers)))
        return told

    with open_review(Folder(study.path)) as review:
        told = asyncio.run(sit(review))
    assert told == told[:1] * 6


def test_a_stored_video_loses_its_location_and_title_and_keeps_its_frames(study, tmp_path):
    tags = ["-metadata", "location=+48.8584+002.2945/", "-metadata", "title=zebra"]
    writer = imageio_ffmpeg.write_frames(tmp_path / "a.mov", (16, 16), output_params=tags)
    writer.send(None)
    for shade in (0, 200):
        writer.send(bytes([shade]) * 768)
    writer.close()
    stored = study.path / recordings.store(Folder(study.path), tmp_path / "a.mov")
    for tag in (b"zebra", b"48.8584"):
        assert (tag in (tmp_path / "a.mov").read_bytes(), tag in stored.read_bytes()) == (
            True,
            False,
        )
    before, after = (list(imageio_ffmpeg.read_frames(p))[1:] for p in (tmp_path / "a.mov", stored))
    assert (len(after), after) == (2, before)


def test_the_report_shows_recordings_that_fit_and_links_to_the_rest(judged_once, tmp_path):
    study = Study(shutil.copytree(judged_once, tmp_path / "copy"))
    page = study.report().read_text()
    assert page.count('src="data:image/gif;base64,') == page.count('href="./recordings/') == 10
    assert "data:image" not in study.report(film=False).read_text()
    shutil.rmtree(study.path / "recordings")
    assert "./recordings/" not in study.report().read_text()
