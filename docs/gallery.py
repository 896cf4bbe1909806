"""Make the pictures of the underwater tasks, from one expert episode of each.

python docs/gallery.py
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robotrial.envs.underwater import SUITE

OUTPUT = Path(__file__).parent / "images" / "underwater.png"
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
    title = name.removeprefix("robotrial/").removesuffix("-v0")
    ImageDraw.Draw(picture).text((10, 8), title, "white", ImageFont.load_default(20))
    env.close()
    return picture


if __name__ == "__main__":
    tiles = [np.pad(tile(name), ((3, 3), (3, 3), (0, 0)), constant_values=255) for name in SUITE]
    sheet = np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])])
    Image.fromarray(sheet).quantize(255, dither=Image.Dither.NONE).save(OUTPUT, optimize=True)
