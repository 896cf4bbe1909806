"""A freeze knows a bundled part only by its id, so a change in what it does needs a new id."""

import pytest

from golden.cases import CASES, ENVIRONMENTS
from golden.values import Quantity, differences, record, recorded

RECORD = "python tests/golden/record.py"


@pytest.mark.parametrize(
    ("part_id", "case"), [(part_id, case) for part_id in CASES for case in CASES[part_id]]
)
def test_a_part_behaves_as_its_id_promises(part_id, case):
    golden = recorded(part_id).get(case)
    assert golden, f'{part_id} has no golden values for "{case}". Run `{RECORD} {part_id}`.'
    if changes := list(differences(CASES[part_id][case](), golden)):
        pytest.fail(
            f'{part_id} has changed in "{case}": {"; ".join(changes)}.\n'
            "Frozen studies rely on that id. Restore the behaviour, or give the part a new id in "
            "the table that src/robotrial/parts.py names, and record its values with "
            f"`{RECORD} NEW_ID`.",
            pytrace=False,
        )


@pytest.mark.parametrize("part_id", CASES)
def test_every_part_has_cases_and_none_was_dropped(part_id):
    assert CASES[part_id], f"Give {part_id} its cases in tests/golden/cases.py."
    assert recorded(part_id).keys() == CASES[part_id].keys()


def test_every_registered_environment_belongs_to_a_part():
    assert ENVIRONMENTS
    strays = [name for name, part_id in ENVIRONMENTS.items() if part_id is None]
    assert not strays, "Add their modules to PARTS in src/robotrial/envs/__init__.py."


def test_recording_adds_cases_and_never_replaces_one(tmp_path):
    record("toy-v0", {"old": lambda: {"x": Quantity(1)}}, tmp_path)
    changed = {"old": lambda: {"x": Quantity(2)}}
    with pytest.raises(FileExistsError, match="new id"):
        record("toy-v0", changed, tmp_path)
    record("toy-v0", changed | {"new": lambda: {"x": Quantity(3)}}, tmp_path)
    assert recorded("toy-v0", tmp_path) == {"old": {"x": [1]}, "new": {"x": [3]}}


@pytest.mark.parametrize("found", [{}, {"x": [1.2]}, {"x": [float("nan")]}, {"x": [1, 1]}])
def test_what_is_missing_or_beyond_its_tolerance_is_a_change(found):
    assert not list(differences({"x": Quantity([1.05], 0.1)}, {"x": [1]}))
    assert list(differences({key: Quantity(x, 0.1) for key, x in found.items()}, {"x": [1]}))
