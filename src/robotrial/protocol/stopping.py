"""The `[stopping]` table, and the looks and boundaries that a freeze derives from it."""

from pydantic import BaseModel, ConfigDict

from robotrial.protocol.fields import Count, Flag, ProtocolTable

MOST_LOOKS = 150
USUAL_EVERY = 5


class Stopping(ProtocolTable):
    """Stop as soon as the claims are settled. `resets` is then the most that will run."""

    every: Count
    """Look after so many resets of every condition, and again after each so many more. Looks too
    early to be sound are left out, and beyond 150 looks a multiple of this is taken."""
    futility: Flag = True
    """False stops only for support, so that a study without it runs every reset."""


class Look(BaseModel):
    """One planned look, with its boundaries as quantiles of the normal distribution."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    resets: int
    """It reads this many resets of each condition, from the start of the condition's list."""
    support_z: float
    """Every interval of this look is computed at the level of this quantile."""
    futility_z: dict[str, float]
    """By claim. A claim is futile if its interval at this quantile does not meet the conditions
    that `supported_if` puts on `lower` and `upper`. Below zero, the two ends change places. A claim
    that is not named cannot be futile at this look."""
