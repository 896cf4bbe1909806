"""The rehearsal's robot, from the side: a gantry that carries a mug to a coaster.

Lengths are in pixels, and times are shares of the whole move.
"""

import io
import math
from functools import cache, lru_cache
from typing import Literal

from PIL import Image, ImageDraw, ImageFont

Fate = Literal["placed", "slipped", "missed", "toppled", "fault"]

SIZE = (720, 260)
TABLE, HIGH, COASTER = 222, 112, 560
FRAMES, FRAME_MS = 40, 70
FAULT_AT = 0.55
_PALETTE = {
    "wall": "#2a2140",
    "table": "#55496f",
    "coaster": "#e0a94a",
    "text": "#e4dcf7",
    "mast": "#9c93b5",
    "gripper": "#c4bcdb",
    "alarm": "#ff9d8a",
    "white": "#ffffff",
    "blue": "#62a8ff",
}
_INK = {name: position for position, name in enumerate(_PALETTE)}


@lru_cache(maxsize=2)
def drawn(placement: int, mug: str, fate: Fate | None) -> bytes:
    """A GIF that plays once. With no fate, it is the scene before the start."""
    times = [min(i / FRAMES, FAULT_AT if fate == "fault" else 1) for i in range(FRAMES + 1)]
    first, *rest = (_frame(placement, mug, fate, t) for t in (times if fate else [0]))
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=FRAME_MS, optimize=False)
    return content.getvalue()


def _dot(placement: int) -> int:
    return 80 + 90 * ((placement - 1) % 4)


@cache
def _backdrop() -> Image.Image:
    image = Image.new("P", SIZE)
    image.putpalette(bytes.fromhex("".join(_PALETTE.values()).replace("#", "")))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, TABLE, *SIZE), _INK["table"])
    pen.rectangle((COASTER - 48, TABLE, COASTER + 48, TABLE + 8), _INK["coaster"])
    for text, x in (*((str(n), _dot(n)) for n in range(1, 5)), ("coaster", COASTER)):
        _write(pen, (x, TABLE + 31), text, "text")
    _write(pen, (650, 30), "SIMULATED", "text")
    return image


def _write(pen: ImageDraw.ImageDraw, at: tuple[int, int], text: str, ink: str) -> None:
    pen.text(at, text, _INK[ink], ImageFont.load_default(22), anchor="ms")


def _frame(placement: int, mug: str, fate: Fate | None, t: float) -> Image.Image:
    def ramp(start: float, end: float) -> float:
        share = min(1, max(0, (t - start) / (end - start)))
        return share * share * (3 - 2 * share)

    def box(ink: str, left: float, top: float, width: float, height: float) -> None:
        pen.rectangle((left, top, left + width, top + height), _INK[ink])

    image = _backdrop().copy()
    pen, origin = ImageDraw.Draw(image), _dot(placement)
    x = origin + (COASTER - 62 * (fate == "missed") - origin) * ramp(0.35, 0.65)
    down = ramp(0, 0.2) - ramp(0.25, 0.4) + ramp(0.6, 0.75) - ramp(0.8, 0.95)
    grip, is_closed = HIGH + (TABLE - HIGH) * down, 0.22 < t < 0.78
    corner = (origin, TABLE) if fate == "slipped" else (x, grip if is_closed else TABLE)
    turn = ramp(0.85, 1) * math.pi / 2 * (fate == "toppled")
    handle = 0 if (placement - 1) // 4 % 2 else -56
    for left, top, width, height in ((-44, -52, 44, 52), (handle, -36, 12, 20)):
        outline = (
            complex(corner[0] + 22, corner[1])
            + complex(left + a * width, top + b * height) * complex(math.cos(turn), math.sin(turn))
            for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))
        )
        pen.polygon([(point.real, point.imag) for point in outline], _INK[mug])
    reach = 22 if is_closed else 32
    box("mast", x - 7, 0, 14, grip - 66)
    box("gripper", x - reach - 7, grip - 70, 2 * reach + 14, 10)
    for finger in (x - reach - 7, x + reach):
        box("gripper", finger, grip - 62, 7, 22)
    if fate == "fault" and t == FAULT_AT:
        _write(pen, (610, 150), "PROTECTIVE STOP", "alarm")
    return image
