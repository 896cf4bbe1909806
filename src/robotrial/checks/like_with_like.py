"""Sides that differ in the policy must meet the same world, unless the claim says otherwise."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from robotrial.checks.measurement import Finding, Flaw, Measurement
from robotrial.errors import joined, shortened
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schema import Claim
from robotrial.protocol.steps import StepRule

POLICY_FACTOR = "policy"
_POLICY_KEYS = ("policy", "policy_args", "scheduler", "scheduler_args", "train", "launch")
_LONGEST_VALUE = 60  # characters

Differences = dict[str, tuple[object, object]]  # each side's value, by key of the setup


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw in each claim whose sides differ in the policy and in something undeclared.

    After the freeze it finds none: the verdict's sentence names what differs.
    """
    claims = [claim for claim in measurement.claims if claim.order]
    if not claims or not measurement.apparatus:
        return None
    flaws = []
    if measurement.history is None:
        flaws = [flaw for claim in claims for flaw in _flaws(measurement, claim)]
    keys = dict.fromkeys(key for claim in claims for key in differs_in(measurement, claim))
    if keys:
        return Finding(f"Compared sides also differ in {joined(keys)}, as the verdict says.", flaws)
    return Finding("Wherever compared sides differ in the policy, they met the same world.", flaws)


def differs_in(measurement: Measurement, claim: Claim) -> tuple[str, ...]:
    """The keys besides the policy in which a claim's sides differ, for the verdict to name."""
    confounded, anywhere = _differences(measurement, claim)
    return tuple(key for key in anywhere if key in confounded or _is_named(key, claim.differs_in))


def _flaws(measurement: Measurement, claim: Claim) -> Iterator[Flaw]:
    """The differences that a claim's `differs_in` lacks, and the names in it that are none."""
    confounded, anywhere = _differences(measurement, claim)
    if unnamed := [key for key in confounded if not _is_named(key, claim.differs_in)]:
        values = []
        for key in unnamed:
            one, other = confounded[key]
            values.append(f"{key} ({_shown(one)} against {_shown(other)})")
        line = ", ".join(f'"{key}"' for key in (*claim.differs_in, *unnamed))
        yield Flaw(
            f'The sides of the claim "{claim.name}" differ in the policy, and also in '
            f"{joined(values)}, so a difference could come from either. Make them equal or, if "
            f"they differ on purpose, add differs_in = [{line}] to the claim.",
            claim=claim.name,
        )
    for name in claim.differs_in:
        if not any(_is_named(key, [name]) for key in anywhere):
            yield Flaw(
                f'The claim "{claim.name}" has "{name}" in differs_in, but besides the policy its '
                f"sides differ in {joined(anywhere) or 'nothing'}. Remove it.",
                claim=claim.name,
            )


def _differences(measurement: Measurement, claim: Claim) -> tuple[Differences, Differences]:
    """What differs in the world where the policy differs too, and what differs at all."""
    confounded: Differences = {}
    anywhere: Differences = {}
    conditions = measurement.conditions
    for first, second in _compared(measurement, claim):
        one, other = _world(measurement, first), _world(measurement, second)
        pairs = {key: (one.get(key), other.get(key)) for key in one | other}
        found = {key: (a, b) for key, (a, b) in pairs.items() if _meaning(a) != _meaning(b)}
        if not (conditions[first].setup.out_of_range and conditions[second].setup.out_of_range):
            found.pop("out_of_range", None)  # A side that needs no such line stays in the space.
        anywhere |= found
        if _policy(conditions[first]) != _policy(conditions[second]):
            confounded |= found
    return confounded, anywhere


def _compared(measurement: Measurement, claim: Claim) -> Iterator[tuple[int, int]]:
    """The pairs of conditions that are subtracted directly: in a difference of differences, those
    that differ in one factor."""
    conditions, compared = measurement.conditions, claim.compared
    strata: dict[tuple[str, ...], list[int]] = {}
    for position in measurement.members(claim):
        levels = conditions[position].levels
        others = tuple(level for factor, level in levels.items() if factor not in compared)
        strata.setdefault(others, []).append(position)

    def side(position: int) -> int:
        return claim.sides.index(tuple(conditions[position].levels[f] for f in compared))

    for members in strata.values():
        for a, b in combinations(sorted(members, key=side), 2):
            apart = sum(conditions[a].levels[f] != conditions[b].levels[f] for f in compared)
            if claim.order == 1 or apart == 1:
                yield a, b


def _world(measurement: Measurement, position: int) -> dict[str, object]:
    """All that a condition sets besides its policy, by key, with defaults filled in."""
    setup, apparatus = measurement.conditions[position].setup, measurement.apparatus[position]
    return {
        "env": setup.env,
        **{f"env_args.{name}": value for name, value in setup.env_args.items()},
        "max_steps": apparatus.horizon,
        "success": setup.success,
        "success_when": setup.success_when or "any_step",
        "seed_hook": setup.seed_hook,
        "out_of_range": "clip" if setup.out_of_range == "clip" else "pass",
        "latency": {key: value for key, value in setup.latency if value},
        "control_hz": setup.control_hz and apparatus.rate_hz,
    }


def _policy(condition: Condition) -> tuple[object, ...]:
    """A value that is equal for two conditions with the same policy.

    Levels of the factor named policy count as two policies, even if they run the same one.
    """
    keys = (getattr(condition.setup, key) for key in _POLICY_KEYS)
    return condition.levels.get(POLICY_FACTOR), list(condition.checkpoints.values()), *keys


def _is_named(key: str, names: Sequence[str]) -> bool:
    """Whether `names` has the key or its table, as `env_args` is the table of `env_args.mass`."""
    return key in names or key.partition(".")[0] in names


def _meaning(value: object) -> object:
    """The value to compare: two step rules are the same if their expressions are."""
    return value.expression if isinstance(value, StepRule) else value


def _shown(value: object) -> str:
    return "none" if value in (None, {}) else shortened(str(value), _LONGEST_VALUE)
