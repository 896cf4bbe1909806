import re
from dataclasses import replace

import pytest

from robotrial.analysis.results import Prerequisite
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import Contrast, Protocol
from robotrial.report import Preregistration
from robotrial.report.clauses import clauses
from robotrial.report.document import Figure, Table
from robotrial.report.figures import MOST_ROWS
from robotrial.report.outline import outline


def named(kind, results, dossier):
    return {b.name: b for b in outline(results, dossier).blocks if isinstance(b, kind)}


def records(table):
    headers = [column.header for column in table.columns]
    return [dict(zip(headers, row, strict=True)) for row in table.rows]


def test_every_condition_has_its_count_rate_interval_and_method(any_study):
    results, _ = any_study
    table = named(Table, *any_study)["conditions"]
    for cell, row in zip(results.cells, records(table), strict=True):
        assert row["Successes"].startswith(f"{cell.successes}/{cell.trials}")
        shown = re.findall(r"[\d.]+", f"{row['Rate']} {row['95% interval']}")
        true = [] if cell.mean is None else [cell.mean, cell.lower, cell.upper]
        assert [float(text) / 100 for text in shown] == pytest.approx(true, abs=0.000501)
        assert cell.why in " ".join(table.notes)


def test_names_of_tables_and_figures_are_unique(any_study):
    names = [(type(b), b.name) for b in outline(*any_study).blocks if isinstance(b, Table | Figure)]
    assert len(names) == len(set(names))


def test_an_incomplete_cell_is_missing_not_zero(study):
    row = records(named(Table, *study("progress"))["conditions"])[0]
    assert [row[key] for key in ("Rate", "95% interval", "SD")] == ["missing"] * 3
    drawn = named(Figure, *study("progress"))["conditions"].rows[0]
    assert (drawn.text, drawn.estimate, drawn.interval) == ("missing", None, None)


def test_a_zero_width_bootstrap_is_flagged(study):
    rows = records(named(Table, *study("drawer"))["conditions"])
    assert ["zero width" in row["Bootstrap (descriptive)"] for row in rows] == [False, *[True] * 3]


def test_an_average_counts_only_the_tasks_in_it(cell, analysed, study):
    roles = {"a": "primary", "b": "primary", "c": "post hoc"}
    cells = [cell(5, 10, task=task, policy="p", role=role) for task, role in roles.items()]
    table = named(Table, analysed(cells), study("duel")[1])["averages"]
    assert records(table)[0]["Successes"] == "10/20"


def test_each_run_has_a_dot_and_an_entry(study):
    results, dossier = study("benchmark")
    rows = named(Figure, results, dossier)["conditions"].rows
    assert [row.dots for row in rows[:18]] == [tuple(r.mean for r in c.runs) for c in results.cells]
    entries = [row[2:] for row in named(Table, results, dossier)["runs"].rows]
    assert [[entry.split()[0] for entry in row] for row in entries] == [
        [f"{run.successes}/30" for run in cell.runs] for cell in results.cells
    ]


def test_thresholds_are_drawn_where_the_rules_put_them(study):
    results, dossier = study("duel")
    (panel,) = named(Figure, results, dossier)["claims"].panels
    (row,) = panel.rows
    per_point = (row.estimate - panel.zero) / (100 * results.claims[0].estimate)
    drawn = {lane.label: (lane.threshold - panel.zero) / per_point for lane in row.lanes}
    assert drawn == pytest.approx(
        {
            "supported if lower > 0": 0,
            "and estimate >= +10": 10,
            "refuted if lower <= 0": 0,
            "or estimate < +5": 5,
        }
    )
    assert [lane.span[1] == 1 for lane in row.lanes] == [True, True, False, False]


def test_negation_and_brackets_survive_in_the_figure():
    rule = Rule.parse("not (lower <= 0 or (estimate < 1 and upper < 2))")
    words = [f"{c.before}{c.quantity} {c.op} {c.value}{c.after}" for c in clauses(rule)]
    assert " ".join(words) == "lower > 0 and (estimate >= 1 or upper >= 2)"


def test_units_never_share_an_axis(study):
    rates, steps = named(Figure, *study("two by two"))["contrasts"].panels
    assert "points" in rates.axis
    assert not any("steps" in row.label for row in rates.rows)
    assert all("steps" in row.label for row in steps.rows)


def test_a_large_figure_says_that_it_shows_a_part_and_keeps_the_averages(study):
    figures = named(Figure, *study("many cells"))
    assert all(len(figure.rows) <= MOST_ROWS for figure in figures.values())
    assert "of 202" in figures["conditions"].part
    assert figures["conditions"].rows[-2].heading == "Average over tasks"
    assert "of 101" in figures["contrasts"].part
    assert "task average" in figures["contrasts"].rows[-1].label
    assert not named(Figure, *study("benchmark"))["conditions"].part


def test_roles_are_labelled_in_tables_and_figures(study):
    tables, figures = named(Table, *study("amended")), named(Figure, *study("amended"))
    names = ("new", "old", "oracle (reference)", "tuned (post hoc)")
    assert tables["conditions"].columns[0].cells == figures["conditions"].labels == names
    assert "post hoc" in tables["contrasts"].rows[0][0]
    assert "post hoc" in figures["contrasts"].labels[0]


def test_a_diagnostic_comes_with_its_exposure_and_sampling_rate(study):
    tables = named(Table, *study("amended"))
    assert "sampled at 30 Hz" in tables["diagnostics"].rows[0][0]
    exposure = records(tables["exposure"])[0]
    assert (exposure["Joint time"], exposure["Pairs missing"]) == ("13.8 s", "2")


def test_a_second_analysis_shows_the_tables_that_differ(study):
    tables = named(Table, *study("amended"))
    assert {name for name in tables if "amended" in name} == {"amended-verdicts", "amended-rules"}


def test_a_skipped_check_is_not_counted_as_passed(study):
    table = named(Table, *study("drawer"))["audit-1"]
    assert table.title.endswith("1 passed and 1 skipped")
    assert [row["Status"] for row in records(table)] == ["pass", "skipped"]


def test_a_long_list_of_disagreements_says_where_it_stops(study):
    results, dossier = study("amended")
    many = replace(dossier, disagreements_left_out=598)
    assert "Shows 2 of 600" in named(Table, results, many)["disagreements"].notes[0]


@pytest.mark.parametrize(
    ("name", "stated", "absent"),
    [
        ("one rate", ["exploratory", "Clopper"], ["frozen", "paired", "Tango", "multiple", "run"]),
        (
            "duel",
            ["frozen", "Tango", "lower > 0 and", "start states"],
            ["crossed", "error", "amend"],
        ),
        ("drawer", ["Wilson (1927) for claims", "3 environment audits"], ["paired", "Tango"]),
        ("benchmark", ["3 training runs", "crossed t", "keys alone"], ["frozen", "Tango"]),
        ("errors", ["(30) are counted as failures"], ["excluded"]),
        ("progress", ["progress report", "missing"], ["supported", "paired"]),
        ("amended", ["1 amendment", "1 early look", "post hoc", "reference"], ["exploratory"]),
    ],
)
def test_the_methods_state_only_what_applies(study, name, stated, absent):
    methods = outline(*study(name)).methods
    assert [words for words in stated if words not in methods] == []
    assert [words for words in absent if words in methods] == []


def test_a_contrast_with_a_reference_says_so(cell, analysed, study):
    cells = [cell(5, 10, policy="plain"), cell(10, 10, policy="oracle", role="reference")]
    results = analysed(cells, contrasts=[Contrast(compare={"policy": ["oracle", "plain"]})])
    notes = named(Table, results, study("duel")[1])["contrasts"].notes
    assert 'Marked as a privileged reference: "oracle".' in notes


def test_every_table_of_a_rehearsals_preregistration_is_marked(study):
    results, dossier = study("duel")
    setup = {"env": "robotrial/Drawer-v0", "policy": "expert", "resets": "0-9"}
    protocol = Protocol(format=1, title="Practice", rehearsal=True, setup=setup)
    gate = Prerequisite(demonstrations="demos", status="pending", episodes=5, successes={})
    frozen = replace(dossier, preregistration=Preregistration(protocol, "2026-03-02", (), {}))
    tables = named(Table, replace(results, prerequisites=(gate,)), frozen)
    assert [table.title for table in tables.values()] == [
        "Frozen files and models [Rehearsal, not evidence]",
        "Replay gate [Rehearsal, not evidence]",
    ]
