"""Results and plans in a notebook's cell."""

import polars as pl

from robotrial import plan, score


def test_results_show_their_tables_and_figures_and_keep_names_as_text():
    names = ["<b>a</b>"] * 10 + ["b"] * 10
    html = score(
        pl.DataFrame({"policy": names, "success": [True] * 13 + [False] * 7})
    )._repr_html_()
    assert all(part in html for part in ("<table>", "<figure", "3/10", "&lt;b&gt;a"))
    assert not any(part in html for part in ("<b>a", "<body", ":root", "\nhtml {", "\nbody {"))


def test_a_plan_shows_its_tables_and_a_drawn_curve():
    found = plan(0.5, 0.75)
    html = found._repr_html_()
    assert all(
        part in html for part in ("<table>", "data:image/png", f"{found.trials_per_arm} trials")
    )
    assert "is the target" in str(found)
    assert "is the target" not in html
