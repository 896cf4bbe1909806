import hashlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from tests import toy_study
from typer.testing import CliRunner

from robotrial.cli.score import score as command
from robotrial.errors import InputError
from robotrial.scores import score
from robotrial.study import Study

SEEDS = "policy,seed,success\n" + "".join(
    f"{policy},{seed},{int(seed > first)}\n"
    for policy, first in (("a", 3), ("b", 1))
    for seed in range(6)
)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_two_counts_give_first_minus_second_marked_exploratory():
    data = json.loads(invoke("17/20", "11/20", "--json").stdout)
    assert "verdict" not in data
    assert [(cell["successes"], cell["trials"]) for cell in data["cells"]] == [(17, 20), (11, 20)]
    assert data["contrasts"][0]["estimate"] == pytest.approx(0.3)
    assert "Exploratory" in invoke("17/20", "11/20").stdout


def test_counts_load_neither_polars_nor_matplotlib():
    program = (
        "import sys; from robotrial.cli.score import score; score(['17/20', '11/20']); "
        "print({'polars', 'matplotlib', 'fastexcel', 'mujoco'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "set()"


@pytest.mark.parametrize(
    "ours", ["2/3", (2, 3), [1, 0, 1], np.array([True, False, True]), ("yes", "no", "yes")]
)
def test_a_mapping_takes_counts_and_outcome_lists_and_never_pairs_them(ours):
    results = score({"ours": ours, "theirs": [0, 0, 1]})
    assert [(cell.successes, cell.trials) for cell in results.cells] == [(2, 3), (1, 3)]
    assert results.contrasts[0].estimate == pytest.approx(1 / 3)
    assert not results.contrasts[0].paired


def test_outcomes_by_reset_are_paired_on_their_keys():
    (contrast,) = score({"a": {1: True, 2: False}, "b": {2: False, 1: True}}).contrasts
    assert contrast.pairs == (1, 0, 0, 1)


def test_counts_of_one_name_are_runs_and_are_not_pooled():
    for results in (score("act=9/10", "act=5/10"), score({"act": ["9/10", (5, 10)]})):
        (cell,) = results.cells
        assert [run.successes for run in cell.runs] == [9, 5]
        assert cell.method == "crossed-t"


def test_errors_are_failures_in_the_headline_and_left_out_beside_it():
    results = score({"a": ["success", "error", "failure", None]})
    assert (results.cells[0].trials, results.cells[0].pending) == (3, 1)
    assert results.without_errors.cells[0].trials == 2


def test_a_higher_confidence_widens_the_interval():
    assert score("7/10", confidence=0.99).cells[0].lower < score("7/10").cells[0].lower


def test_a_pandas_frame_reads_with_its_index_and_gaps():
    class Series(list):
        def tolist(self):
            return list(self)

        def isna(self):
            return [value is Ellipsis for value in self]

    class Index:
        names = ("policy",)

        def get_level_values(self, name):
            return Series("aab")

    class DataFrame(dict):
        """The part of pandas' interface that is used, as pandas is no dependency."""

        index, columns = Index(), ("success",)

        def __len__(self):
            return 3

    cells = score({"frame": DataFrame(success=Series([True, ..., 0.0]))}).cells
    assert [(cell.successes, cell.trials, cell.pending) for cell in cells] == [(1, 1, 1), (0, 1, 0)]


@pytest.mark.parametrize(
    ("sources", "flags", "cause"),
    [
        ((), {}, "nothing to score"),
        (({},), {}, "nothing to score"),
        (("21/20",), {}, "no count"),
        (("0/0",), {}, "no count"),
        (("85%",), {}, "as in 17/20"),
        (("1/99999999999",), {}, "limit"),
        (("=1/2",), {}, "name is empty"),
        (("absent.csv",), {}, "no file absent.csv"),
        (("x" * 5000,), {}, "no file"),
        (("a\0b",), {}, "no file"),
        ((".",), {}, "not a regular file"),
        ((0.85,), {}, "type float"),
        (({"a": None},), {}, "type NoneType"),
        (({"a": []},), {}, "no rows"),
        (({"a": [17, 20]},), {}, 'item 0: "17"'),
        (("1/2",), {"by": "policy"}, "no columns"),
        (("1/2",), {"confidence": 95}, "0.5 to 0.9999"),
        (("1/2",), {"confidence": "high"}, "0.5 to 0.9999"),
        (("1/2",), {"report": True}, "Give a path"),
        (("1/2",), {"report": "a.pdf"}, ".html"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_wrong_arguments_name_their_mend(sources, flags, cause):
    with pytest.raises(InputError) as caught:
        score(*sources, **flags)
    assert cause in str(caught.value)


def test_an_ambiguous_seed_prints_two_commands_that_run_as_they_stand():
    Path("Kim's runs.csv").write_text(SEEDS)
    with pytest.raises(InputError) as caught:
        invoke("Kim's runs.csv", "--by", "policy", "--confidence", "0.9", "--json")
    commands = [shlex.split(line) for line in str(caught.value).splitlines() if line[0] == " "]
    assert [words[:2] for words in commands] == [["robotrial", "score"]] * 2
    as_reset, as_run = (json.loads(invoke(*words[2:]).stdout) for words in commands)
    assert as_reset["confidence"] == 0.9
    assert as_reset["contrasts"][0]["pairs"] == [2, 2, 0, 2]
    assert len(as_run["cells"][0]["runs"]) == 6


def test_reports_are_written_with_the_inputs_hash_and_without_its_folder(tmp_path):
    Path("trials.csv").write_text(SEEDS)
    invoke(
        str(tmp_path / "trials.csv"), "--reset", "seed", "--report", "out/a.html", "--paper", "p"
    )
    page = Path("out/a.html").read_text(encoding="utf-8")
    assert hashlib.sha256(Path("trials.csv").read_bytes()).hexdigest() in page
    assert str(tmp_path) not in page
    assert {".md", ".tex", ".svg", ".pdf"} <= {file.suffix for file in Path("p").iterdir()}


@pytest.mark.parametrize(
    "flags", [{"report": "report.md"}, {"report": "link.html"}, {"paper": "."}]
)
def test_a_report_never_overwrites_an_input(flags):
    Path("report.md").write_text(SEEDS)
    Path("link.html").hardlink_to("report.md")
    with pytest.raises(InputError, match="being scored"):
        score("report.md", reset="seed", **flags)
    assert Path("report.md").read_text() == SEEDS


def test_a_report_that_cannot_be_written_is_refused():
    Path("taken").write_text("")
    with pytest.raises(InputError, match="cannot be written"):
        score("1/2", report="taken/a.html")


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        (["a/x.csv", "b/x.csv"], ["a", "b"]),
        (["a/x.csv", "a/y.csv", "b/x.csv"], ["a/x", "a/y", "b/x"]),
        (["a/eval/x.csv", "b/eval/x.csv"], ["a/eval", "b/eval"]),
        (["e/eval.csv", "ev/eval.csv"], ["e", "ev"]),
    ],
)
def test_files_are_named_by_no_more_folders_than_tell_them_apart(tmp_path, files, labels):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("success,note\n1,\n0,slip\n")
    results = score(*(tmp_path / file for file in files))
    assert [cell.levels["policy"] for cell in results.cells] == labels
    assert [note.partition(":")[0] for note in results.notes[: len(files)]] == files


def test_an_export_marks_reference_conditions(tmp_path):
    protocol = toy_study.PROTOCOL.replace("policy.slow]", "policy.slow]\nreference = true")
    study = Study(toy_study.write(tmp_path / "study", protocol_toml=protocol))
    study.freeze()
    for name in ("trials.csv", "trials.parquet"):
        roles = {c.levels["policy"]: c.role for c in score(study.export(tmp_path / name)).cells}
        assert roles == {"slow": "reference", "fast": "primary"}


@pytest.mark.parametrize(
    ("mark", "role"), [("post_hoc", "post hoc"), ("is_reference", "reference")]
)
def test_a_marked_condition_of_an_export_stays_out_of_the_average(mark, role):
    Path("trials.csv").write_text(
        f"trial,task,run,reset,status,steps,policy_seed,{mark}\n"
        "0,a,,1,success,1,1,false\n1,b,,1,failure,1,1,false\n2,c,,1,success,1,1,true\n"
    )
    results = score("trials.csv")
    assert [cell.role for cell in results.cells] == ["primary", "primary", role]
    assert results.averages[0].mean == 0.5
