"""The job that renders recorded trials, side by side, into one video."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robotrial.errors import InputError
from robotrial.evidence.traces import Trace
from robotrial.running.bench import Bench
from robotrial.running.playing import play_with
from robotrial.running.recipe import Recipe
from robotrial.running.replay import first_difference, recorded_policy

MOST_FRAMES = 600  # A longer episode is shown at every second, third ... step.
WIDEST_PX = 640
CAPTION_PX = 28
USUAL_RATE_HZ = 20


@dataclass(frozen=True)
class Shot:
    """One trial of a video, with its caption."""

    recipe: Recipe
    reset: int
    trace: bytes
    caption: str


@dataclass(frozen=True)
class Film:
    """The job that writes a video of its shots."""

    shots: tuple[Shot, ...]
    output: Path
    kind: str
    """".gif" or ".mp4"."""
    isolation = ""

    def __call__(self, bench: Bench) -> None:
        stride = math.ceil(max(Trace.decode(s.trace).steps + 1 for s in self.shots) / MOST_FRAMES)
        reels, rates = zip(*(_reel(bench, shot, stride) for shot in self.shots), strict=True)
        frames = [
            _beside([reel[min(i, len(reel) - 1)] for reel in reels])
            for i in range(max(map(len, reels)))
        ]
        bench.expect_loading(self.shots[0].recipe.setup.timeout_s)
        (_write_gif if self.kind == ".gif" else _write_mp4)(frames, rates[0] / stride, self.output)


def _reel(bench: Bench, shot: Shot, stride: int) -> tuple[list[Image.Image], float]:
    setup = shot.recipe.setup
    rendered = setup.model_copy(update={"env_args": {**setup.env_args, "render_mode": "rgb_array"}})
    recipe = replace(shot.recipe, setup=rendered, model_digest=None)  # A camera can change it.
    try:
        env = bench.env(recipe)
    except TypeError as error:
        raise InputError(f'env "{setup.env}" must take render_mode="rgb_array": {error}') from None
    recorded, frames, calls = Trace.decode(shot.trace), [], iter(range(1 << 62))

    def capture(always: bool = False) -> None:
        if always or next(calls) % stride == 0:
            frames.append(_captioned(env.render(), shot.caption))

    policy = recorded_policy(recorded, env.action_space, capture)
    again = play_with(bench, recipe, env, policy, shot.reset).trace
    capture(always=True)
    if parting := first_difference(recorded, again, set()):
        raise InputError(
            "the simulation parts from the trace in {1} at step {0}, so a video would not show "
            "what happened.".format(*parting)
        )
    return frames, setup.control_hz or env.metadata.get("render_fps") or USUAL_RATE_HZ


def _captioned(pixels: object, caption: str) -> Image.Image:
    if not isinstance(pixels, np.ndarray) or pixels.ndim != 3:
        raise InputError('the environment renders no picture under render_mode="rgb_array".')
    picture = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
    width = min(max(picture.width, WIDEST_PX // 2), WIDEST_PX) // 2 * 2  # MP4 needs even sizes.
    picture = picture.resize((width, round(picture.height * width / picture.width / 2) * 2))
    frame = Image.new("RGB", (picture.width, picture.height + CAPTION_PX), "white")
    frame.paste(picture, (0, CAPTION_PX))
    ImageDraw.Draw(frame).text((8, 6), caption, "black", ImageFont.load_default(14))
    return frame


def _beside(pictures: Sequence[Image.Image]) -> Image.Image:
    size = sum(p.width for p in pictures), max(p.height for p in pictures)
    frame, left = Image.new("RGB", size, "white"), 0
    for picture in pictures:
        frame.paste(picture, (left, 0))
        left += picture.width
    return frame


def _write_gif(frames: list[Image.Image], rate_hz: float, output: Path) -> None:
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    step_ms = max(20, round(1000 / rate_hz))  # Browsers slow anything shorter.
    first.save(output, "GIF", save_all=True, append_images=rest, duration=step_ms, loop=0)


def _write_mp4(frames: list[Image.Image], rate_hz: float, output: Path) -> None:
    import imageio_ffmpeg

    writer = imageio_ffmpeg.write_frames(
        str(output), frames[0].size, fps=rate_hz, macro_block_size=2, output_params=["-f", "mp4"]
    )
    writer.send(None)
    for frame in frames:
        writer.send(frame.tobytes())
    writer.close()
