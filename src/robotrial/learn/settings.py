"""The settings of a baseline's training: all that it depends on, besides its demonstrations."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from robotrial.errors import InputError, suggest
from robotrial.evidence.hashing import value_digest

MOST_WINDOWS = 10**10


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Args(_Table):
    """The `train.args` that all families have."""

    chunk: int = Field(16, ge=4, le=256, multiple_of=4)
    batch: int = Field(96, ge=1, le=4096)
    learning_rate: float = Field(3e-3, gt=0, le=1)
    weight_decay: float = Field(0.01, ge=0, le=1)
    state_noise: float = Field(0.2, ge=0, le=10)
    """Added to the state beside an image in training, in standard deviations of each number."""
    state_dropout: float = Field(0.3, ge=0, le=1)
    """The share of training windows whose image comes with no state."""
    image_size: int = Field(64, ge=16, le=256, multiple_of=16)
    """Images of any other shape are resized to this square."""
    channels: int = Field(16, ge=1, le=128)
    """The channels of the image encoder's first layer. Each later layer doubles them."""
    features: int = Field(192, ge=1, le=2048)
    """The length of the vector that sums up an observation."""


class BcArgs(Args):
    family: Literal["bc"] = "bc"
    width: int = Field(192, ge=1, le=2048)
    depth: int = Field(2, ge=1, le=16)


class ActArgs(Args):
    family: Literal["act"] = "act"
    width: int = Field(64, ge=16, le=1024, multiple_of=16)
    depth: int = Field(1, ge=1, le=16)
    latent: int = Field(8, ge=1, le=256)
    kl_weight: float = Field(1.0, ge=0, le=1000)


class DiffusionArgs(Args):
    family: Literal["diffusion"] = "diffusion"
    width: int = Field(48, ge=1, le=1024)
    sampling_steps: int = Field(4, ge=1, le=100)
    ema_decay: float = Field(0.99, ge=0, lt=1)


FamilyArgs = ActArgs | DiffusionArgs | BcArgs
FAMILIES: dict[str, type[Args]] = {"act": ActArgs, "diffusion": DiffusionArgs, "bc": BcArgs}


class Settings(_Table):
    """A training's family, arguments, budget, seed and interface. Build it with `Settings.of`."""

    windows: int = Field(ge=1, le=MOST_WINDOWS)
    seed: int = Field(ge=0, lt=2**63)
    interface: str | None
    """Whose commands to learn. None is the one that drove the recording."""
    args: Annotated[FamilyArgs, Field(discriminator="family")]

    @classmethod
    def of(
        cls,
        family: str,
        *,
        windows: int = 320_000,
        seed: int = 0,
        interface: str | None = None,
        args: Mapping[str, Any] | None = None,
    ) -> Self:
        """The settings of a protocol's `train` table. `args` override the family's defaults."""
        if family not in FAMILIES:
            raise InputError(f'train.family "{family}" is unknown. {suggest(family, FAMILIES)}')
        valid = [name for name in FAMILIES[family].model_fields if name != "family"]
        for name in args or {}:
            if name not in valid:
                raise InputError(
                    f'train.args has "{name}", which is no setting of {family}. '
                    f"{suggest(name, valid)}"
                )
        given = {**(args or {}), "family": family}
        try:
            settings = cls.model_validate(
                {"windows": windows, "seed": seed, "interface": interface, "args": given}
            )
        except ValidationError as error:
            raise InputError(_explained(error, family)) from None
        if settings.args.state_dropout == 1:  # Not in Args, which also reads old checkpoints.
            raise InputError(
                "train.args.state_dropout is 1, so a network never learns from the state, and "
                "still gets it when it acts. For images alone, drop the state in a wrapper."
            )
        return settings

    @property
    def family(self) -> str:
        return self.args.family

    @property
    def digest(self) -> str:
        """A digest of every setting, so even a change of default makes another training."""
        return value_digest(self.model_dump(mode="json"))


def _explained(error: ValidationError, family: str) -> str:
    """The first fault, as a message that names its key in the protocol."""
    fault = error.errors()[0]
    place = ".".join(["train", *(str(key) for key in fault["loc"] if key != family)])
    if place == "train.seed":
        place = "the training seed"
    return f"{place} is {fault['input']!r:.60}. {fault['msg'].replace('Input', 'It')}."
