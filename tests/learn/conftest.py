import sys

import numpy as np
import pytest

from robotrial.learn.dataset import Demonstration, write_episode, write_manifest


def _record(folder, demonstrations, validation=1):
    episodes = [write_episode(folder, demonstration) for demonstration in demonstrations]
    return write_manifest(
        folder,
        episodes,
        validation=validation,
        tried=[episode.reset for episode in episodes],
        driven_by="native",
        recording={"env": "made up"},
    )


def _noise(reset, steps=20):
    random = np.random.default_rng(reset)
    observations = {
        "image": random.integers(0, 256, (steps, 16, 16, 3), dtype=np.uint8),
        "state": random.normal(size=(steps, 3)).astype(np.float32),
    }
    commands = {"native": random.uniform(-1, 1, (steps, 2)), "ee": random.uniform(5, 6, (steps, 3))}
    return Demonstration(reset, observations, commands)


@pytest.fixture(scope="session")
def record():
    """Write demonstrations into a folder, of which the last is held out."""
    return _record


@pytest.fixture(scope="session")
def noise():
    """A demonstration of random images, states and commands in two interfaces."""
    return _noise


@pytest.fixture
def dataset(tmp_path):
    return _record(tmp_path / "demos", [_noise(reset) for reset in range(3)])


@pytest.fixture
def announced(monkeypatch):
    """The audit events raised from here on. A real hook could never be removed."""
    events = []
    monkeypatch.setattr(sys, "audit", lambda *event: events.append(event))
    return lambda: [name for event, *name in events if event == "robotrial.action_interface"]
