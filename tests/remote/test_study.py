"""A study against a server, from freeze to replay."""

import itertools

import numpy as np
import pytest

import toy_study
from robotrial import EvidenceError, InputError, Study

KEY = "s3cret-key-0123456789"
PROTOCOL = """\
format = 1
title = "Served"

[setup]
env = "line.py:Line"
resets = "1000-1011"
max_steps = 20
policy = "{url}"

[setup.policy_args]
api_key_env = "POLICY_KEY"
observation.state = "observation[0:1]"
"""


def test_a_study_survives_faults_stops_at_a_new_model_and_replays_alone(
    start, tmp_path, monkeypatch
):
    monkeypatch.setenv("POLICY_KEY", KEY)
    server, sessions, model = start("vla-eval"), itertools.count(), {"step": 1}
    server.metadata = lambda: {"session": next(sessions), "client": KEY, **model}
    folder = toy_study.write(tmp_path / "study", protocol_toml=PROTOCOL.format(url=server.url))
    study = Study(folder)
    with pytest.raises(InputError, match=r"whatever it observes.*open_loop = true"):
        study.freeze()
    server.answer = lambda seen, _: np.float32([1 - 1e-3 * np.tanh(seen["state"][0]) ** 2])
    assert any("cannot be seeded" in note for note in study.freeze().notes)

    episodes = itertools.count()

    def trouble(_, socket):
        if (episode := next(episodes)) == 0:
            socket.send(f"{KEY} is over its quota")
        model["step"] = 2 if episode == 2 else 1

    server.on_start = trouble
    with pytest.raises(EvidenceError, match="step was 1 and is 2"):
        study.run(workers=1, progress=False)
    assert "<key> is over its quota" in (folder / "trials.jsonl").read_text()

    model["step"], server.on_start = 1, lambda *_: None
    server.log.clear()
    study.run(workers=2, progress=False)
    marks = [kind for kind, _ in server.log if kind != "observation"]
    assert marks == ["episode_start", "episode_end"] * 10
    assert set(study.trials()["status"]) == {"success"}

    assert ("blind_server", "pass") in [(c.name, c.status) for c in study.verdict().checks]
    study.report()
    assert "cannot be seeded" in (folder / "report.html").read_text(encoding="utf-8")
    assert not any(KEY.encode() in p.read_bytes() for p in folder.rglob("*") if p.is_file())
    monkeypatch.delenv("POLICY_KEY")
    connections = len(server.headers)
    assert study.verify(replay=True).passed
    assert len(server.headers) == connections
