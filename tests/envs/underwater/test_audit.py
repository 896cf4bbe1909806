import pytest

from robotrial import audit
from robotrial.envs.underwater import SUITE


@pytest.mark.parametrize("name", SUITE)
def test_each_task_passes_every_check(name):
    result = audit(name)
    assert [check for check in result.checks if check.status != "pass"] == []
