from dataclasses import replace

import pytest

from robotrial.analysis.results import ONE_START, Verdict
from robotrial.report import Dossier, results_text
from robotrial.report.findings import reading
from robotrial.report.methods import methods
from robotrial.report.outline import outline


def top(results, dossier=None):
    """The headline and what stands beside it, with ASCII minus signs."""
    summary = outline(results, dossier or Dossier(title="")).summary
    return [f"{p.lead} {p.text}".strip().replace("\N{MINUS SIGN}", "-") for p in summary]


@pytest.mark.parametrize(
    ("new", "old", "rule", "shown"),
    [
        (80, 40, "lower > 0 and estimate >= 0.10", "new is better than old, estimated at +44.4"),
        (80, 40, "not (lower <= 0 or estimate < 0.10)", "new is better than old,"),
        (80, 40, "lower > 0.10", "new is at least 10 points better than old,"),
        (80, 40, "lower > 0.25 or lower > 0.125", "new is at least 12.5 points better than old,"),
        (80, 40, "lower > 0.01", "new is at least 1 point better than old,"),
        (80, 40, "lower > -0.01 and upper < 0.9", "is above -1 point and below +90 points,"),
        (80, 40, "lower >= 0", "new is no worse than old,"),
        (80, 78, "lower > -0.15", "new is at most 15 points worse than old,"),
        (40, 80, "upper < 0", "new is worse than old, estimated at -44.4"),
        (40, 80, "upper < -0.1", "new is at least 10 points worse than old,"),
        (40, 80, "upper < 0.05", "new is at most 5 points better than old,"),
        (40, 80, "lower > 0 or upper < 0", "new is worse than old,"),
        (80, 40, "lower > 0 or upper < 0", "new is better than old,"),
        (80, 80, "lower > -0.2 and upper < 0.2", "is above -20 points and below +20 points,"),
    ],
)
def test_support_is_worded_by_what_the_rule_shows(duel, new, old, rule, shown):
    headline = top(duel(new, old, rule, f"not ({rule})"))[0]
    assert headline.startswith("Supported: ")
    assert shown in headline
    assert f"{new}/90 vs {old}/90" in headline


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("estimate >= 0.10", "on the estimate alone"),
        ("lower > 0 or estimate >= 0.10", "sets no bound"),
        ("upper > 0.10", "sets no bound"),
    ],
)
def test_a_rule_that_leaves_the_interval_free_shows_no_advantage(duel, rule, words):
    headline = top(duel(80, 40, rule, f"not ({rule})"))[0]
    assert words in headline
    assert "better" not in headline


def test_a_numeric_metric_is_lower_not_better(duel):
    text = results_text(duel(80, 40, "upper < 0", "lower > 0", metric="steps", name="faster"))
    assert "mean steps is lower for new than for old" in text
    assert "better" not in text
    assert "worse" not in text


def test_a_rate_claim_gives_the_bound_of_its_rule(duel):
    results = duel(85, 40, "lower > 0.8", "upper < 0.8", compare={}, where={"policy": "new"})
    assert "the success rate of new is above 80%, estimated at 94.4%" in top(results)[0]


def test_refuted_and_inconclusive_both_read_not_supported(duel):
    refuted, inconclusive = duel(45, 45), duel(48, 45, "lower > 0", "upper < 0")
    assert top(refuted)[0].startswith("Not supported (refuted): ")
    assert top(inconclusive)[0].startswith("Not supported (inconclusive): ")
    assert "Study the grasp." in results_text(refuted)
    assert "Study the grasp." not in results_text(inconclusive)


def test_an_interval_with_zero_has_the_detectable_effect_beside_it(duel):
    results = duel(45, 45)
    assert "does not show that there is no difference" in top(results)[2]
    assert f"{100 * results.claims[0].detectable:.1f} points" in top(results)[2]


def test_a_deciding_lower_end_does_not_read_as_zero(duel):
    results = duel()
    narrow = replace(results, claims=(replace(results.claims[0], lower=0.0002),))
    assert "interval +0.02 to" in top(narrow)[0]


def test_several_claims_are_counted_and_the_refuted_one_is_named(study):
    assert "all 7 claims" in top(*study("drawer"))[0]
    assert '1 is refuted ("better without latency")' in top(*study("two by two"))[0]


def test_the_result_without_errors_stands_beside_the_headline(study):
    headline, beside, warning = top(*study("errors"))
    assert "+5.4 points" in headline
    assert "30 errors" in beside
    assert "463/470" in beside
    assert warning.startswith("The conclusion depends on the errors")


def test_errors_that_change_nothing_bring_no_warning(cell, analysed):
    cells = [cell(10, 90, errors=1, policy="a"), cell(80, 90, policy="b")]
    assert len(top(analysed(cells, "exploratory", errors="failures"))) == 2


def test_the_original_verdict_stays_the_headline_after_an_amendment(study):
    headline, _, _, amended, history = top(*study("amended"))
    assert headline.startswith("Not supported (refuted)")
    assert amended.startswith("As amended after outcomes existed, supported")
    assert "1 amendment and 1 early look" in history


@pytest.mark.parametrize("mode", ["progress", "pilot"])
def test_no_verdict_is_shown_before_the_study_is_done(duel, mode):
    text = results_text(replace(duel(), mode=mode)).lower()
    assert "supported" not in text.replace("supported if", "")
    assert "better" not in text


def test_a_study_without_claims_only_describes(cell, analysed):
    results = analysed([cell(80, 90, policy="a"), cell(10, 90, policy="b")])
    assert top(results)[0].startswith("No claims, so no verdict")
    assert "support" not in results_text(results).lower()


def test_a_rate_from_some_of_the_trials_says_so(cell, analysed):
    results = analysed([cell(2, 3, pending=1, policy="DP")], "exploratory")
    assert top(results)[1].startswith("Incomplete")
    assert "2/2 (so far)" in results_text(results)


def test_withheld_outcomes_are_not_reported_as_no_trials(duel):
    text = results_text(replace(duel(mode="progress"), cells=(), contrasts=()))
    assert "the study is incomplete" in text
    assert not any(character.isdigit() for character in text.split("Caveats")[0])


def test_a_post_hoc_claim_is_set_apart_from_the_amended_verdict(duel):
    results = duel()
    added = replace(duel(45, 45).claims[0], name="added", post_hoc=True)
    amended = replace(results, claims=(*results.claims, added))
    line = top(replace(results, amended=amended))[1]
    assert line.startswith("As amended after outcomes existed, supported: new is better")
    assert 'The post hoc claim "added" is not supported (refuted).' in line


def test_unfinished_amended_trials_are_marked_beside_a_finished_study(duel):
    text = results_text(replace(duel(), amended=duel(mode="progress", pending=10)))
    assert text.startswith("Supported: ")
    assert "Success by condition, as amended [Progress report, no verdict]" in text


def test_a_progress_report_gives_no_amended_verdict_either(duel):
    results = replace(duel(mode="progress", pending=10), amended=duel())
    assert "verdicts" not in str(outline(results, Dossier(title="")))
    assert "better" not in results_text(results)


def test_the_one_comparison_among_supported_claims_is_in_the_headline(duel):
    results = duel()
    control = duel(68, 45, "upper < 0.1", "lower > 0.1", compare={}, where={"policy": "nothing"})
    headline = top(replace(results, claims=(*control.claims, *results.claims)))[0]
    assert "both claims meet their rules for support, and new is better than old" in headline


def test_a_name_that_gives_the_sides_in_the_other_order_gets_the_subtraction_added(duel):
    assert "old trails new (new minus old)" in results_text(duel(name="old trails new"))
    assert "(new minus old)" not in results_text(duel(name="new beats old"))


def changed(results, **fields):
    """With other fields in its one claim, whose verdict is then the study's."""
    claim = replace(results.claims[0], **fields)
    return replace(results, claims=(claim,), verdict=claim.verdict)


def test_the_verdict_says_what_limits_it(duel):
    results = changed(duel(80, 40), labels=(ONE_START,), differs_in=("max_steps", "env_args"))
    limits = (
        "; the result holds for this one start; the sides also differ in max_steps and env_args."
    )
    assert top(results)[0].endswith(limits)
    assert reading(results.claims[0]).endswith(limits)


@pytest.mark.parametrize("verdict", [Verdict.INCONCLUSIVE, Verdict.INVALID])
def test_a_verdict_that_overrides_the_rules_gives_its_reason_and_no_conclusion(duel, verdict):
    results = changed(duel(80, 40), verdict=verdict, detail="It broke. Mend it.")
    for text in (top(results)[0], reading(results.claims[0])):
        assert text.endswith(". It broke. Mend it.")
        assert not any(words in text for words in ("better", "meets"))


def test_the_methods_say_when_trials_were_clustered(duel):
    plain, sentence = duel(80, 40), "same start were counted as one cluster"
    assert sentence not in methods(plain, Dossier(title=""))
    assert sentence in methods(changed(plain, clustered_by=("start",)), Dossier(title=""))


def test_an_invalid_claim_draws_nothing_from_its_estimate(duel):
    (headline,) = top(changed(duel(45, 45), verdict=Verdict.INVALID, detail="It broke."))
    assert "45/90" not in headline
