import csv
import zipfile

import pytest
import xlsxwriter

from robotrial import EvidenceError, InputError
from robotrial.cli.operating import import_sheet, sheet
from robotrial.errors import command_line
from robotrial.evidence.folder import Folder
from robotrial.importers.files import read_file
from robotrial.importers.options import Options
from robotrial.operator.desk import open_desk
from toy_study import entries, forge

LEVELS = ("aardvark", "zebra", "noonday", "twilight")
CRASH = {"outcome": "Excluded", "reason": "Harness crash", "note": "The laptop froze."}


def rows_of(path):
    table = read_file(path, Options())
    return [dict(zip(table.header, row, strict=True)) for row in table.frame.rows()]


def save(path, rows, delimiter=","):
    """As a spreadsheet would: in a workbook, numbers are numbers and = begins a formula."""
    lines = [list(rows[0]), *([row.get(name, "") for name in rows[0]] for row in rows)]
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(lines)
        return path
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
        page = book.add_worksheet()
        for number, line in enumerate(lines):
            page.write_row(number, 0, line)
    return path


@pytest.fixture
def rows(operated, tmp_path):
    return rows_of(operated.sheet(tmp_path / "sheet.csv"))


@pytest.fixture
def submit(operated, tmp_path):
    return lambda rows: operated.import_sheet(save(tmp_path / "sheet.csv", rows), confirm=True)


def ledger(study):
    return (study.path / "trials.jsonl").read_bytes()


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_filled_in_sheet_gives_the_verdict_and_notes_stay_text(operated, tmp_path, kind):
    key = tmp_path / f"key.{kind}"
    path = operated.sheet(tmp_path / f"sheet.{kind}", key=key)
    rows, loaded = rows_of(path), {row["code"]: row["condition"] for row in rows_of(key)}
    assert [row["outcome"] for row in rows] == [""] * 16
    for row in rows:
        row["outcome"] = "Yes" if "zebra" in loaded[row["code"]] else "0"
    notes = ['=HYPERLINK("<b>"&A1)', "=1+1", "-2 cm, à gauche"]
    for row, typed in zip(rows, [*notes, "'=guarded"], strict=False):
        row["note"] = typed
    imported = operated.import_sheet(save(path, rows[::-1], ";"), confirm=True)
    assert imported.to_json() == {"new": 16, "known": 0, "pending": 0, "notes": ()}
    results = operated.verdict()
    assert (results.verdict, [c.successes for c in results.cells]) == ("supported", [0, 0, 4, 4])
    assert operated.trials()["note"].to_list()[:4] == [*notes, "=guarded"]
    assert ",'=1+1" in operated.export(tmp_path / "trials.csv").read_text(encoding="utf-8")
    page = operated.report().read_text(encoding="utf-8")
    assert "=HYPERLINK(&#34;&lt;b&gt;&#34;&amp;A1)" in page
    before = ledger(operated)
    again = operated.import_sheet(path)
    assert (again.new, again.known, again.notes, ledger(operated)) == (0, 16, (), before)


def test_the_sheet_names_no_condition_and_holds_no_formula(operated_study, tmp_path):
    described = ("[operator]", '[operator]\nplacements = { 1 = "=dot é" }')
    named = ('title = "Mugs"', 'title = "zebra or aardvark"')
    study = operated_study(tmp_path / "study", described, named, ("day =", "Outcome ="))
    text = study.sheet(tmp_path / "sheet.csv").read_text(encoding="utf-8")
    with zipfile.ZipFile(study.sheet(tmp_path / "sheet.xlsx")) as archive:
        xml = "".join(archive.read(name).decode() for name in archive.namelist())
    assert not [level for level in LEVELS if level in text + xml]
    assert text.startswith("\ufeffcode,block,scheduled Outcome,placement,description,")
    assert ("'=dot é" in text, "=dot é" in xml, "<f>" in xml) == (True, True, False)
    assert "The mug stands on the coaster." in xml
    for name in ("sheet.csv", "sheet.xlsx"):
        imported = study.import_sheet(tmp_path / name)
        assert (imported.pending, imported.notes) == (16, ())


def test_blank_is_pending_and_the_next_sheet_has_what_is_left(operated, tmp_path, rows, submit):
    rows[0]["outcome"] = "fail"
    rows[1] |= CRASH
    assert submit(rows).to_json() == {"new": 2, "known": 0, "pending": 15, "notes": ()}
    left = [row["code"] for row in rows_of(operated.sheet(tmp_path / "sheet.csv"))]
    assert left == [rows[1]["replacement"], *(row["code"] for row in rows[2:])]


def test_a_replacement_is_written_in_any_row_under_its_own_code(operated, rows, submit):
    rows[3] |= CRASH
    spare = {"code": rows[3]["replacement"].lower(), "outcome": "success"}
    assert submit([rows[0], spare, *rows[1:]]).new == 2
    assert operated.trials().row(3, named=True)["code"] == rows[3]["replacement"]
    assert operated.trials()["status"][3] == "success"


FAULTS = {
    '"sucess" is not an outcome': lambda rows: {"outcome": "sucess"},
    '"crashed" is not an outcome': lambda rows: {"outcome": "crashed"},
    "is recorded as success": lambda rows: {"outcome": "failure"},
    "is also in row 2. Keep one": lambda rows: rows[0],
    "has its own code: T001R1": lambda rows: rows[0] | CRASH,
    "not a code of this study": lambda rows: {"code": "T003-AAA"},
    "the code is blank": lambda rows: {"code": ""},
    r'is for placement 1, not "2"': lambda rows: {"placement": "2", "outcome": ""},
    "not a reason for exclusion": lambda rows: CRASH | {"reason": "policy was weird"},
    "needs a note": lambda rows: CRASH | {"note": ""},
    'the outcome is not "excluded"': lambda rows: {"reason": "harness crash"},
    "which is not excluded": lambda rows: {"code": rows[0]["replacement"]},
    "took it for a formula": lambda rows: {"note": "#NAME?"},
}


def test_a_fault_names_its_row_and_nothing_is_recorded(operated, rows, submit):
    rows[2]["outcome"] = "success"
    submit(rows)
    rows[0]["outcome"] = rows[5]["outcome"] = "failure"
    before = ledger(operated)
    for message, change in FAULTS.items():
        with pytest.raises(InputError, match=f"sheet.csv, row 4: .*{message}"):
            submit([*rows[:2], rows[2] | change(rows), *rows[3:]])
        assert ledger(operated) == before


def test_what_is_not_recorded_is_said(operated, rows, submit):
    rows[0] |= {"outcome": "failure", "reason": "dropped it", "note": "late", "who": "Ann"}
    rows[1]["note"] = "do tomorrow"
    rows[2]["day"] = "Wed"
    footer = [{"code": "Signed, Ann"}, {"code": "Total:", "outcome": "1"}]
    notes = " ".join(submit([*rows, *footer]).notes)
    assert "set aside row 19: a total" in notes
    for said in ("row 3: a note is", 'row 4: column "day"', "row 18: set aside", ': "who"'):
        assert said in notes
    assert operated.trials()["note"][0] == "dropped it; late"
    assert "the note is new" in submit([rows[0] | {"note": "other"}]).notes[0]
    operated.correct(rows[0]["code"], "Mistyped.")
    assert "withdrawn before" in submit(rows[:1]).notes[0]


def test_each_statement_is_confirmed_before_anything_is_recorded(operated, tmp_path, rows):
    path, before = save(tmp_path / "f.csv", [rows[0] | {"outcome": "1"}]), ledger(operated)
    for refusal in (False, lambda statement: False):
        with pytest.raises(InputError, match=r"Exposure is locked\.\n.*--confirm"):
            operated.import_sheet(path, confirm=refusal)
    assert ledger(operated) == before
    assert operated.import_sheet(path, confirm="Exposure is locked.".__eq__).new == 1


def test_nothing_that_the_ledger_lacks_is_overwritten(operated, tmp_path, rows):
    changes = ({"outcome": "success"}, {"outcome": "sucess"}, {"note": "x"}, {"replacement": "1"})
    for name in ("f.csv", "f.xlsx"):
        for change in changes:
            path = save(tmp_path / name, [rows[0] | change, *rows[1:]])
            before = path.read_bytes()
            with pytest.raises(InputError, match="another name"):
                operated.sheet(path)
            with pytest.raises(InputError, match="is not a key"):
                operated.sheet(tmp_path / "new.csv", key=path)
            assert path.read_bytes() == before
    with pytest.raises(InputError, match="both the sheet and its key"):
        operated.sheet(tmp_path / "new.csv", key=tmp_path / "new.csv")


def test_the_commands_say_what_comes_next(operated, tmp_path, capsys):
    sheet(operated.path, tmp_path / "my sheet.csv", key=tmp_path / "key.csv")
    import_sheet(operated.path, tmp_path / "my sheet.csv")
    said = capsys.readouterr().out
    quoted = command_line(tmp_path / "my sheet.csv") + "\n"
    for words in ("Keep it from whoever judges", quoted, "Trials pending: 16."):
        assert words in said


def test_a_top_level_rehearsal_marks_the_sheet_and_the_console(operated_study, tmp_path):
    study = operated_study(tmp_path / "study", ("[setup]", "rehearsal = true\n[setup]"))
    with zipfile.ZipFile(study.sheet(tmp_path / "sheet.xlsx")) as archive:
        assert b"Trials of rehearsal" in archive.read("xl/worksheets/sheet1.xml")
    with open_desk(Folder(study.path)) as desk:
        assert desk.operator.rehearsal  # The console's rules are made of this.


GRADED = (
    "[operator]",
    """[stages]
    reach = "Near."
    lift = "Up."
    [operator]
    failure_modes = ["Slipped", "timed out"]
    counters = ["nudges", "result"]""",
)
COUNTS = {"nudges": "0", "count of result": "2.0"}


@pytest.fixture
def graded(operated_study, tmp_path):
    """A study with stages, its sheet's rows, and the import of some such rows."""
    study = operated_study(tmp_path / "graded", GRADED)

    def submit(*rows):
        return study.import_sheet(save(tmp_path / "graded.xlsx", rows), confirm=True)

    return study, rows_of(study.sheet(tmp_path / "blank.xlsx")), submit


def test_stages_failure_modes_counts_and_videos_are_read_from_their_columns(graded, tmp_path):
    study, rows, submit = graded
    (tmp_path / "one.gif").write_bytes(b"GIF89a")
    written = [
        {"outcome": "success", "recording": "one.gif"},
        {"outcome": "success", "stage completed": "-", "failure mode": "n/a"},
        {"outcome": "failure", "stage completed": "None", "failure mode": "slipped."},
        {"outcome": "failure", "stage completed": "Reach", "nudges": "3"},
        {"outcome": "failure", "stage completed": "2"},
        CRASH | {"stage completed": "reach", "nudges": ""},
    ]
    filled = [row | COUNTS | more for row, more in zip(rows, written, strict=False)]
    assert (submit(*filled).new, submit(*filled).known) == (6, 6)
    made = [entry for entry in entries(study.path) if entry["kind"] == "judgement"]
    assert [entry["stages"] for entry in made] == [2, 2, 0, 1, 2, None]
    assert [entry["failure_mode"] for entry in made] == [None, None, "Slipped", None, None, None]
    assert (made[3]["counters"], made[5]["counters"]) == ({"nudges": 3, "result": 2}, None)
    assert (study.path / made[0]["recording"]).read_bytes() == b"GIF89a"
    with pytest.raises(InputError, match=r"recorded with another stage.*correct"):
        submit(filled[3] | {"stage completed": "lift"})


def test_grades_that_the_protocol_does_not_allow_name_their_row(graded):
    study, rows, submit = graded
    failure = rows[0] | COUNTS | {"outcome": "failure", "stage completed": "reach"}
    before = ledger(study)
    for message, change in {
        "needs the last stage.*none, reach, lift": {"stage completed": ""},
        '"lft" is not a stage.*Did you mean "lift"': {"stage completed": "lft"},
        '"3" is not a stage': {"stage completed": "3"},
        'this one lacks "lift"': {"outcome": "success"},
        '"bored" is not a failure mode': {"failure mode": "bored"},
        "a success has no failure mode": {
            "outcome": "success",
            "stage completed": "",
            "failure mode": "slipped",
        },
        '"nudges" is missing. Give 0': {"nudges": ""},
        '"1.5" under "nudges" is not a count': {"nudges": "1.5"},
        '"-1" under "nudges"': {"nudges": "-1"},
        "gone.mp4 is not an MP4": {"recording": "gone.mp4"},
    }.items():
        with pytest.raises(InputError, match=f"row 2: .*{message}"):
            submit(failure | change)
    assert "recorded only with an outcome" in submit(failure | {"outcome": ""}).notes[0]
    assert ledger(study) == before


def test_the_ledgers_reader_refuses_such_grades_too(graded):
    study, rows, submit = graded
    submit(rows[0] | COUNTS | {"outcome": "failure", "stage completed": "reach"})
    *earlier, last = entries(study.path)
    for message, change in {
        "3 of the protocol's 2 stages": {"stages": 3},
        "-1 of the protocol's": {"stages": -1},
        "no number of the": {"stages": None},
        r"\(success\) 1 of": {"status": "success"},
        "no failure mode": {"failure_mode": "bored"},
        "a count from 0": {"counters": {"nudges": -1, "result": 0}},
        "of nudges, result": {"counters": None},
    }.items():
        forge(study.path, [*earlier, last | change])
        with pytest.raises(EvidenceError, match=message):
            study.status()
