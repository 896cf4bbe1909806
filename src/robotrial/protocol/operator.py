"""The `[operator]` table: a study whose trials a person sets up and judges."""

from typing import Annotated

from pydantic import Field

from robotrial.protocol.fields import Count, Label, Labels, NotBoolean, Table, Text, Texts


class Operator(Table):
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
    rehearsal: bool = False
    """Marks the results, the console and the xlsx sheet as practice."""
