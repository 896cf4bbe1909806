import pytest

from robotrial.analysis.results import ClaimResult, Verdict
from robotrial.errors import InputError

RULES = {
    "supported": ("estimate >= 0.5", "estimate < 0.5"),
    "refuted": ("estimate > 0.5", "estimate <= 0.5"),
    "inconclusive": ("lower > 0.5", "upper < 0.5"),
}


def audit(verdict):
    shape = {"kind": "audit", "first": {}, "second": None, "estimate": None}
    return ClaimResult(name="audit", verdict=verdict, supported_if="", refuted_if="", **shape)


def test_a_tie_with_the_rule_is_exact(build):
    rules = "lower > 0 and estimate >= 0.10", "lower <= 0 or estimate < 0.05"
    claims = [build.claim(*rules, compare={"policy": ["a", "b"]})]
    cells = build.cell("a", [(90, 90)]), build.cell("b", [(81, 90)])
    results = build.results(*cells, mode="confirmatory", claims=claims)
    assert (results.verdict, results.claims[0].estimate) == ("supported", 0.1)


def test_a_tie_is_exact_in_an_average_and_at_an_end(build):
    cells = [build.cell(f"task={k}", [(k, 10)]) for k in (1, 2, 3)]
    claims = [build.claim("estimate == 0.2", "estimate != 0.2")]
    assert build.results(*cells, mode="confirmatory", claims=claims).verdict == "supported"
    claims = [build.claim("lower == 0.025", "lower != 0.025")]
    results = build.results(build.cell("a", "1"), mode="confirmatory", claims=claims)
    assert results.verdict == "supported"


@pytest.mark.parametrize(
    ("verdicts", "other", "expected"),
    [
        (["supported", "supported"], "10", "supported"),
        (["supported", "inconclusive"], "10", "inconclusive"),
        (["inconclusive", "refuted"], "10", "refuted"),
        (["refuted"], "1.", "incomplete"),
        (["supported"], "1E", "incomplete"),
        ([], "10", None),
    ],
)
def test_the_studys_verdict_follows_its_claims_and_all_its_cells(build, verdicts, other, expected):
    claims = [build.claim(*RULES[verdict], where={"policy": "a"}) for verdict in verdicts]
    cells = build.cell("a", "10"), build.cell("b", other)
    results = build.results(*cells, mode="confirmatory", claims=claims)
    assert [claim.verdict for claim in results.claims] == verdicts
    assert results.verdict == expected


@pytest.mark.parametrize("verdict", list(Verdict))
def test_audits_come_first_and_count(build, verdict):
    options = {"claims": [build.claim(*RULES["supported"])], "audits": [audit(verdict)]}
    results = build.results(build.cell("a", "10"), mode="confirmatory", **options)
    assert [claim.name for claim in results.claims] == ["audit", "it holds"]
    assert results.verdict == verdict


@pytest.mark.parametrize(("mode", "verdict"), [("progress", "incomplete"), ("pilot", None)])
def test_an_early_look_or_a_pilot_estimates_but_decides_nothing(build, mode, verdict):
    options = {"claims": [build.claim(*RULES["supported"])], "audits": [audit(Verdict.SUPPORTED)]}
    results = build.results(build.cell("a", "10"), mode=mode, **options)
    assert {claim.verdict for claim in results.claims} == {"incomplete"}
    assert (results.verdict, results.claims[1].estimate) == (verdict, 0.5)


@pytest.mark.parametrize("mode", ["confirmatory", "exploratory"])
def test_a_claim_is_not_decided_on_part_of_its_trials(build, mode):
    claims = [build.claim(*RULES["supported"])]
    (claim,) = build.results(build.cell("a", "11."), mode=mode, claims=claims).claims
    assert claim.verdict == "incomplete"


def test_bad_arguments_are_refused(build):
    cell = build.cell("act", "11")
    with pytest.raises(InputError, match='Did you mean "confirmatory"'):
        build.results(cell, mode="confirm")
    with pytest.raises(InputError, match='Did you mean "act"'):
        build.results(cell, claims=[build.claim(where={"policy": "ACT"})])
    with pytest.raises(InputError, match="both hold"):
        build.results(cell, claims=[build.claim("estimate > 0", "upper > 0")])
