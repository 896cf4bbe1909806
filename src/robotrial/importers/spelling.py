"""When two texts, as people type them, are the same name, label or number."""

import math
import re
import unicodedata
from decimal import Decimal

MOST_CHARACTERS_QUOTED = 80
FLOAT32_ERROR = 2e-7  # Rates are often means that were taken in single precision.
COARSEST_ROUNDING = 0.005  # 0.3 is taken for 0.30, as programs drop the last zero.
_SIGNS = r"=+\-@"
FORMULA = rf"^[{_SIGNS}\t\r]"  # Text that a spreadsheet would take for one.
FORMULA_GUARD = rf"^'([{_SIGNS}])"  # The apostrophe keeps it from doing so.

_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u200b\u2060\ufeff]")
_NUMBER = re.compile(r"[+-]?([0-9]{1,40}([.,][0-9]{0,40})?|[.,][0-9]{1,40})([eE][+-]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_RATIO = re.compile(r"([0-9]{1,9}) ?(?:/| of ) ?([0-9]{1,9})")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]$")


def tidy(text: str) -> str:
    """The text as it is shown: single spaces, composed accents and no control characters."""
    if text.isascii() and text.isalnum():
        return text
    return " ".join(unicodedata.normalize("NFC", _CONTROL.sub("", text)).split())


def quoted(text: str) -> str:
    shown = tidy(text[: MOST_CHARACTERS_QUOTED + 1]).encode(errors="replace").decode()
    return f'"{shown}..."' if len(text) > MOST_CHARACTERS_QUOTED else f'"{shown}"'


def number(text: str) -> Decimal | None:
    """The number with its written decimals, after a decimal point or comma; None for other text."""
    plain = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    return Decimal(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else None


def may_be_thousands(text: str) -> bool:
    """Whether the text is like 1,250 or 1.250, which is a thousand times larger in some places."""
    return _GROUPED.fullmatch(text) is not None


def rate(text: str, scale: int) -> tuple[float, float]:
    """A written rate as a fraction, and how far rounding may have moved it. NaN for other text."""
    value = number(text.removesuffix("%"))
    if value is None:
        return math.nan, math.nan
    divisor = 100 if text.endswith("%") else scale
    rounding = Decimal(10) ** int(value.as_tuple().exponent) / 2 / divisor
    return float(value / divisor), min(float(rounding), COARSEST_ROUNDING) + FLOAT32_ERROR


def ratio(text: str) -> tuple[int, int] | None:
    """The numbers of `17/20`, `17/20 (85%)` or `85% (17/20)`. None if the two parts disagree."""
    counted, percent = split_unit(text)
    if percent and counted.endswith("%"):
        counted, percent = percent, counted
    if not (found := _RATIO.fullmatch(counted)):
        return None
    successes, trials = int(found[1]), int(found[2])
    return (
        None
        if percent and not agrees(percent, 100, successes / (trials or 1))
        else (successes, trials)
    )


def agrees(text: str, scale: int, actual: float) -> bool:
    """Whether the written rate is the actual one, up to its rounding."""
    written, rounding = rate(text, scale)
    return abs(written - actual) <= rounding


def label_key(text: str) -> str:
    """What labels have in common when they differ in case, in a full stop or as 17 and 17.0 do."""
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"
    plain = unicodedata.normalize("NFKC", text).casefold()
    value = number(plain)
    if value is None:
        return plain.removesuffix(".") or plain
    if value == value.to_integral_value() and not may_be_thousands(plain):
        return str(int(value))
    # Fractions keep their digits, as versions 1.1 and 1.10 differ.
    return plain.replace(",", ".")


def name_key(name: str) -> str:
    """A column name in snake case: "Training seed" and "trainingSeed" are `training_seed`."""
    spaced = _CAMEL.sub("_", unicodedata.normalize("NFKC", tidy(name))).replace("%", " percent ")
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def split_unit(name: str) -> tuple[str, str | None]:
    """`Time (s)` is the name `Time` and the unit `s`."""
    found = _UNIT.search(name)
    if found is None or not found.start():
        return name, None
    return name[: found.start()].strip(), found[1].strip() or None
