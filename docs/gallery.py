"""Make the manual's pictures of the underwater tasks and of reports. Needs Chromium on PATH.

python docs/gallery.py [NAME...]
"""

import io
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from playwright.sync_api import sync_playwright

from robotrial import Study
from robotrial.envs.underwater import IDS

IMAGES = Path(__file__).parent / "images"
TASKS = [name for name in IDS if name.endswith("-v1")]
RESET = 0
WIDTH_PX, HEIGHT_PX, WRIST_PX = 448, 336, 112
MOMENTS = (0.25, 0.45, 0.7, 1.0)  # Of the episode, for the wrist camera.


def tile(name: str) -> Image.Image:
    """The scene at success, over what the wrist camera saw on the way."""
    env = gymnasium.make(name, render_mode="rgb_array")
    expert, seen, over = env.unwrapped.make_expert(), [env.reset(seed=RESET)[0]], False
    while not over:
        observation, _, terminated, truncated, info = env.step(expert(seen[-1]))
        seen.append(observation)
        over = terminated or truncated
    if not info["is_success"]:
        sys.exit(f"The expert failed on {name}.")
    picture = Image.new("RGB", (WIDTH_PX, HEIGHT_PX + WRIST_PX))
    picture.paste(Image.fromarray(env.render()).resize((WIDTH_PX, HEIGHT_PX), Image.LANCZOS))
    for position, moment in enumerate(MOMENTS):
        frame = Image.fromarray(seen[round(moment * (len(seen) - 1))]["image"])
        picture.paste(
            frame.resize((WRIST_PX,) * 2, Image.NEAREST), (position * WRIST_PX, HEIGHT_PX)
        )
    title = name.removeprefix("robotrial/").removesuffix("-v1")
    ImageDraw.Draw(picture).text((10, 8), title, "white", ImageFont.load_default(20))
    env.close()
    return picture


def framed(picture: Image.Image | np.ndarray) -> np.ndarray:
    return np.pad(picture, ((3, 3), (3, 3), (0, 0)), constant_values=255)


def underwater() -> Image.Image:
    tiles = [framed(tile(name)) for name in TASKS]
    return Image.fromarray(np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])]))


def underwater_starts() -> Image.Image:
    """What the wrist camera sees after three resets, with a column for each task."""
    columns = []
    for name in TASKS:
        with gymnasium.make(name) as env:
            frames = [
                env.reset(seed=reset)[0]["image"].repeat(2, 0).repeat(2, 1) for reset in (0, 1, 2)
            ]
        columns.append(np.vstack([framed(frame) for frame in frames]))
    return Image.fromarray(np.hstack(columns))


def of_report(template: str, width_px: int, selector: str | None = None) -> Image.Image:
    """A part of the report of a template's study, or else its top."""
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        study = Study.new(Path(folder) / template, template)
        study.freeze()
        study.run()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width_px, "height": 860}, offline=True)
        page.goto(study.report().as_uri())
        shot = (page.locator(selector).first if selector else page).screenshot()
    return ImageOps.expand(Image.open(io.BytesIO(shot)).convert("RGB"), 12, "white")


PICTURES = {
    "underwater": underwater,
    "underwater-starts": underwater_starts,
    "report": lambda: of_report("drawer", 1220),
    "episodes": lambda: of_report("latency", 880, ".pair"),
    "stopping": lambda: of_report("compare", 880, "#figure-stopping"),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        picture = PICTURES[name]().quantize(
            255, Image.Quantize.MAXCOVERAGE, kmeans=1000, dither=Image.Dither.NONE
        )
        picture.save(IMAGES / f"{name}.png", optimize=True)
