"""The jobs that render recorded trials: side by side into a video, or as a film for a report."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robotrial.errors import InputError
from robotrial.evidence.traces import Trace
from robotrial.extensions import declaration
from robotrial.running.bench import Bench
from robotrial.running.playing import play_with
from robotrial.running.recipe import Recipe
from robotrial.running.replay import first_difference, recorded_policy

MOST_FRAMES = 600  # A longer episode is shown at every second, third ... step.
WIDEST_PX = 640
CAPTION_PX = 28
USUAL_RATE_HZ = 20
STRIP_FRAMES = 32
STRIP_PX = 400, 300  # the most that a frame of a report's film takes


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

    @property
    def isolation(self) -> str:
        return repr(sorted({shot.recipe.isolation for shot in self.shots}))

    def __call__(self, bench: Bench) -> None:
        stride = math.ceil(max(Trace.decode(s.trace).steps + 1 for s in self.shots) / MOST_FRAMES)
        takes = (
            _reel(bench, shot, stride, partial(_captioned, caption=shot.caption))
            for shot in self.shots
        )
        reels, rates = zip(*takes, strict=True)
        frames = [
            _beside([reel[min(i, len(reel) - 1)] for reel in reels])
            for i in range(max(map(len, reels)))
        ]
        bench.expect_loading(self.shots[0].recipe.setup.timeout_s)
        (_write_gif if self.kind == ".gif" else _write_mp4)(frames, rates[0] / stride, self.output)


@dataclass(frozen=True)
class Strip:
    """The job that gives a trial's film: a WebP picture with its frames one below another."""

    shot: Shot

    @property
    def isolation(self) -> str:
        return self.shot.recipe.isolation

    def __call__(self, bench: Bench) -> bytes:
        stride = _strip_stride(Trace.decode(self.shot.trace).steps)
        frames, _ = _reel(bench, self.shot, stride, _small, STRIP_PX)
        width, height = frames[0].size
        strip = Image.new("RGB", (width, height * len(frames)))
        for position, frame in enumerate(frames):
            strip.paste(frame, (0, position * height))
        strip.save(content := io.BytesIO(), "WEBP", quality=75)
        return content.getvalue()


def strip_steps(steps: int) -> tuple[int, ...]:
    """The steps that the film of an episode shows, from the reset to the last."""
    return (*range(0, steps, _strip_stride(steps)), steps)


def _strip_stride(steps: int) -> int:
    return max(1, math.ceil(steps / (STRIP_FRAMES - 1)))


def _small(picture: Image.Image) -> Image.Image:
    picture.thumbnail(STRIP_PX)
    return picture


def _reel(
    bench: Bench,
    shot: Shot,
    stride: int,
    finish: Callable[[Image.Image], Image.Image],
    size_px: tuple[int, int] | None = None,
) -> tuple[list[Image.Image], float]:
    """The frames of every `stride` steps and of the last, and the steps a second."""
    setup = shot.recipe.setup
    rendered = setup.model_copy(update={"env_args": {**setup.env_args, "render_mode": "rgb_array"}})
    recipe = replace(shot.recipe, setup=rendered, model_digest=None)  # A camera can change it.
    try:
        env = bench.env(recipe)
    except TypeError as error:
        raise InputError(f'env "{setup.env}" must take render_mode="rgb_array": {error}') from None
    if size_px and declaration(setup.env) and hasattr(env.unwrapped, "frame_size_px"):
        env.unwrapped.frame_size_px = size_px  # Drawing it small is faster than shrinking it.
    recorded, frames = Trace.decode(shot.trace), []
    due = (step % stride == 0 and step < recorded.steps for step in count())

    def capture(always: bool = False) -> None:
        if always or next(due):
            frames.append(finish(_picture(env.render())))

    policy = recorded_policy(recorded, env.action_space, capture)
    again = play_with(bench, recipe, env, policy, shot.reset).trace
    capture(always=True)
    if parting := first_difference(recorded, again, set()):
        raise InputError(
            "the simulation parts from the trace in {1} at step {0}, so a video would not show "
            "what happened.".format(*parting)
        )
    return frames, setup.control_hz or env.metadata.get("render_fps") or USUAL_RATE_HZ


def _picture(pixels: object) -> Image.Image:
    if not isinstance(pixels, np.ndarray) or pixels.ndim != 3:
        raise InputError('the environment renders no picture under render_mode="rgb_array".')
    return Image.fromarray(pixels.astype(np.uint8)).convert("RGB")


def _captioned(picture: Image.Image, caption: str) -> Image.Image:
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
