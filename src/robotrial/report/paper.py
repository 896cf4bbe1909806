"""Tables, figures and a methods paragraph as files for a paper."""

from pathlib import Path

from robotrial.analysis.results import Results
from robotrial.errors import InputError
from robotrial.report.document import Block, Document, Figure, Paragraph, Table
from robotrial.report.dossier import Dossier
from robotrial.report.latex import latex, latex_block
from robotrial.report.markdown import markdown, markdown_block
from robotrial.report.outline import outline


def write_paper(results: Results, dossier: Dossier, folder: Path | str) -> tuple[Path, ...]:
    """Write the report and each of its parts into `folder`, and return the files' paths."""
    document = outline(results, dossier)
    try:
        return _write(document, Path(folder))
    except OSError as error:
        raise InputError(
            f"{error.filename or folder}: cannot write the files for a paper ({error.strerror}). "
            "Name a folder that you can write to."
        ) from error


def _write(document: Document, folder: Path) -> tuple[Path, ...]:
    from robotrial.report.drawing import save_figure

    parts: dict[str, Block] = {"methods": Paragraph(document.methods)}
    parts |= {f"table-{b.name}": b for b in document.blocks if isinstance(b, Table)}
    texts = {"report.md": markdown(document), "report.tex": latex(document)}
    for name, block in parts.items():
        texts |= {f"{name}.md": markdown_block(block), f"{name}.tex": latex_block(block)}
    figures = {
        f"figure-{block.name}.{suffix}": block
        for block in document.blocks
        if isinstance(block, Figure)
        for suffix in ("svg", "pdf")
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(f"{text}\n", encoding="utf-8", newline="\n")
    for name, figure in figures.items():
        save_figure(figure, folder / name)
    return tuple(folder / name for name in (*texts, *figures))
