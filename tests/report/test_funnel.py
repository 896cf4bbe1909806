"""The funnel's figure and tables."""

import polars as pl

from robotrial import score
from robotrial.report.funnel import funnel_figure, funnel_tables


def scored(tasks):
    """In each task, a success that skipped the lift, and failures at and after each stage."""
    trials = [(1, 1, 1, None), (1, 1, 0, None), (0, 0, 0, "missed"), (0, 1, 1, None)]
    rows = [(task, reset, *trial) for task in tasks for reset, trial in enumerate(trials)]
    names = ["task", "reset", "success", "stage_grasp", "stage_lift", "failure_mode"]
    return score({"act": pl.DataFrame(rows, names, orient="row")})


def test_the_tables_say_where_stages_and_success_disagree():
    stages, modes = funnel_tables(scored(["mug"]))
    columns = {column.header: column.cells for column in stages.columns}
    assert columns["Completed"] == ("3/4", "2/4")
    assert columns["Stopped here"] == ("1", "1")
    assert columns["Succeeded anyway"] == columns["Failed after"] == ("", "1")
    assert modes.rows[0][-4:] == ("missed", "1/4", "25.0%", "0.6% to 80.6%")
    assert "Failures that were given no mode: 1." in modes.notes


def test_with_several_tasks_the_figure_has_their_average():
    results = scored(["mug", "pen"])
    (figure,) = funnel_figure(results)
    assert [(row.heading, row.label, row.estimate) for row in figure.rows] == [
        ("act", "grasp", 0.75),
        ("", "lift", 0.5),
    ]
    names = [table.name for table in funnel_tables(results)]
    assert names == ["funnel", "funnel-averages", "failure-modes", "failure-modes-averages"]
