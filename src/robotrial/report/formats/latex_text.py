"""Plain text as LaTeX that prints it."""

from robotrial.report.rounding import MINUS

LONGEST_WORD = 16  # characters without a chance to break the line

_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # else read as arguments of \\
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    MINUS: "$-$",
}


def escape(text: str) -> str:
    return " ".join(_word(word, quotes=True) for word in text.split(" "))


def escape_code(line: str) -> str:
    """For typewriter type, where spaces count and quotation marks are straight."""
    return r"\ ".join(_word(word, quotes=False) for word in line.split(" "))


def stand_ins(body: str) -> str:
    """pdfLaTeX stops at a character that it has no font for, so print its code point instead."""
    lacking = sorted(c for c in set(body) if c > "\xff" or c in "«»ÐÞðþ")
    codes = (f"{ord(character):04X}" for character in lacking)
    lines = [rf"\DeclareUnicodeCharacter{{{code}}}{{{{[U+{code}]}}\allowbreak}}" for code in codes]
    return "\n".join([r"\ifPDFTeX", *lines, r"\fi"]) if lines else ""


def environment(name: str, lines: list[str], arguments: str = "") -> str:
    return "\n".join([rf"\begin{{{name}}}{arguments}", *filter(None, lines), rf"\end{{{name}}}"])


def _word(word: str, *, quotes: bool) -> str:
    parts = []
    for position, character in enumerate(word):
        following = word[position + 1 : position + 2]
        if quotes and character == '"':
            parts.append("''" if word[:position].strip("([") else "``")
        else:
            parts.append(_SYMBOLS.get(character, character))
        if character in "-'," and following == character:
            parts.append("{}")  # else a ligature turns --flag into a dash
        if len(word) > LONGEST_WORD and following:
            parts.append(_line_break(character, position))
    return "".join(parts)


def _line_break(character: str, position: int) -> str:
    if character in "_/-":
        return r"\allowbreak{}"
    return r"\penalty900{}" if position % 8 == 7 else ""
