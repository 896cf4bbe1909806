"""Installed fonts for the characters that matplotlib's own font lacks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from matplotlib import font_manager

DEFAULT = "DejaVu Sans"
# These draw a box or a mathematical symbol in place of the letter.
_UNSUITABLE = ("Last Resort", "LastResort", "STIX", "cm", "Unifont Sample")


@dataclass(frozen=True)
class Fonts:
    families: tuple[str, ...]
    lacking: frozenset[str]

    @classmethod
    def covering(cls, text: str, weight: str = "normal") -> "Fonts":
        """The fonts that together draw the text in this weight. A bold face may lack characters."""
        families = [DEFAULT]
        lacking = set(text) - {"\n"} - _characters(_face(DEFAULT, weight))
        for font in sorted(font_manager.fontManager.ttflist, key=lambda f: (f.name, f.fname)):
            if not lacking:
                break
            regular = font.style == "normal" and font.weight == 400
            suitable = not font.name.startswith(_UNSUITABLE) and "Emoji" not in font.name
            promising = regular and suitable and lacking & _characters(font.fname)
            if promising and (found := lacking & _characters(_face(font.name, weight))):
                families.append(font.name)
                lacking -= found
        return cls(tuple(families), frozenset(lacking))

    def spell(self, text: str) -> str:
        """Give a character that no font has as its code point, so that names stay distinct."""
        return "".join(f"[U+{ord(c):04X}]" if c in self.lacking else c for c in text)


@contextmanager
def nearest_weight() -> Iterator[None]:
    """Many fonts for other scripts have no bold. Their regular face is then what we want, and
    matplotlib would log a warning each time that it picks it."""

    def is_news(record: logging.LogRecord) -> bool:
        return "Failed to find font weight" not in record.getMessage()

    log = logging.getLogger(font_manager.__name__)
    log.addFilter(is_news)
    try:
        yield
    finally:
        log.removeFilter(is_news)


@nearest_weight()
def _face(family: str, weight: str) -> str:
    wanted = font_manager.FontProperties(family=[family], style="normal", weight=weight)
    return font_manager.findfont(wanted)


@cache
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, font_manager.get_font(path).get_charmap()))
    except (OSError, RuntimeError):
        return frozenset()
