import shutil

import pytest

from robotrial import Study

TWO_BY_TWO = """
format = 1
title = "Mugs"
[setup]
resets = "1-4"
[factors.policy.aardvark]
[factors.policy.zebra]
[factors.light.noonday]
[factors.light.twilight]
[operator]
rubric = "The mug stands on the coaster."
rubric_version = "2"
confirm = ["Exposure is locked."]
blocked_by = { day = ["Mon", "Tue"] }
exclusions = ["harness crash", "off-template placement"]
[[claims]]
name = "one policy is better"
compare = { policy = ["zebra", "aardvark"] }
supported_if = "estimate > 0.9"
refuted_if = "estimate <= 0.9"
"""


@pytest.fixture(scope="session")
def operated_study(tmp_path_factory):
    """Freezes the 2 x 2 study that is run by hand, with replacements in its text, once each."""
    made = {}

    def frozen(folder, *replacements):
        if replacements not in made:
            text = TWO_BY_TWO
            for old, new in replacements:
                assert old in text
                text = text.replace(old, new)
            first = tmp_path_factory.mktemp("operated")
            (first / "protocol.toml").write_text(text, encoding="utf-8")
            Study(first).freeze()
            made[replacements] = first
        return Study(shutil.copytree(made[replacements], folder))

    return frozen


@pytest.fixture
def operated(operated_study, tmp_path):
    return operated_study(tmp_path / "study")
