import io
import subprocess
import sys
from collections import Counter

import pytest
from rich.cells import cell_len
from rich.console import Console

from robotrial.report import print_results, results_text
from robotrial.report.document import Table
from robotrial.report.formats.text_layout import table_lines
from robotrial.report.outline import outline
from robotrial.report.rounding import MINUS


def printed(results, dossier, **options):
    console = Console(file=io.StringIO(), **options)
    print_results(results, console, dossier)
    return console.file.getvalue()


def test_lines_fit_80_columns_and_a_pipe_gets_the_same_text(any_study):
    text = results_text(*any_study)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert printed(*any_study, width=80, force_terminal=False) == text


@pytest.mark.parametrize("width", [20, 50, 80, 200])
def test_no_word_of_a_table_is_cut_at_any_width(any_study, width):
    for table in (block for block in outline(*any_study).blocks if isinstance(block, Table)):
        shown = " ".join(table_lines(table, width)).replace(",", " ").split()
        cells = " ".join(cell for row in table.rows for cell in row).replace(",", " ").split()
        assert not Counter(cells) - Counter(shown)


def test_a_narrow_terminal_still_gets_every_number(study):
    assert "68/90" in printed(*study("duel"), width=12)


def test_the_verdict_comes_first_and_the_next_step_last(study):
    text = results_text(study("two by two")[0])
    parts = ["Not supported", "against their rules", "Success by condition", "Study the grasp."]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)
    assert text.startswith(parts[0])
    assert text.endswith(f"{parts[-1]}\n")


def test_own_words_and_numbers_are_ascii(study):
    text = results_text(*study("amended"))
    assert text.isascii()
    assert "-0.0201 to -0.0045" in text
    assert MINUS not in text


def test_markup_and_control_codes_in_names_stay_text(study):
    text = printed(*study("awkward"), width=120, markup=True, force_terminal=False)
    assert "[red]a[/red]" in text
    assert r"\x1b[31m抓取\u202e" in text
    assert all(character.isprintable() for character in text.replace("\n", ""))


def test_a_console_that_cannot_encode_a_name_spells_it(study):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_results(study("awkward")[0], Console(file=stream))
    assert rb"\u6293\u53d6" in stream.buffer.getvalue()


def test_printing_needs_neither_matplotlib_nor_jinja():
    program = """
import sys
from robotrial.analysis.results import Results
from robotrial.report import results_text
results_text(Results(mode="pilot", verdict=None, confidence=0.95, bootstrap_draws=1,
    bootstrap_seed=1, factors=(), task_factor=None, pairing="keys", claims=(), cells=(),
    averages=(), contrasts=()))
print([name for name in ("matplotlib", "jinja2") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
