"""The parts of a report that only the page shows: single trials, their grid, and episodes.

Every string is plain text, as in the rest of a document.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Plot:
    """One channel of one trace. Within a task, all plots of a channel have the same axes."""

    channel: str
    points: str
    """As SVG writes them, in a square of 100."""
    steps: int
    """What its width stands for."""
    last: str
    """The value at the last step."""
    span: str
    """The ends of the upright axis."""


@dataclass(frozen=True, kw_only=True)
class ShownTrial:
    number: int
    condition: str
    run: str
    reset: int
    status: str
    steps: int = 0
    detail: str = ""
    """Why it ended, and what an operator noted."""
    plots: tuple[Plot, ...] = ()
    recording: str = ""
    """Its path in the study folder."""

    @property
    def whose(self) -> str:
        return f"{self.condition}, run {self.run}" if self.run else self.condition


@dataclass(frozen=True, kw_only=True)
class TrialList:
    """The table of trials, which a reader can filter."""

    start: str
    """What a start is called: "Reset" or "Placement"."""
    trials: tuple[ShownTrial, ...]
    total: int
    failures: int
    """Of the whole study, whether or not they are listed."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class GridCell:
    number: int
    status: str
    is_listed: bool


@dataclass(frozen=True)
class Band:
    """Some resets side by side, with a named row of cells for each condition and run."""

    resets: tuple[int, ...]
    rows: tuple[tuple[str, tuple[GridCell | None, ...]], ...]


@dataclass(frozen=True, kw_only=True)
class Grid:
    """The outcomes, with resets across and conditions down."""

    start: str
    bands: tuple[Band, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Footage:
    """An operator's recording, or a film: one picture with its frames one below another."""

    media_type: str
    content: bytes
    steps: tuple[int, ...] = ()
    """Of a film: the step that each frame shows."""
    size_px: tuple[int, int] = (0, 0)
    """Of a film's frame."""


@dataclass(frozen=True, kw_only=True)
class Scene:
    """One episode, or two on the same reset, which play in step."""

    title: str
    episodes: tuple[tuple[ShownTrial, Footage | None], ...]
    rate_hz: float

    @property
    def steps(self) -> int:
        return max(trial.steps for trial, _ in self.episodes)

    @property
    def has_film(self) -> bool:
        return any(footage and footage.steps for _, footage in self.episodes)


@dataclass(frozen=True, kw_only=True)
class Episodes:
    """The episodes to watch, with the rule that chose them and the way to see more."""

    scenes: tuple[Scene, ...]
    notes: tuple[str, ...]
    offer: str = ""
    commands: tuple[str, ...] = ()
    """Only such as can work in this folder, introduced by `offer`."""


Exhibit = TrialList | Grid | Episodes
