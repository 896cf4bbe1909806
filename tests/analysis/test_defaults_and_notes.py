import pytest

from robotrial.protocol.schema import Contrast


def names(results):
    return [contrast.name for contrast in results.contrasts]


def test_default_contrasts_are_later_minus_earlier_in_each_task_then_on_average(build):
    cells = [build.cell(f"task={t} {p}", "10") for t in "xy" for p in ("native", "ee")]
    results = build.results(*cells)
    assert names(results) == [f"ee minus native, {place}" for place in ("x", "y", "task average")]
    first = results.contrasts[0]
    assert first.first == {"task": "x", "policy": "ee"}
    assert first.second == {"task": "x", "policy": "native"}


def test_the_sign_can_be_turned(build):
    cells = build.cell("a", [(17, 20)]), build.cell("b", [(11, 20)])
    assert build.results(*cells, first_minus_second=True).contrasts[0].estimate == 0.3


@pytest.mark.parametrize(("levels", "count"), [(1, 0), (3, 3), (5, 10), (6, 5), (40, 39)])
def test_many_levels_are_compared_with_the_first_only(build, levels, count):
    results = build.results(*(build.cell(f"task=x p{i}", [(1, 2)]) for i in range(levels)))
    assert len(results.contrasts) == count
    assert levels < 6 or {c.second["policy"] for c in results.contrasts} == {"p0"}
    assert results.averages == ()


def test_a_study_gets_only_the_defaults_that_its_claims_leave(build):
    cells = [build.cell(f"{p} lag={lag}", "10") for p in "ab" for lag in ("0", "1", "2")]
    claims = [build.claim(compare={"policy": ["a", "b"]}, where={"lag": "1"})]
    results = build.results(*cells, mode="confirmatory", claims=claims)
    assert names(results) == ["a minus b, 0", "a minus b, 2"]
    asked = [Contrast(name="mine", compare={"lag": ["2", "0"]})]
    assert names(build.results(*cells, mode="confirmatory", contrasts=asked)) == ["mine"]


def test_a_plain_rate_has_no_caveats(build):
    assert build.results(build.cell("a", "1101", distinct_starts=4)).notes == ()


@pytest.mark.parametrize(
    ("rows", "fields", "note"),
    [
        ("111 111 111", {}, "bootstrap has zero width"),
        ("110 101 011", {"keys": "ppq"}, "same checkpoint"),
        ([(1, 3), (2, 3), (1, 3)], {}, "counts only"),
        (["10" * 1001] * 3, {}, "reset patterns"),
    ],
)
def test_a_caveat_appears_alone_where_it_applies(build, rows, fields, note):
    (found,) = build.results(build.cell("a", rows, **fields)).notes
    assert note in found


def test_pending_resets_are_not_taken_for_repeated_starts(build):
    (note,) = build.results(build.cell("a", "10..", distinct_starts=2)).notes
    assert note.startswith("Incomplete")


@pytest.mark.parametrize("policies", ["ab", "abc"])
def test_pairing_and_multiplicity_are_stated(build, policies):
    notes = " ".join(
        build.results(*(build.cell(p, "10") for p in policies), pairing="starts").notes
    )
    assert "recorded start states" in notes
    assert ("multiple comparisons" in notes) == (len(policies) > 2)
