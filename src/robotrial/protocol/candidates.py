"""The choices of checkpoints that a study needs, each once, however many conditions share it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from robotrial.errors import suggest
from robotrial.protocol.choosing import CANDIDATE, WILDCARD, ChoiceRule, Choose
from robotrial.protocol.conditions import Condition
from robotrial.protocol.merging import merge, place_of
from robotrial.protocol.places import ProtocolError
from robotrial.protocol.resets import format_resets
from robotrial.protocol.schema import BUILT_IN_METRICS, SUCCESS, Protocol


def choices(conditions: Sequence[Condition]) -> dict[ChoiceRule, list[int]]:
    """The rule of each choice, with the positions of the conditions that share it."""
    found: dict[ChoiceRule, list[int]] = {}
    for position, condition in enumerate(conditions):
        for rule in _rules(condition).values():
            found.setdefault(rule, []).append(position)
    return found


def with_chosen(
    conditions: Sequence[Condition], chosen: Mapping[ChoiceRule, str]
) -> tuple[Condition, ...]:
    """The conditions, with the path of the chosen checkpoint wherever they have candidates."""
    return tuple(
        replace(c, checkpoints={run: chosen[rule] for run, rule in rules.items()})
        if (rules := _rules(c))
        else c
        for c in conditions
    )


def validation_resets(condition: Condition) -> tuple[int, ...]:
    """Empty for a condition that has no candidates."""
    choose = condition.setup.choose
    return choose.resets if choose and _has_candidates(condition) else ()


def check_choosing(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """Refuse a choice that cannot be made, or that would show a test reset."""
    choosing = [condition for condition in conditions if _has_candidates(condition)]
    tested = {reset for c in conditions for reset in c.setup.resets} if choosing else set()
    for condition in choosing:
        for key, problem in _faults(protocol, condition, tested):
            raise ProtocolError(place_of(merge(protocol, condition.levels), *key), problem)
    unused = (
        f'no checkpoint here has "{CANDIDATE}" in its path. Write, say, checkpoint = '
        f'"weights/step-{CANDIDATE}.pt", or remove this.'
    )
    if protocol.setup.choose and not choosing:
        raise ProtocolError(("setup", "choose"), unused)
    for factor, levels in protocol.factors.items():
        for level in levels.keys() - {condition.levels[factor] for condition in choosing}:
            if levels[level].choose:
                raise ProtocolError(("factors", factor, level, "choose"), unused)


def _has_candidates(condition: Condition) -> bool:
    """A factor may be named candidate, and its level then fills the place."""
    return CANDIDATE in (condition.setup.checkpoint or "") and "candidate" not in condition.levels


def _rules(condition: Condition) -> dict[str | None, ChoiceRule]:
    """By run. The condition is as the protocol gives it, with no checkpoint chosen."""
    choose = condition.setup.choose
    if not (choose and _has_candidates(condition)):
        return {}
    levels = tuple((factor, condition.levels[factor]) for factor in sorted(set(choose.each)))
    how = choose.candidates, choose.metric, choose.prefer or "higher", choose.ties, levels
    return {run: ChoiceRule(path or "", *how) for run, path in condition.checkpoints.items()}


def _faults(
    protocol: Protocol, condition: Condition, tested: set[int]
) -> Iterator[tuple[tuple[str, ...], str]]:
    choose = condition.setup.choose
    if protocol.operator:
        yield ("checkpoint",), "candidates are played in simulation only. Name one checkpoint."
    if condition.setup.train:
        yield (
            ("checkpoint",),
            '"train" makes one checkpoint a run, so there is nothing to choose among. Remove '
            f'"{CANDIDATE}".',
        )
    if choose is None:
        yield (
            ("checkpoint",),
            f'nothing says how "{CANDIDATE}" is chosen. Add, say, choose.resets = "5000-5049".',
        )
        return
    if shared := [reset for reset in choose.resets if reset in tested]:
        yield (
            ("choose", "resets"),
            f"they overlap the test resets at {format_resets(shared)}. A checkpoint cannot be "
            "tested on a reset that it was chosen for: choose other ids.",
        )
    yield from _rule_faults(protocol, choose)


def _rule_faults(protocol: Protocol, choose: Choose) -> Iterator[tuple[tuple[str, ...], str]]:
    metrics = (SUCCESS, *BUILT_IN_METRICS, *protocol.all_metrics)
    if choose.metric not in metrics:
        mend = suggest(choose.metric, metrics)
        yield ("choose", "metric"), f'"{choose.metric}" is not a metric. {mend}'
    if choose.metric != SUCCESS and choose.prefer is None:
        yield ("choose", "metric"), 'say which is better: add choose.prefer = "higher" or "lower".'
    for factor in choose.each:
        if factor not in protocol.factors:
            mend = suggest(factor, protocol.factors)
            yield ("choose", "each"), f'"{factor}" is not a factor. {mend}'
    for candidate in choose.candidates:
        if candidate.count(WILDCARD) > 1:
            yield ("choose", "candidates"), f'"{candidate}" has more than one *. Keep one.'
    if len(set(choose.candidates)) < len(choose.candidates):
        yield ("choose", "candidates"), "a candidate is listed twice. List each once."
