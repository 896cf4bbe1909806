import json
import math
import sys
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from robotrial import extensions
from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.filled_sheet import read_filled
from robotrial.importers.latencies import read_latencies

CLEAN = "policy,reset,success,time\nact,1,1,1.5\nact,2,0,2.5\ndp,1,1,3.5\ndp,2,1,4.5\n"
SCORES = {"act": "1/2", "dp": "2/2"}
ROWS = [
    ["policy", "reset", "success"],
    ["act", 1, True],
    ["act", 2, 0],
    ["dp", 1, 1.0],
    ["dp", 2, "yes"],
]

SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and empty cells": CLEAN.replace(",", "\t\t"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.replace("policy,reset,success,time", "Policy,RESET,Success (0/1),Time (s)"),
    "title": "Mugs, week 3\n\nTask:,pick\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas index": ",policy,reset,success,time\n"
    + "".join(f"{i},{row}\n" for i, row in enumerate(CLEAN.split()[1:])),
    "whole numbers with a point": CLEAN.replace("dp,1,1,", "dp,1.0,1.0,"),
    "words": CLEAN.replace(",1,1,", ",1,Yes,").replace(",2,0,", ",2,FAILED.,"),
    "two files joined": CLEAN.replace("dp,1", "policy,reset,success,time\ndp,1"),
    "joined with boms": CLEAN.replace("dp,1", '\ufeff"policy",reset,success,time\ndp,1'),
    "joined with capitals": CLEAN.replace("dp,1", "Policy,Reset,Success,Time\ndp,1"),
    "joined below a title": "Mugs\n" + CLEAN.replace("dp,1", "policy,reset,success,time\ndp,1"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,,3,12\n",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(desk, text):
    table = desk.read(text, metrics="time")
    assert desk.tallies(table) == SCORES
    assert [c.metrics["time"].tolist() for c in table.cells] == [[[1.5, 2.5]], [[3.5, 4.5]]]
    assert table.cells[0].resets.tolist() == table.cells[1].resets.tolist()


def test_spellings_of_a_label_are_one_level_and_noted(desk):
    table = desk.read("policy,success\ncafe\u0301,1\nCafé ,0\nCafé,1\n")
    assert desk.tallies(table) == {"Café": "2/3"}
    assert 'read "café" as "Café"' in table.notes[-1]


def test_a_trial_whose_words_resemble_column_names_is_no_header(desk):
    text = "robot,outcome,note\na,failure,slip\nmodel,success,partial success\na,failure,slip\n"
    assert desk.scores(text) == {"trials": "1/3"}


def test_versions_that_are_equal_as_numbers_stay_apart(desk):
    assert desk.scores("policy,success\n1.1,1\n1.10,0\n") == {"1.1": "1/1", "1.10": "0/1"}


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a.csv", "is empty"),
        (" \n", "a.json", "is empty"),
        ("", "a.jsonl", "no rows"),
        ("policy,success\n", "a.csv", "no rows"),
        ("policy,success\né,1\n".encode("cp1252"), "a.csv", "Save it again as UTF-8"),
        (CLEAN.encode("utf-16"), "a.tsv", "not UTF-8"),
        ('policy,success\n"act,1\ndp,0\n', "a.csv", "line 2: the row cannot be read"),
        ("policy,time,success\nact,1,5,0\n", "a.csv", "row 2: a value lies beyond"),
        ("act,success\nact,failure\n", "a.csv", "looks like data"),
        ("success\nfailure\nsuccess\n", "a.csv", "looks like data"),
        ("policy,success,Success\nact,1,0\n", "a.csv", "columns 2, 3 have the same name"),
        ("trial,success,note\n1,0,x\ntrial,success\n1,0\n", "a.csv", "row 3: these column names"),
        ("trial,t,success\n1,3,0\nt,trial,success\n4,1,0\n", "a.csv", "row 3: these column names"),
        ("ACT\ntrial,success\n1,0\n\nDP\ntrial,success\n1,1\n", "a.csv", '"DP" is the title'),
        ("name,won\nact,1\n", "a.csv", "Name it with --success"),
        ("Title\n\npolicy,success\n\nact,sucess\n", "a.csv", 'row 5: "sucess"'),
        ('policy,success,note\nact,1,"a\nb"\nact,2,\n', "a.csv", 'row 3: "2"'),
        ('{"success": 1}\n\n{"success": "maybe"}\n', "a.jsonl", 'line 3: "maybe"'),
        ('{"success": 1}\n{"success": \n', "a.jsonl", "line 2, column"),
        ('{"success": 1, "success": 0}\n', "a.jsonl", '"success" twice'),
        ("[1]\n", "a.jsonl", "is not a record"),
        ('{"success": 1}\n{"success": 1}\n', "a.json", "extension .jsonl"),
        ('{"results": 3}', "a.json", 'keys are "results"'),
        ("[" * 100_000, "a.json", "levels of nesting"),
        ('{"a":' * 30 + "1" + "}" * 30, "a.jsonl", "levels of nesting"),
        ("a," * 3000, "a.csv", "2,000 columns"),
        (CLEAN, "a.xlsx", "cannot be read as a workbook"),
        (CLEAN, "a.parquet", "cannot be read as Parquet"),
        ("| policy | success | x |\n|---|---|\n| a | 1 |\n", "a.md", "line 2: these dashes"),
        ("Step,a - success,a - success__MIN\n", "a.csv", "no rows"),
        (b"\xd0\xcf\x11\xe0", "a.xls", "save it as CSV"),
        ('#{"t_start": 1.5, "env_id": "A"}\nr,l,t\n1.0,9,0.2\n', "a.csv", "Stable-Baselines3"),
        ('2026-01-01 10:00:00,120 INFO loading "act" now\n' * 3, "a.log", "such as a log"),
        ("Task: put the mug down\nSuccess: True\nSuccess: False\n", "a.txt", "such as a log"),
        ("[eval] episode 1, success, 12 s\n[eval] episode 2, failure, 9 s\n", "a", "such as a log"),
        ("policy,reward,rate\nact,1.5,0.3\n", "a.csv", "a table with no column of outcomes"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(desk, content, name, cause):
    message = desk.refusal(content, name)
    assert message.startswith(name)
    assert cause in message


@pytest.mark.parametrize("values", [("1,250", "2"), ("1.250", "2,5")])
def test_a_number_that_could_have_thousands_is_refused(desk, values):
    text = "reset;success;time\n1;1;{}\n2;1;{}\n".format(*values)
    assert "row 2" in (message := desk.refusal(text, metrics="time"))
    assert "decimals or thousands" in message


def test_rows_past_the_limit_are_refused(desk, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", limits.Limit(3, "rows", ""))
    assert "limit of 3 rows" in desk.refusal(CLEAN)


def test_json_lines_and_lists_of_records_with_nested_keys(desk):
    records = [{"policy": p, "reset": r, "info": {"is_success": s}} for p, r, s in ROWS[1:]]
    assert desk.scores("\n".join(map(json.dumps, records)), "a.jsonl") == SCORES
    assert desk.scores(json.dumps(records), "a.json") == SCORES


def test_parquet_and_frames_take_null_and_nan_as_pending(desk):
    frame = pl.DataFrame(
        {"policy": ["a"] * 4, "success": [1.0, 0.0, None, math.nan], "trace": [[1]] * 4}
    )
    frame.write_parquet("a [1].parquet")
    for source in ("a [1].parquet", frame, frame.lazy()):
        assert desk.table(source).cells[0].counts.tolist() == [[1, 1, 0, 0, 2]]
    with pytest.raises(InputError, match='"trace" holds lists'):
        desk.table(frame, by="trace")


def workbook(sheets, top=0):
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(top + index, 1, row)
    return "a.xlsx"


def test_a_workbook_gives_its_one_table_and_names_the_other_sheets(desk):
    table = desk.table(
        workbook({"Notes": [["Ask Kim"]], "Empty": [], "Data": [["Mugs"], [], *ROWS]})
    )
    assert desk.tallies(table) == SCORES
    assert any('"Notes", "Empty"' in note for note in table.notes)


def test_two_tables_in_a_workbook_need_a_choice(desk):
    path = workbook({"Mon": ROWS[:2], "Tue": ROWS})
    with pytest.raises(InputError, match=r'"Mon", "Tue".*--sheet'):
        desk.table(path)
    with pytest.raises(InputError, match='Did you mean "Tue"'):
        desk.table(path, sheet="Tues")
    assert desk.tallies(desk.table(path, sheet="tue")) == SCORES


def test_a_workbook_fault_has_the_spreadsheets_row_number(desk):
    with pytest.raises(InputError, match='row 10: "sucess"'):
        desk.table(workbook({"Data": [*ROWS, [], ["dp", 3, "sucess"]]}, top=3))


def test_a_formula_error_is_not_taken_for_a_blank(desk):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(1, 1, ["success", 1, 0])
        sheet.write_formula(4, 1, "=1/0", None, "#DIV/0!")
    with pytest.raises(InputError, match='row 5: "#DIV/0!"'):
        desk.table("a.xlsx")


def test_an_operators_sheet_is_read_as_it_was_typed(desk):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["code", "outcome", "note"])
        sheet.write_row(1, 0, ["K7", None, "=slipped"])
        sheet.write_formula(1, 1, "=TRUE()", None, True)
    (row,) = read_filled(Path("a.xlsx"), (), (), "rubric").rows
    assert (row.status.name, row.note) == ("SUCCESS", "=slipped")


def test_a_far_stray_cell_is_refused_before_it_is_loaded(desk):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["success", 1])
        sheet.write(1_000_000, 1_500, "x")
    with pytest.raises(InputError, match="Clear stray cells"):
        desk.table("a.xlsx")


def test_an_empty_list_of_errors_is_no_error(desk):
    text = '{"success": true, "error": []}\n{"success": false, "error": ["oom"]}\n'
    assert desk.read(text, "a.jsonl").cells[0].counts.tolist() == [[0, 1, 1, 0, 0]]


def test_an_unused_first_column_may_have_any_type(desk):
    frame = pl.DataFrame({"took": [timedelta(seconds=9)] * 2, "success": [1, 0]})
    assert desk.tallies(desk.table(frame)) == {"A": "1/2"}


@pytest.mark.parametrize("name", ["latency_us", "Latency (µs)", "delay_nanoseconds"])
def test_finer_latencies_are_not_taken_for_milliseconds(desk, name):
    with pytest.raises(InputError, match="neither milliseconds nor seconds"):
        read_latencies(Path(desk.write(f"{name}\n250000\n")), None)


@pytest.mark.parametrize(
    ("text", "scores"),
    [
        ("note,grasp,success\n,success,success\nx,success,failure", {"trials": "1/2"}),
        ("policy,reset,success\npolicy,1,success\nme,1,failure", {"policy": "1/1", "me": "0/1"}),
        ("Mugs\ntrial,success\n1,1\n2,0\ntrial,success\n3,0", {"trials": "1/3"}),
        ("# day 3\nsuccess,t\n1,\nsuccess,t\n0,2", {"trials": "1/2"}),
        ("Mugs\npolicy,success\na,1\nMugs\npolicy,success\nb,0", {"a": "1/1", "b": "0/1"}),
    ],
)
def test_a_trial_is_taken_for_no_header_or_title(desk, text, scores):
    assert desk.scores(text) == scores


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trial,success,note\n1,0,\ntrial,success,time\n1,0,3", "row 3: these column names"),
        ("trial,success,note\n1,0,\nid,success,note\n1,0,", "row 3: these column names"),
        ("trial,success\n1,0\n2,1\nid,success\n1,0", "row 4: these column names"),
        ("Agent,Success\nagent,success\nagent,failure", "the header again, or a trial"),
        ("Seed,0\ntrial,success\n1,0\n2,0\nSeed,1\ntrial,success\n1,0", '"Seed 1" is the title'),
    ],
)
def test_the_head_of_another_table_is_no_success(desk, text, cause):
    assert cause in desk.refusal(text)


MARKDOWN = """\
# Setup
| Key | Value |
|---|---|
| Robot | SO-101 |

## Mugs
Policy | Success
:--|--:
**ACT** | 3/5
[`DP`](dp.md) | __4/5__
*Total* | 7/10
"""


def test_a_markdown_table_is_read_without_its_emphasis_and_with_its_lines(desk):
    table = desk.read(MARKDOWN, "a.md")
    assert desk.tallies(table) == {"ACT": "3/5", "DP": "4/5"}
    assert 'other tables are not used: "Setup"' in table.notes[0]
    assert "line 11: this summary row" in desk.refusal(MARKDOWN.replace("7/10", "8/10"), "a.md")


def test_a_markdown_footnote_is_no_digit_of_the_count_before_it(desk):
    assert desk.scores(MARKDOWN.replace("3/5", "<b>3</b>/5"), "a.md")["ACT"] == "3/5"
    assert 'line 9: "3/5<sup>' in desk.refusal(MARKDOWN.replace("3/5", "3/5<sup>1</sup>"), "a.md")


def test_two_markdown_tables_of_results_need_a_choice(desk):
    text = MARKDOWN + "\n| Policy | Success |\n|---|---|\n| BC | 1/5 |\n"
    first, second = desk.choices(text, "a.md")
    assert list(desk.scores(text, "a.md", **first)) == ["ACT", "DP"]
    assert desk.scores(text, "a.md", **second) == {"BC": "1/5"}


@pytest.mark.parametrize(
    ("document", "key"),
    [
        ({"name": "a", "eval": {"rollouts": [{"success": 1}, {"success": 0}]}}, "eval.rollouts"),
        ({"seed": 3, "successes": [True, False]}, "successes"),
        ({"1": {"task_info": {"lift": {"success": 1, "total": 2, "errors": 0}}}}, "1.task_info"),
        ({"last": {"per_episode": [{"success": True}, {"success": False}]}}, "last"),
        ({"tasks": [{"successes": 1, "trials": 2}]}, "tasks"),
    ],
)
def test_the_key_that_holds_the_records_is_offered(desk, document, key):
    text = json.dumps(document).replace('"success": 1, "total"', '"successes": 1, "total"')
    assert {"records": [key]} in desk.choices(text, "a.json")
    assert desk.scores(text, "a.json", records=key) == {"a": "1/2"}
    assert 'under "absent"' in desk.refusal(text, "a.json", records="absent")


def test_only_the_counts_of_a_calvin_result_are_offered(desk):
    counts = {"lift": {"success": 7, "total": 9}, "push": {"success": 2, "total": 8}}
    text = json.dumps({"null": {"chain_sr": {"1": 0.9}, "task_info": counts}})
    assert desk.choices(text, "a.json") == [{"records": ["null.task_info"]}]
    scores = desk.scores(text, "a.json", records="null.task_info", task="key")
    assert scores == {"lift, a": "7/9", "push, a": "2/8"}


def test_one_json_object_may_be_one_count(desk):
    assert desk.scores('{"success_rate": 0.8, "n_episodes": 5}', "a.json") == {"a": "4/5"}


TICKS = """
import polars as pl

def read(path):
    if path.suffix == ".ticks" or path.read_text().startswith('{"ticks"'):
        marks = [mark == "+" for mark in path.read_text() if mark in "+-"]
        return pl.DataFrame({"success": marks}) if marks else 1 / 0
"""


def forget_packages():
    extensions._entry_points.cache_clear()
    extensions.installed.cache_clear()


def test_another_package_adds_a_format_with_one_file_and_one_line(desk, monkeypatch, request):
    desk.write(TICKS, "site/ticks_format.py")
    desk.write(
        "[robotrial.formats]\nticks = ticks_format:read", "site/t.dist-info/entry_points.txt"
    )
    desk.write("Name: t", "site/t.dist-info/METADATA")
    monkeypatch.syspath_prepend("site")
    forget_packages()
    request.addfinalizer(forget_packages)
    assert desk.scores(CLEAN) == SCORES
    assert "ticks_format" not in sys.modules
    table = desk.read("++-", "a.ticks")
    assert desk.tallies(table) == {"a": "2/3"}
    assert 'the installed format "ticks"' in table.notes[0]
    assert desk.scores('{"ticks": "+-"}', "a.json") == {"a": "1/2"}
    assert desk.scores(CLEAN, "a.dat") == SCORES
    assert "no list of records" in desk.refusal('{"other": 1}', "a.json")
    assert "(ticks_format:read) failed with ZeroDivisionError" in desk.refusal("", "a.ticks")
