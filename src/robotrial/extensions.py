"""What an installed package can add to robotrial, and how it is found: by entry point.

The bundled intervals, policy kinds, environments and suites are found in the same way, from the
tables in pyproject.toml. Listing a group imports nothing, and an entry is imported only when it is
used. docs/extending.md has an example.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, Literal

from robotrial.errors import InputError, suggest

INTERVALS = "robotrial.intervals"
POLICIES = "robotrial.policies"
ENVIRONMENTS = "robotrial.environments"
BASELINES = "robotrial.baselines"
SUITES = "robotrial.suites"
SHORTCUTS = "robotrial.shortcuts"
PARTS = "robotrial.parts"

CountDesign = Literal["one rate", "unpaired", "paired"]


@dataclass(frozen=True, kw_only=True)
class IntervalMethod:
    """A two-sided interval. A protocol selects it by the name of its entry point."""

    name: str
    """As a table prints it: "Wilson"."""
    citation: str
    """As a methods paragraph has it: "the score interval of Wilson (1927)"."""
    design: CountDesign | Literal["other"]
    """What it is made for. The first three have one checkpoint a side, and 0/1 outcomes. "other"
    is every remaining design, for which there is only the crossed t."""
    function: Callable[..., tuple[Any, ...]]
    """Takes arrays of counts and gives the arrays `(lower, upper)`. By design, it is called with:

        one rate    (k, n, confidence=, design_effect=)
        unpaired    (k1, n1, k0, n0, confidence=, design_effects=)
        paired      (only_first, only_second, pairs, confidence=, design_effect=)
    """
    score: Callable[..., Any] | None = None
    """Where the interval inverts a test: its z statistic, from the same counts and a true
    difference. Planning then needs no search for the ends."""
    monotone: bool = False
    """Whether both ends rise with the first count even next to none and all, where those of a Wald
    interval do not. Planning then need not try those counts one by one."""

    def fits(self, design: str) -> bool:
        """An unpaired interval fits pairs too, by ignoring that they are pairs."""
        return design == self.design or (design, self.design) == ("paired", "unpaired")


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What an environment says of itself, which can be read without building it."""

    contract: Callable[[Mapping[str, Any]], Any]
    """Takes a trace's columns, and says for each row whether success holds."""
    privileged_expert: bool = False
    """Whether its `make_expert()` reads state that no policy sees."""
    also_terminates: str | None = None
    """When an episode terminates without success, if one can: "when the vehicle is lost"."""
    fixed_args: Mapping[str, object] = field(default_factory=dict)
    """The arguments that its id sets, and on which its contract depends."""
    shares_process: bool = False
    """Whether it keeps no state outside its instances, so that several may live in one process."""
    may_truncate: bool = True
    """Whether it can truncate an episode before the time limit."""


@dataclass(frozen=True)
class Suite:
    """A benchmark's tasks, which a protocol selects with `suite = "ENTRY_POINT/NAME"`. The module
    that defines it is imported to read a protocol, so it should import no simulator."""

    tasks: Mapping[str, Mapping[str, Any]]
    """By name, each with its keys of [setup] as a protocol would write them."""
    shares_process: bool = False
    """Whether the environments of this module's factories may live in one process. A policy then
    loads once, and not once a task."""


@cache
def installed(group: str) -> Mapping[str, EntryPoint]:
    """The entry points of a group, in the order of their names."""
    found: dict[str, EntryPoint] = {}
    for point in sorted(_entry_points().select(group=group), key=lambda point: point.name):
        if found.setdefault(point.name, point).value != point.value:
            raise InputError(
                f'Two installed packages define "{point.name}" in {group}: '
                f"{found[point.name].value} and {point.value}. Uninstall one of them."
            )
    if not found:
        raise InputError(
            f"robotrial's own entry points ({group}) are not installed. Install it again: run "
            "`pip install .` in its folder."
        )
    return found


@cache
def _entry_points() -> EntryPoints:
    """Of all groups at once, as each search reads a file of every installed package."""
    return entry_points()  # type: ignore[return-value]  # Python 3.11 gives a dict that selects.


def load(group: str, name: str) -> Any:
    """Import the object behind an entry point."""
    points = installed(group)
    if name not in points:
        raise InputError(
            f'No installed package has "{name:.80}" among its {group}. Install the one that the '
            f"study was written with. {suggest(name, points)}"
        )
    try:
        return points[name].load()
    except Exception as error:
        raise InputError(
            f'"{name}" ({points[name].value}) cannot be imported: {error!r}. Mend that package, '
            "or install it again."
        ) from error


@cache
def interval_method(name: str) -> IntervalMethod:
    """The interval that a protocol selects with `interval = name`."""
    method = load(INTERVALS, name)
    designs = ("other",) if name == "crossed-t" else ("one rate", "unpaired", "paired")
    if not isinstance(method, IntervalMethod) or method.design not in designs:
        raise InputError(
            f'The interval "{name}" ({installed(INTERVALS)[name].value}) must be a '
            'robotrial.extensions.IntervalMethod whose design is "one rate", "unpaired" or '
            '"paired". Mend that package.'
        )
    return method


def suites(benchmark: str) -> Mapping[str, Suite]:
    """The suites behind one entry point, by the part of their names after the slash."""
    found = load(SUITES, benchmark)
    if not (isinstance(found, Mapping) and all(isinstance(s, Suite) for s in found.values())):
        raise InputError(
            f'"{benchmark}" ({installed(SUITES)[benchmark].value}) must be a dict from names to '
            "robotrial.extensions.Suite. Mend that package."
        )
    return found


def shares_process(factory: str) -> bool:
    """Whether a `package:name` is a suite's factory whose environments may live in one process."""
    module = factory.partition(":")[0]
    named = (name for name, point in installed(SUITES).items() if point.module == module)
    return any(suite.shares_process for name in named for suite in suites(name).values())


def namespace_of(env_id: str) -> EntryPoint | None:
    """The entry point whose module registers the ids of this Gymnasium namespace, if one does."""
    namespace, slash, _ = env_id.partition("/")
    return installed(ENVIRONMENTS).get(namespace) if slash else None


def declaration(env_id: str) -> Declaration | None:
    """What an environment declares, by its id in any spelling that Gymnasium takes: with or
    without `package:` in front and a version behind."""
    env_id = env_id.rpartition(":")[2]
    if (point := namespace_of(env_id)) is None:
        return None
    declared: Mapping[str, Declaration] = load(ENVIRONMENTS, point.name)
    versions = [name for name in declared if env_id in (name, name.rpartition("-v")[0])]
    latest = max(versions, key=lambda name: (len(name), name), default=None)
    return declared[latest] if latest else None


def is_baseline(reference: str) -> bool:
    """Whether a `package:Name` is a policy that acts from a checkpoint of `robotrial train`. Such
    a class keeps no state outside its instances."""
    return any(point.value == reference for point in installed(BASELINES).values())
