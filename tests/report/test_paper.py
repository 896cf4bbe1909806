import re
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.font_manager import fontManager

from robotrial.errors import InputError
from robotrial.report import write_paper
from robotrial.report.document import Figure, Listing, Paragraph, Table
from robotrial.report.formats.drawing import save_figure
from robotrial.report.formats.fonts import Fonts
from robotrial.report.formats.latex import escape, latex, latex_block
from robotrial.report.formats.markdown import markdown_block
from robotrial.report.outline import outline
from robotrial.report.rounding import MINUS


def svg_text(path):
    return " ".join(text for node in ElementTree.parse(path).iter() if (text := node.text))


def test_progress_is_marked_in_every_file(study, tmp_path):
    paths = write_paper(*study("progress"), tmp_path / "new" / "paper")
    assert set(paths) == set((tmp_path / "new" / "paper").iterdir())
    names = {path.name for path in paths}
    assert names >= {"report.md", "report.tex", "methods.md", "methods.tex", "table-runs.tex"}
    assert names >= {f"figure-{n}.{s}" for n in ("claims", "conditions") for s in ("svg", "pdf")}
    for path in paths:
        if path.suffix == ".pdf":
            assert path.read_bytes().startswith(b"%PDF")
        else:
            text = svg_text(path) if path.suffix == ".svg" else path.read_text(encoding="utf-8")
            assert "progress report" in text.lower(), path.name
    assert r"\markright{Progress report" in (paths[0].parent / "report.tex").read_text()


def test_equal_results_give_equal_files_whatever_the_users_plot_style(study, tmp_path):
    first = write_paper(*study("one rate"), tmp_path / "first")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        second = write_paper(*study("one rate"), tmp_path / "second")
        assert matplotlib.rcParams["font.size"] == 30
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def test_awkward_names_are_drawn_as_text_without_a_warning(study, tmp_path, caplog):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        write_paper(*study("awkward"), tmp_path)
    text = svg_text(tmp_path / "figure-conditions.svg")
    assert all(part in text for part in ("<script>x", "$x^$", "抓取", "Привет"))
    assert not [record for record in caplog.records if "findfont" in record.getMessage()]


def test_a_character_that_no_font_has_is_spelt():
    assert Fonts.covering("a\nЖ\U000e0fff").spell("a\nЖ\U000e0fff") == "a\nЖ[U+E0FFF]"


@pytest.fixture
def own_fonts(monkeypatch):
    """As on a machine whose only further font has no bold face."""
    own = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", "DejaVuSerif.ttf")
    kept = [font for font in fontManager.ttflist if font.fname.endswith(own)]
    kept = [font for font in kept if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", kept)
    fontManager._findfont_cached.cache_clear()
    yield
    fontManager._findfont_cached.cache_clear()


def test_a_bold_title_falls_back_on_a_regular_face_in_silence(own_fonts, study, tmp_path, caplog):
    title = "\N{MATHEMATICAL ITALIC CAPITAL A}"
    assert Fonts.covering(title, "bold").families == ("DejaVu Sans", "DejaVu Serif")
    figure = next(b for b in outline(*study("one rate")).blocks if isinstance(b, Figure))
    save_figure(replace(figure, title=title), tmp_path / "figure.pdf")
    assert b"DejaVuSerif" in (tmp_path / "figure.pdf").read_bytes()
    assert not [record for record in caplog.records if "findfont" in record.getMessage()]


def test_a_character_that_only_the_regular_face_has_is_spelt_in_bold(own_fonts):
    letter = "\N{MATHEMATICAL SANS-SERIF CAPITAL A}"
    assert Fonts.covering(letter).spell(letter) == letter
    assert Fonts.covering(letter, "bold").spell(letter) == "[U+1D5A0]"


def test_markdown_and_latex_hold_the_same_rows(any_study):
    for table in (block for block in outline(*any_study).blocks if isinstance(block, Table)):
        lines = [line for line in markdown_block(table).split("\n") if line.startswith("|")]
        rows = [re.sub(r"\\(.)", r"\1", line[2:-2]) for line in lines[2:]]
        assert rows == [" | ".join(row).replace(MINUS, "-") for row in table.rows]
        assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {len(table.columns) + 1}

        source = latex_block(table)
        body = re.split(r"\\midrule\n|\\endfoot\n", source)[-1]
        rows = [line for line in body.split("\n") if line.endswith(r" \\")]
        assert [row.count(" & ") + 1 for row in rows] == [len(row) for row in table.rows]
        assert r"\toprule" in source


def test_a_long_table_breaks_across_pages(study):
    source = latex(outline(*study("many cells")))
    assert r"\begin{longtable}" in source
    assert "(continued)" in source


@pytest.mark.parametrize(
    ("text", "source"),
    [
        (r"\input{f}", r"\textbackslash{}input\{f\}"),
        ("5% a_b & #1 $x$", r"5\% a\_b \& \#1 \$x\$"),
        ("[a] --b", "{[}a{]} -{}-b"),
        ('"a < b"', r"``a \textless{} b''"),
        (f"{MINUS}5", "$-$5"),
    ],
)
def test_text_stays_text_in_latex(text, source):
    assert escape(text) == source


def test_pdflatex_gets_a_stand_in_for_each_non_latin_character(study):
    assert r"\DeclareUnicodeCharacter{6293}" in latex(outline(*study("awkward")))


def test_text_stays_text_in_markdown():
    assert markdown_block(Paragraph("1. *a* <b> [c](d)")) == r"1\. \*a\* \<b\> \[c\](d)"
    assert markdown_block(Listing("", "```\nx")) == "````\n```\nx\n````"


def test_a_folder_that_cannot_be_made_is_an_input_error(study, tmp_path):
    (tmp_path / "taken").write_text("")
    with pytest.raises(InputError, match="taken"):
        write_paper(*study("one rate"), tmp_path / "taken")
