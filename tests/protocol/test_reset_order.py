"""A look reads the first resets of each list, so paired conditions need one order."""

import pytest

from robotrial import InputError, Study

PROTOCOL = """
format = 1
title = "Orders"
[setup]
env = "CartPole-v1"
policy = "random"
success = "reward > 1"
[factors.policy.old]
resets = [1, 2, 3]
[factors.policy.new]
resets = [3, 2, 1]
"""


def test_the_same_resets_in_another_order_are_refused_only_with_looks(tmp_path):
    (tmp_path / "protocol.toml").write_text(PROTOCOL)
    assert Study(tmp_path).status().trials == 6
    (tmp_path / "protocol.toml").write_text(PROTOCOL + "[stopping]\nevery = 1\n")
    with pytest.raises(InputError, match="List them in one order"):
        Study(tmp_path).status()
