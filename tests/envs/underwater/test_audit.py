"""Short episodes keep the leak check quick: it disguises the object after each physics call."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation

from robotrial import audit
from robotrial.envs.underwater import SUITE

STEPS = 3


@pytest.mark.parametrize("name", SUITE)
def test_each_task_passes_every_check(name, request):
    image_size = 64 if "Button" in name else 0  # All six share the camera.
    if image_size:
        request.getfixturevalue("renderer")
    result = audit(name, {"max_episode_steps": STEPS, "image_size": image_size})
    others = {check.name: check.status for check in result.checks if check.status != "pass"}
    assert others == {"needs_feedback": "skipped"}, "No expert succeeds in so few steps."


def test_a_leak_through_this_plant_would_be_found():
    def leaky():
        env = gymnasium.make("robotrial/PullLever-v0", image_size=0, max_episode_steps=STEPS)
        data = env.unwrapped.data
        return TransformObservation(
            env, lambda seen: {"state": seen["state"] + np.float32(data.qvel[-1])}, None
        )

    checks = {check.name: check for check in audit(leaky).checks}
    assert "its velocity moves" in checks["no_privileged_leak"].detail
