"""The tables of protocol.toml, as written. `conditions` resolves them."""

from itertools import product
from typing import Annotated, Literal

from pydantic import Field, JsonValue, ValidationInfo, WithJsonSchema, field_validator

from robotrial.errors import InputError
from robotrial.protocol.choosing import Choose
from robotrial.protocol.delays import Latency
from robotrial.protocol.fields import (
    DRAFT,
    Channel,
    ClaimRule,
    Count,
    Flag,
    Hold,
    Interval,
    Label,
    Labels,
    NotBoolean,
    PilotResets,
    ProtocolTable,
    Reference,
    Resets,
    Seed,
    Steps,
    Success,
    Text,
    Texts,
    is_server,
)
from robotrial.protocol.metrics import (
    PROGRESS,
    SECONDS,
    AnyMetric,
    Metric,
    WrittenMetric,
    latency_metrics,
    mode_metric,
    progress_over,
)
from robotrial.protocol.operator import Operator
from robotrial.protocol.planning import Assumption, Planning
from robotrial.protocol.rivals import for_each_rival
from robotrial.protocol.steps import StepRule
from robotrial.protocol.stopping import Stopping

FORMAT = 1
SUCCESS = "success"
BUILT_IN_METRICS = ("steps", "return")
CODE_KEYS = ("env", "policy", "success", "seed_hook", "scheduler")
SCHEDULERS = ("sync", "async", "ensemble", "rtc", "adaptive")
EXPERT, OPEN_LOOP = "expert", "open-loop"
MOST_DEMONSTRATIONS = 100_000
MOST_BATCHED = 4096
MOST_WINDOWS = 10_000_000_000
TASK = "task"  # Levels of the factor with this name never share resets.


class Demos(ProtocolTable):
    """Demonstrations: the first `episodes` successes of `policy` on `resets`, tried in order."""

    folder: Text = ""
    """Required. Where the recording is kept. `{FACTOR}` expands in it."""
    resets: Resets = ()
    """Required. They are tried in order, and may overlap no test or pilot reset."""
    episodes: Annotated[int, Field(strict=True, ge=1, le=MOST_DEMONSTRATIONS)] = 1
    """Required. The first this many successes are kept."""
    validation: Annotated[int, Field(strict=True, ge=0)] = 0
    """Whole episodes held out of training."""
    policy: Text = EXPERT
    """The demonstrator, which may be `file.py:Name`. It runs with no latency."""
    policy_args: dict[str, JsonValue] = Field(default_factory=dict)
    """The demonstrator's keyword arguments."""
    env_args: dict[str, JsonValue] = Field(default_factory=dict)
    """They override the condition's, for the recording only."""
    replay_gate: Annotated[int, Field(strict=True, ge=0)] = 0
    """This many of the first episodes must succeed when replayed through every interface."""


class Train(ProtocolTable):
    """How each run's checkpoint is made from the demonstrations."""

    family: Text = ""
    """Required. `act`, `diffusion` or `bc`."""
    windows: Annotated[int, Field(strict=True, ge=1, le=MOST_WINDOWS)] = 1
    """Required. How many windows of the demonstrations the training samples."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """The family's own settings."""


class Setup(ProtocolTable):
    """`[setup]`, one level of a factor, or the two merged into one condition's setup."""

    env: Text = ""
    """A Gymnasium id, `package:Id`, or a factory as `file.py:name`."""
    env_args: dict[str, JsonValue] = Field(default_factory=dict)
    """The environment's keyword arguments."""
    policy: Text = ""
    """`file.py:Name`, `package.module:Name`, a server's address, or a kind: constant, random,
    expert, open-loop or an installed one."""
    policy_args: dict[str, JsonValue] = Field(default_factory=dict)
    """The policy's keyword arguments."""
    checkpoint: Text | None = None
    """A file or folder, hashed at freeze. `{run}` and `{FACTOR}` expand in it."""
    runs: Labels | None = None
    """Independent trainings, each with its own checkpoint."""
    choose: Choose | None = None
    """How the checkpoint is chosen, where its path has `{candidate}`."""
    resets: Resets = ()
    """The seeds of the starts: an inclusive range, as in `1000-1089`, or a list."""
    pilot_resets: PilotResets = ()
    """The starts to tune on, apart from the test starts. `[]` where every start is a test start."""
    max_steps: Steps | None = None
    """Replaces the environment's time limit."""
    success: Success = StepRule.parse("info.is_success")
    """A rule over one step, as in `info.opening >= 0.10`, or `file.py:function` over the trace."""
    success_when: Literal["any_step", "last_step"] | None = None
    """Which steps count. Left out, a verdict stands only where both readings give it."""
    out_of_range: Literal["clip", "pass"] | None = None
    """What becomes of an action beyond the action space."""
    blank_frames: Texts = ()
    """The fields of the observation that may give frames of one flat colour."""
    acts_alike: Flag = False
    """True declares that different checkpoints may take the very same actions."""
    seed_hook: Literal["global"] | Reference | None = None
    """For an environment that ignores its seed."""
    start_ignores: Texts = ()
    """Fields of the start state that paired trials need not share."""
    deterministic: bool = True
    """False lets freeze accept episodes that do not repeat exactly."""
    reference: bool = False
    """A privileged condition, which stays out of rankings."""
    timeout_s: Annotated[float, Field(gt=0), NotBoolean] = 120
    """How long one step or reset may take."""
    noise_seed: Seed | None = None
    """Replaces `seed` for the policy alone."""
    latency: Latency = Field(default_factory=Latency)
    """The delay of each inference."""
    scheduler: Text | None = None
    """sync, async, ensemble, rtc, adaptive or `file.py:Name`."""
    scheduler_args: dict[str, JsonValue] = Field(default_factory=dict)
    """The scheduler's keyword arguments."""
    hold: Hold | None = None
    """The action while none is ready."""
    control_hz: Annotated[float, Field(gt=0, le=1e6), NotBoolean] | None = None
    """The control rate, in steps a second."""
    tool: tuple[Channel, ...] = ()
    """The channels of the tool's position, in metres."""
    grasping: Channel | None = None
    """A step rule that holds during a grasp attempt."""
    batch: Annotated[int, Field(strict=True, ge=1, le=MOST_BATCHED)] | None = None
    """Episodes that run in step. The policy gets their observations stacked."""
    clock: Literal["virtual", "wall"] = "virtual"
    """`wall` drives a real robot in real time."""
    launch: tuple[str, ...] = ()
    """The command that starts the condition on a real robot."""
    demos: Demos | None = None
    """The demonstrations to record."""
    train: Train | None = None
    """How the checkpoints are trained."""

    @property
    def can_repeat(self) -> bool:
        """Whether a reset is meant to give the same episode each time, policy included."""
        is_simulated = bool(self.env) and self.clock == "virtual"
        return is_simulated and self.deterministic and not is_server(self.policy)

    @property
    def code(self) -> tuple[str, ...]:
        """The values that may name code."""
        values = (*(getattr(self, key) for key in CODE_KEYS), self.demos and self.demos.policy)
        shown_by = self.policy_args.get("demonstrator") if self.policy == OPEN_LOOP else None
        return tuple(value for value in (*values, shown_by) if isinstance(value, str))


class Suite(ProtocolTable):
    """A benchmark's tasks. A protocol writes only the name, and a lock holds the rest."""

    name: Text
    tasks: dict[Label, dict[str, JsonValue]]
    """Each task's keys of [setup], as a protocol would write them."""


class Contrast(ProtocolTable):
    """Selects cells and forms one estimate. Without rules it never decides anything."""

    name: Text | None = None
    compare: dict[str, Labels] = Field(default_factory=dict)
    """A factor with two levels: the first minus the second."""
    first: dict[str, Label] = Field(default_factory=dict)
    """The levels of the side from which `second` is subtracted."""
    second: dict[str, Label] = Field(default_factory=dict)
    """In place of `compare`: two sides, which may differ in several factors at once."""
    where: dict[str, Labels] = Field(default_factory=dict)
    """The levels of other factors. A factor left open is averaged."""
    each: Texts = ()
    """Factors for whose every level the contrast is repeated."""
    metric: Text = SUCCESS
    """`success`, `steps`, `return`, a name from `[metrics]`, or one that stages, an operator or a
    latency add, such as `progress`."""
    among: Literal["all", "successes"] = "all"
    """The trials over which a metric is averaged."""
    interval: Interval | None = None
    """By default it follows from the design."""

    @property
    def compared(self) -> dict[str, tuple[str, ...]]:
        """The factors in which the sides differ, each with its first and second level."""
        apart = ((f, (level, self.second.get(f, level))) for f, level in self.first.items())
        return self.compare | {factor: pair for factor, pair in apart if pair[0] != pair[1]}

    @property
    def fixed(self) -> dict[str, tuple[str, ...]]:
        """The levels that are named for all sides alike."""
        return self.where | {f: (x,) for f, x in self.first.items() if self.second.get(f) == x}

    @property
    def sides(self) -> list[tuple[str, ...]]:
        """Levels of the compared factors: one side for a level, two for a difference, and four
        for a difference of differences. The first is added, and so is the fourth."""
        pairs = self.compared.values()
        return list(zip(*pairs, strict=True) if self.first else product(*pairs))

    @property
    def order(self) -> int:
        """How many times a difference is taken."""
        return 1 if self.first else len(self.compare)

    def sign(self, side: tuple[str, ...]) -> int:
        return (1, -1, -1, 1)[self.sides.index(side)]


class Claim(Contrast):
    """An estimate with the two rules that decide it."""

    name: Text
    """What the report calls the claim."""
    against_all: dict[str, Label] = Field(default_factory=dict)
    """In place of `compare`: a factor and one level, to compare with each of its other levels."""
    supported_if: ClaimRule
    """A rule over estimate, lower and upper, as in `lower > 0 and estimate >= 0.10`."""
    refuted_if: ClaimRule
    """A rule of the same form, which can never hold together with `supported_if`."""
    differs_in: Texts = ()
    """Keys in which the sides differ on purpose, as well as in the policy."""
    pivot: Text | None = None
    """What follows if the claim is refuted."""
    assume: Assumption | None = None
    """The true rates to assume when the study is planned."""

    @field_validator("against_all")
    @classmethod
    def _instead_of_sides(cls, value: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        """A lock holds the claim against each rival, which has both keys."""
        taken = [key for key in ("compare", "first", "second") if info.data.get(key)]
        if value and taken and info.context == DRAFT:
            raise InputError(f'give this or "{taken[0]}", not both.')
        return value


class Audit(ProtocolTable):
    """A claim that an environment passes `audit`. `env` and `env_args` default to the setup's."""

    name: Text
    """What the report calls the audit."""
    env: Text | None = None
    """The environment, if it is not the setup's."""
    env_args: dict[str, JsonValue] = Field(default_factory=dict)
    """Its keyword arguments, if they are not the setup's."""
    object: Text | None = None
    """The MuJoCo body that the robot moves."""


class Analysis(ProtocolTable):
    confidence: Annotated[float, Field(ge=0.5, le=0.9999)] = 0.95
    """The two-sided level of every interval."""
    bootstrap_draws: Annotated[int, Field(strict=True, ge=100, le=1_000_000)] = 20_000
    """The number of draws of the descriptive bootstrap."""
    seed: Seed = 20260929
    """The seed of that bootstrap, and of a plan's simulation."""
    secondary: Texts = ()
    """Metrics to tabulate besides those in `[metrics]`, such as `["steps"]`."""
    diagnostic_samples: Count | None = None
    """Diagnostics use at most this many first samples, and else all."""
    latency_metrics: Flag = True
    """False where a scheduler only plays chunks, and timing is not what is studied."""
    tasks: Literal["fixed", "sample"] = "fixed"
    """With "sample", claims are about tasks like these, and not only about these."""


class Protocol(ProtocolTable):
    format: Literal[1]
    """The version of the protocol's format, which is 1."""
    title: Text
    """The title of the report."""
    hypothesis: Text | None = None
    """What you expect, in words, for the report."""
    rehearsal: Flag = False
    """A reduced study, which every output labels as such."""
    seed: Seed = 0
    """Of the schedule's order and the policies' seeds."""
    files: Texts = ()
    """More files or folders to freeze."""
    outputs: Texts = ()
    """Files or folders that an argument names and the study writes, so that they are not frozen."""
    suite: Annotated[Suite, WithJsonSchema({"type": "string"})] | None = None
    """A benchmark, such as `metaworld/MT10`. It stands for the `task` factor."""
    tasks: Labels | None = None
    """The tasks of the suite to run, if not all."""
    setup: Setup = Field(default_factory=Setup)
    """What all conditions share."""
    factors: dict[Label, dict[Label, Setup]] = Field(default_factory=dict)
    """`[factors.FACTOR.LEVEL]` overrides keys of `[setup]`."""
    skip: tuple[dict[str, Labels], ...] = ()
    """Each entry leaves out the conditions that have one of its levels of every factor in it."""
    claims: tuple[Claim, ...] = ()
    """The claims that decide the verdict."""
    contrasts: tuple[Contrast, ...] = ()
    """Comparisons that decide nothing."""
    audits: tuple[Audit, ...] = ()
    """Claims that an environment passes its audit."""
    metrics: dict[Label, WrittenMetric] = Field(default_factory=dict)
    """Numbers to take from each episode, by name: each a table, or `file.py:function`."""
    diagnostics: dict[Label, Metric] = Field(default_factory=dict)
    """Numbers to compare over the steps that two episodes share, by name."""
    analysis: Analysis = Field(default_factory=Analysis)
    """The settings of the statistics."""
    stages: dict[Label, Text] = Field(default_factory=dict)
    """In order, each with a step rule or, for an operator, a description. They give `progress`."""
    stopping: Stopping | None = None
    """When to look at the trials so far, in order to stop early."""
    plan: Planning = Field(default_factory=Planning)
    """The target power and the budget."""
    operator: Operator | None = None
    """How a person runs and judges the trials."""

    @field_validator("claims")
    @classmethod
    def _one_a_rival(cls, claims: tuple[Claim, ...], info: ValidationInfo) -> tuple[Claim, ...]:
        setup, factors = info.data.get("setup", Setup()), info.data.get("factors", {})
        return tuple(for_each_rival(claims, setup, factors))

    def mentions(self, *keys: str) -> bool:
        """Whether [setup] or any level sets one of the keys."""
        levels = (level for factor in self.factors.values() for level in factor.values())
        return any(setup.model_fields_set.intersection(keys) for setup in (self.setup, *levels))

    @property
    def is_rehearsal(self) -> bool:
        return self.rehearsal or bool(self.operator and self.operator.rehearsal)

    @property
    def studies_latency(self) -> bool:
        return self.analysis.latency_metrics and self.mentions("latency", "scheduler", "clock")

    @property
    def all_metrics(self) -> dict[str, AnyMetric]:
        """All that are taken from a trace: the protocol's own, the progress over stages that rules
        judge and, in a study of latency or schedulers, the built-in ones."""
        built_in = latency_metrics() if self.studies_latency else {}
        unused = None if self.operator else "late_tick_rate"  # A virtual clock is never late.
        rules = () if self.operator else tuple(self.stages.values())
        return {
            **({PROGRESS: progress_over(rules)} if rules else {}),
            **self.metrics,
            **{name: metric for name, metric in built_in.items() if name != unused},
        }

    @property
    def rates(self) -> tuple[str, ...]:
        """The metrics that are 0 or 1 by their nature: success, each stage, each failure mode."""
        modes = self.operator.failure_modes if self.operator else ()
        return (SUCCESS, *self.stages, *map(mode_metric, modes))

    @property
    def fractions(self) -> tuple[str, ...]:
        """The metrics that lie between 0 and 1 by their nature."""
        return (*self.rates, PROGRESS) if self.stages else self.rates

    @property
    def noted_metrics(self) -> tuple[str, ...]:
        """The metrics that come from an operator, and so need no environment."""
        return (*self.fractions, *self.operator.counters, SECONDS) if self.operator else ()

    @property
    def secondary_metrics(self) -> tuple[str, ...]:
        """The numeric metrics that get a table: those listed, defined or used by an estimate."""
        used = (estimate.metric for estimate in (*self.claims, *self.contrasts))
        graded = (PROGRESS,) if self.stages else ()
        counters = self.operator.counters if self.operator else ()
        names = dict.fromkeys(
            (*graded, *self.analysis.secondary, *self.all_metrics, *counters, *used)
        )
        return tuple(name for name in names if name != SUCCESS)
