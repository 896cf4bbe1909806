"""The `[operator]` table: a study whose trials a person sets up and judges."""

from typing import Annotated

from pydantic import AfterValidator, Field

from robotrial.errors import InputError
from robotrial.protocol.fields import Count, Label, Labels, NotBoolean, ProtocolTable, Text, Texts

MOST_COUNTED = 9999


def _distinct(texts: tuple[str, ...]) -> tuple[str, ...]:
    """An operator types these, in any letter case."""
    keys = [typed(text) for text in texts]
    for position, key in enumerate(keys):
        if key in keys[:position]:
            raise InputError(f'"{texts[position]:.80}" is listed twice. Name each once.')
    return texts


def typed(text: str) -> str:
    """What all the ways of typing a text have in common."""
    return " ".join(text.split()).casefold()


class Operator(ProtocolTable):
    """How a person runs and judges the trials."""

    rubric: Text
    """What counts as a success, as the operator will read it."""
    rubric_version: Label
    """A name or number for this wording of the rubric."""
    confirm: Texts = ()
    """Statements that the operator confirms at each sitting."""
    time_limit_s: Annotated[float, Field(gt=0), NotBoolean] | None = None
    """The time limit that is shown with the rubric."""
    placements: dict[int, Text] = Field(default_factory=dict)
    """A description for any reset id."""
    block_size: Count | None = None
    """The trials in a block. Left out, a block has one placement's trials."""
    blocked_by: dict[Label, Labels] = Field(default_factory=dict)
    """Nuisance factors with their levels. The first changes most slowly."""
    exclusions: Texts = ()
    """The only reasons for which a trial may be excluded."""
    replace_excluded: bool = True
    """Whether an excluded trial is run again."""
    failure_modes: Annotated[Texts, AfterValidator(_distinct)] = ()
    """Kinds of failure, of which the operator may tick one."""
    counters: Annotated[Texts, AfterValidator(_distinct)] = ()
    """Names of things that the operator counts in each trial, such as recoveries. Each is a
    metric."""
    stop_wait_s: Annotated[float, Field(gt=0, le=3600), NotBoolean] = 30
    """How long a launch command has to end after Ctrl-C, before it gets a second signal."""
    review_share: Annotated[float, Field(gt=0, le=1), NotBoolean] = 1
    """The share of each condition's trials, drawn at random, that `review` shows a second judge."""
    rehearsal: bool = False
    """Marks the results, the console and the xlsx sheet as practice."""
