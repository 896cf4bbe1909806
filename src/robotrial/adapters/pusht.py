"""Push-T draws its image only if a policy reads it.

Drawing takes more than half of a step, and a policy that plays chunks reads a few images in a
hundred. A step notes what is to be drawn, and gym-pusht's own code draws that later, so the pixels
are the same whenever they are read.
"""

from copy import copy
from importlib import metadata
from typing import Any

import numpy as np
from gym_pusht.envs import pusht, pymunk_override

from robotrial.observations import Later, LazyObservation
from robotrial.running.environments import Env

VERSIONS = ("0.1.8",)  # of gym-pusht, whose drawing this is checked against


def draw_on_demand(env: Env) -> None:
    """Change a new environment in place. Any other kind or version stays as it is."""
    core: Any = env.unwrapped
    is_known = type(core) is pusht.PushTEnv and metadata.version("gym-pusht") in VERSIONS
    if is_known and (core.obs_type, core.render_mode) == ("pixels_agent_pos", "rgb_array"):
        core.__class__ = PushTEnv


class PushTEnv(pusht.PushTEnv):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """The first image is drawn at once, as it is part of the recorded start."""
        observation, info = super().reset(seed=seed, options=options)
        return dict(observation), info

    def get_obs(self) -> LazyObservation:
        scene = copy(self)
        scene.space = _Sketch(self.space)
        return LazyObservation(pixels=Later(scene._render), agent_pos=np.array(self.agent.position))


class _Sketch:
    """Stands for a pymunk space as it is now, in drawing. Its points of contact show too."""

    def __init__(self, space: Any) -> None:
        pen = _Pen()
        space.debug_draw(pen)
        self._strokes = pen.strokes

    def debug_draw(self, options: Any) -> None:
        for name, arguments in self._strokes:
            getattr(options, name)(*arguments)


class _Pen(pymunk_override.DrawOptions):  # type: ignore[misc]
    """Notes each stroke in place of drawing it."""

    def __init__(self) -> None:
        super().__init__(None)
        self.strokes: list[tuple[str, tuple[Any, ...]]] = []

    def draw_circle(self, *arguments: Any) -> None:
        self.strokes.append(("draw_circle", arguments))

    def draw_segment(self, *arguments: Any) -> None:
        self.strokes.append(("draw_segment", arguments))

    def draw_fat_segment(self, *arguments: Any) -> None:
        self.strokes.append(("draw_fat_segment", arguments))

    def draw_polygon(self, *arguments: Any) -> None:
        self.strokes.append(("draw_polygon", arguments))

    def draw_dot(self, *arguments: Any) -> None:
        self.strokes.append(("draw_dot", arguments))
