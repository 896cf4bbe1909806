"""Installed fonts for the characters that matplotlib's own font lacks."""

from dataclasses import dataclass
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

DEFAULT = "DejaVu Sans"
# These draw a box or a mathematical symbol in place of the letter.
_UNSUITABLE = ("Last Resort", "LastResort", "STIX", "cm")


@dataclass(frozen=True)
class Fonts:
    families: tuple[str, ...]
    lacking: frozenset[str]

    @classmethod
    def covering(cls, text: str) -> "Fonts":
        families = [DEFAULT]
        lacking = set(text) - _characters(str(font_manager.findfont(DEFAULT)))
        for font in sorted(font_manager.fontManager.ttflist, key=lambda f: (f.name, f.fname)):
            if not lacking:
                break
            regular = font.style == "normal" and font.weight == 400
            suitable = not font.name.startswith(_UNSUITABLE) and "Emoji" not in font.name
            if regular and suitable and (found := lacking & _characters(font.fname)):
                families.append(font.name)
                lacking -= found
        return cls(tuple(families), frozenset(lacking))

    def spell(self, text: str) -> str:
        """Give a character that no font has as its code point, so that names stay distinct."""
        return "".join(f"[U+{ord(c):04X}]" if c in self.lacking else c for c in text)


@cache
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):
        return frozenset()
