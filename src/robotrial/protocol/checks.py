"""What a protocol must satisfy beyond the shape of its tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from robotrial.errors import listing, suggest
from robotrial.protocol.conditions import Condition
from robotrial.protocol.fields import is_server
from robotrial.protocol.launch import check_placeholders, check_recorded_alike, sample_commands
from robotrial.protocol.merging import merge
from robotrial.protocol.metrics import LATENCY_METRICS
from robotrial.protocol.open_loop import check_open_loop
from robotrial.protocol.places import Place, ProtocolError
from robotrial.protocol.rivals import as_written, check_against_all
from robotrial.protocol.rules import example
from robotrial.protocol.schema import BUILT_IN_METRICS, SUCCESS, Audit, Claim, Contrast, Protocol
from robotrial.protocol.selection import AMONG_NEEDS_A_METRIC, label, repeated
from robotrial.protocol.stages import check_stages

# Columns of the exported table, which a factor or a metric would collide with.
RESERVED = (
    *("trial", "run", "reset", "status", SUCCESS, *BUILT_IN_METRICS),
    *("reason", "policy_seed", "checkpoint_sha256", "start_sha256"),
    *("post_hoc", "is_reference", "rehearsal", "stopped_early"),
)
OPERATOR_COLUMNS = (
    *("code", "block", "placement", "description"),
    *("outcome", "time", "seconds", "note"),
)


def check(protocol: Protocol) -> None:
    reserved = (*RESERVED, *LATENCY_METRICS) if protocol.studies_latency else RESERVED
    _check_names(protocol, reserved)
    check_stages(protocol, (*reserved, *OPERATOR_COLUMNS) if protocol.operator else reserved)
    for position, skipped in enumerate(protocol.skip):
        _check_levels(protocol, skipped, ("skip", position))
        if not skipped:
            raise ProtocolError(("skip", position), 'name levels, as in { FACTOR = "LEVEL" }.')
    for metric in protocol.analysis.secondary:
        _check_metric(protocol, metric, ("analysis", "secondary"))
    for position, contrast in enumerate(protocol.contrasts):
        _check_selection(protocol, contrast, ("contrasts", position))
    for position, claim in as_written(protocol.claims):
        check_against_all(protocol, claim, ("claims", position))
        _check_selection(protocol, claim, ("claims", position))
        _check_rules(claim, ("claims", position), is_fraction=claim.metric in protocol.fractions)
        if claim.each:
            raise ProtocolError(
                ("claims", position, "each"), "a claim is one estimate. Write one for each level."
            )
    for position, audit in enumerate(protocol.audits):
        if not (audit.env or protocol.setup.env):
            raise ProtocolError(("audits", position), 'no "env", here or in [setup]. Add one.')


def check_operated(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    assert protocol.operator is not None
    list(sample_commands(conditions))
    check_recorded_alike(conditions)
    if any(condition.setup.batch for condition in conditions):
        raise ProtocolError(("operator",), "an operator runs one trial at a time. Remove batch.")
    if (
        len({bool(c.setup.env) for c in conditions}) > 1
        or len({bool(c.setup.launch) for c in conditions}) > 1
    ):
        raise ProtocolError(
            ("operator",), "give env, or launch, to every condition or to none, or it would show."
        )
    traced = set(protocol.secondary_metrics) - set(protocol.noted_metrics)
    if not conditions[0].setup.env and (traced or protocol.diagnostics or protocol.audits):
        raise ProtocolError(
            ("operator",),
            "metrics, diagnostics and audits need an env. Without one, claim on seconds, on "
            "[stages], or on counters = [...] that the operator keeps.",
        )
    for name, levels in protocol.operator.blocked_by.items():
        is_taken = name in (*RESERVED, *OPERATOR_COLUMNS, *protocol.factors)
        if is_taken or len(set(levels)) < len(levels):
            raise ProtocolError(
                ("operator", "blocked_by", name), "give it a name of its own, and each level once."
            )
    if taken := set(OPERATOR_COLUMNS) & {*protocol.factors, *protocol.metrics}:
        raise ProtocolError(("operator",), f"the name {listing(taken)} is taken. Choose another.")


def check_new(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """Further checks for a protocol that is about to be written or locked. A lock opens without
    these checks."""
    for condition in conditions:
        check_placeholders(condition)
    _check_scheduled(protocol, conditions)
    check_open_loop(protocol, conditions)
    amended = {f"amended_{name}" for name in ("status", *protocol.metrics)}
    nuisances = protocol.operator.blocked_by if protocol.operator else {}
    tables: dict[Place, set[str]] = {
        ("factors",): amended.intersection(protocol.factors),
        ("metrics",): amended.intersection(protocol.metrics),
        ("operator", "blocked_by"): amended.union(protocol.all_metrics).intersection(nuisances),
    }
    for place, taken in tables.items():
        if name := min(taken, default=None):
            raise ProtocolError(
                (*place, name), f'the exported table has another column "{name}". Rename this one.'
            )


def _check_scheduled(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """Refuse keys that only a scheduler reads, in a study that has none. A server reads
    `execute`."""
    if protocol.mentions("latency", "scheduler", "clock"):
        return
    served = any(is_server(condition.setup.policy) for condition in conditions)
    for condition in conditions:
        for key, (_, table) in merge(protocol, condition.levels).items():
            if key[0] == "hold" or (key[0] == "scheduler_args" and not served):
                raise ProtocolError(
                    (*table, key[0]),
                    'no condition has a scheduler to read this. Add, say, scheduler = "sync", or '
                    "remove it.",
                )


def _check_names(protocol: Protocol, reserved: Sequence[str]) -> None:
    taken = set(reserved)
    for table in ("factors", "metrics", "diagnostics"):
        for name in getattr(protocol, table):
            if name in taken:
                mend = "Write runs = [...] in [setup]." if name == "run" else "Choose another."
                raise ProtocolError((table, name), f'the name "{name}" is taken. {mend}')
            taken.add(name)
    claimed: set[str] = set()
    named: dict[str, Iterator[tuple[int, Audit | Claim]]] = {
        "audits": enumerate(protocol.audits),
        "claims": as_written(protocol.claims),
    }
    for table, claims in named.items():
        for position, claim in claims:
            if claim.name in claimed:
                raise ProtocolError(
                    (table, position, "name"), f'"{claim.name}" is used twice. Rename one.'
                )
            claimed.add(claim.name)


def _check_metric(protocol: Protocol, metric: str, place: Place) -> None:
    own = (*protocol.all_metrics, *protocol.noted_metrics)
    known = dict.fromkeys((*protocol.fractions, *BUILT_IN_METRICS, *own))
    if metric not in known:
        raise ProtocolError(
            place,
            f'"{metric}" is not a metric. Define it under [metrics]. {suggest(metric, known)}',
        )


def _check_selection(protocol: Protocol, estimate: Contrast, place: Place) -> None:
    _check_metric(protocol, estimate.metric, (*place, "metric"))
    if estimate.among != "all" and estimate.metric == SUCCESS:
        raise ProtocolError((*place, "among"), AMONG_NEEDS_A_METRIC)
    _check_levels(protocol, estimate.compare, (*place, "compare"))
    _check_levels(protocol, estimate.where, (*place, "where"))
    if {"first", "second"} & estimate.model_fields_set:
        _check_sides(protocol, estimate, place)
    _check_levels(protocol, dict.fromkeys(estimate.each, ()), (*place, "each"))
    for factor in estimate.each:
        if factor in (*estimate.compare, *estimate.first) or estimate.each.count(factor) > 1:
            raise ProtocolError(
                (*place, "each"), f'"{factor}" is compared or listed already. Remove it here.'
            )
    if len(estimate.compare) > 2:
        raise ProtocolError(
            (*place, "compare"), "compare one factor, or two for a difference of differences."
        )
    for factor, pair in estimate.compare.items():
        if len(pair) != 2:
            raise ProtocolError(
                (*place, "compare", factor),
                f"give two different levels, first minus second, not [{listing(pair)}].",
            )
        if factor in estimate.where:
            raise ProtocolError(
                (*place, "where", factor), f'"{factor}" is compared too. Remove it from "where".'
            )


def _check_sides(protocol: Protocol, estimate: Contrast, place: Place) -> None:
    if estimate.compare:
        raise ProtocolError((*place, "compare"), 'give this, or "first" and "second", not both.')
    sides = {"first": estimate.first, "second": estimate.second}
    for key, side in sides.items():
        _check_levels(protocol, {factor: (x,) for factor, x in side.items()}, (*place, key))
    for key, side in sides.items():
        if lacking := [f'"{f}"' for f in estimate.first | estimate.second if f not in side]:
            raise ProtocolError(
                (*place, key),
                f"no level of {listing(lacking)}. Give both sides these factors.",
            )
    if estimate.first == estimate.second:
        raise ProtocolError((*place, "second"), 'it is the same as "first". Change a level.')
    for factor in estimate.first.keys() & estimate.where.keys():
        raise ProtocolError(
            (*place, "where", factor), f'the sides name "{factor}" too. Remove it from "where".'
        )


def _check_levels(protocol: Protocol, chosen: Mapping[str, tuple[str, ...]], place: Place) -> None:
    for factor, levels in chosen.items():
        if factor not in protocol.factors:
            raise ProtocolError(
                (*place, factor), f'"{factor}" is not a factor. {suggest(factor, protocol.factors)}'
            )
        if len(set(levels)) < len(levels):
            raise ProtocolError(
                (*place, factor), f"[{listing(levels)}] repeats a level. Name each once."
            )
        for level in levels:
            if level not in protocol.factors[factor]:
                mend = suggest(level, protocol.factors[factor])
                raise ProtocolError((*place, factor), f'"{level}" is not a level. {mend}')


def _check_rules(claim: Claim, place: Place, *, is_fraction: bool) -> None:
    """The rules must leave the claim open to both verdicts, and never give both at once."""
    reach = claim.order
    span = (-reach, max(reach, 1)) if is_fraction else (-math.inf, math.inf)
    for key in ("supported_if", "refuted_if"):
        rule = getattr(claim, key)
        if example(rule, span=span) is None:
            scale = f" Rates are fractions, so these lie between {span[0]} and {span[1]}."
            raise ProtocolError(
                (*place, key),
                f'"{rule}" can never hold, given lower <= estimate <= upper.'
                f"{scale if is_fraction else ''} Change the rule.",
            )
    if both := example(claim.supported_if, claim.refuted_if, span=span):
        raise ProtocolError(
            (*place, "refuted_if"),
            f'"{claim.supported_if}" and "{claim.refuted_if}" can both hold, for example with an '
            f"estimate of {both['estimate']:g} and an interval from {both['lower']:g} to "
            f"{both['upper']:g}. Change one, so that no result gives both verdicts.",
        )


def check_skips(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """Refuse a skip of a cell that an estimate needs. An average gives each level one weight on
    every side, so it can spare no cell."""
    if not protocol.skip:
        return
    averaged = {}
    for factor, levels in protocol.factors.items():
        for level in levels:
            if all(c.levels[factor] != level for c in conditions):
                raise ProtocolError(
                    ("skip",), f'no condition is left with {factor} = "{level}". Skip fewer.'
                )
        primary = dict.fromkeys(c.levels[factor] for c in conditions if not c.setup.reference)
        averaged[factor] = tuple(primary or levels)
    present = {condition.key for condition in conditions}
    for place, estimate in _estimates(protocol):
        for needed in _needed(estimate, averaged):
            if frozenset(needed.items()) not in present:
                raise ProtocolError(place, _refusal(estimate, needed, averaged))


def _estimates(protocol: Protocol) -> Iterator[tuple[Place, Contrast]]:
    yield from ((("claims", position), claim) for position, claim in as_written(protocol.claims))
    for position, written in enumerate(protocol.contrasts):
        for estimate in repeated([written], protocol.factors):
            yield ("contrasts", position), estimate


def _needed(estimate: Contrast, averaged: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    others = {f: estimate.fixed.get(f, averaged[f]) for f in averaged if f not in estimate.compared}
    for side, stratum in product(estimate.sides, product(*others.values())):
        levels = dict(zip((*estimate.compared, *others), (*side, *stratum), strict=True))
        yield {factor: levels[factor] for factor in averaged}


def _refusal(
    estimate: Contrast, skipped: Mapping[str, str], averaged: Mapping[str, Sequence[str]]
) -> str:
    ranging = [
        factor
        for factor, levels in averaged.items()
        if factor not in estimate.compared and len(estimate.fixed.get(factor, levels)) > 1
    ]
    needs = f'it needs the condition "{label(skipped)}", which "skip" leaves out.'
    if not ranging:
        return f"{needs} Choose other levels, or run that condition."
    return (
        f"{needs} Without it, the average over {' and '.join(ranging)} would cover unlike sets of "
        'conditions. In "where", name levels that every side has.'
    )
