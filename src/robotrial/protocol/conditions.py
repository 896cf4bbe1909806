"""Resolve a protocol's factors into conditions, each with its complete setup."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice, product
from typing import Any

from robotrial.errors import InputError, suggest
from robotrial.protocol.choosing import CANDIDATE, Choose
from robotrial.protocol.delays import Latency
from robotrial.protocol.fields import Address, is_reference
from robotrial.protocol.merging import Written, expand, merge, nest, place_of
from robotrial.protocol.places import Place, ProtocolError
from robotrial.protocol.policies import for_policy, privilege
from robotrial.protocol.resets import format_resets
from robotrial.protocol.schema import (
    OPEN_LOOP,
    SCHEDULERS,
    TASK,
    Demos,
    Protocol,
    Setup,
    Train,
)
from robotrial.protocol.selection import Levels, label

BY_HAND = ("resets", "pilot_resets", "checkpoint", "runs", "reference", "launch")
MOST_CONDITIONS = 2_000
MOST_TRIALS = 1_000_000
FIRST_PILOT_RESET = 900_000
PILOT_RESETS = 20

_EXAMPLES = {"env": "MountainCarContinuous-v0", "policy": "policy.py:act", "resets": "1000-1089"}
_LEARNING: dict[str, tuple[type[Demos | Train | Choose], dict[str, str]]] = {
    "choose": (Choose, {"resets": '"5000-5049"'}),
    "demos": (Demos, {"folder": '"demos"', "resets": '"40000-40199"', "episodes": "80"}),
    "train": (Train, {"family": '"diffusion"', "windows": "320_000"}),
}


@dataclass(frozen=True, eq=False)
class Condition:
    """One level of each factor."""

    levels: Levels
    setup: Setup
    checkpoints: Mapping[str | None, str | None]
    """Each run's checkpoint path. Without `runs` there is one run, named None."""

    @property
    def task(self) -> str | None:
        return self.levels.get(TASK)

    @property
    def name(self) -> str:
        return label(self.levels)

    @property
    def key(self) -> frozenset[tuple[str, str]]:
        """What identifies the condition from one amendment to the next."""
        return frozenset(self.levels.items())


def conditions(protocol: Protocol, frozen: Sequence[Setup] = ()) -> tuple[Condition, ...]:
    """Every combination of levels that is not skipped, in the order written. `frozen` has the
    setups that a lock holds, whose values then stand in the place of today's defaults."""
    for factor, tables in protocol.factors.items():
        if not tables:
            raise ProtocolError(("factors", factor), f"no levels. Add [factors.{factor}.LEVEL].")
    total = math.prod(len(levels) for levels in protocol.factors.values())
    if total > MOST_CONDITIONS:
        raise ProtocolError(
            ("factors",), f"{total:,} conditions are more than the limit of {MOST_CONDITIONS:,}."
        )
    _check_addresses(protocol)
    resolved, trials, defaults = [], 0, iter(frozen)
    for chosen in product(*protocol.factors.values()):
        levels = dict(zip(protocol.factors, chosen, strict=True))
        if any(all(levels[f] in named for f, named in skip.items()) for skip in protocol.skip):
            continue
        resolved.append(_resolve(protocol, levels, next(defaults, None)))
        trials += len(resolved[-1].checkpoints) * len(resolved[-1].setup.resets)
        if trials > MOST_TRIALS:
            raise ProtocolError((), f"the study has more than the limit of {MOST_TRIALS:,} trials.")
    return tuple(resolved) if frozen else _with_pilot_resets(resolved)


def spare_resets(tested: set[int]) -> tuple[int, ...]:
    """The default pilot resets."""
    free = (reset for reset in count(FIRST_PILOT_RESET) if reset not in tested)
    return tuple(islice(free, PILOT_RESETS))


def _check_addresses(protocol: Protocol) -> None:
    """Refuse a malformed server address, even one that every level overrides, since the lock keeps
    the whole text."""
    tables: dict[Place, Setup] = {("setup",): protocol.setup}
    for factor, levels in protocol.factors.items():
        tables |= {("factors", factor, level): setup for level, setup in levels.items()}
    for place, setup in tables.items():
        try:
            if "://" in setup.policy:
                Address.parse(setup.policy)
        except InputError as error:
            raise ProtocolError((*place, "policy"), str(error)) from None


def _resolve(protocol: Protocol, levels: Levels, frozen: Setup | None) -> Condition:
    written, defaults = merge(protocol, levels), frozen or Setup()
    by_hand = protocol.operator is not None and ("env",) not in written
    for name, example in _EXAMPLES.items():
        if (name,) not in written and (name == "resets" or not by_hand):
            whose = f' for condition "{label(levels)}"' if levels else ""
            raise ProtocolError(("setup",), f'no "{name}"{whose}. Add, say, {name} = "{example}".')
    values = nest(written if by_hand else for_policy(written))
    values |= _learning(values, levels, written, defaults)
    if protocol.mentions("latency", "scheduler"):
        scheduler = frozen.scheduler if frozen else "sync" if protocol.mentions("latency") else None
        values |= _timing(values, written, defaults.latency, scheduler)
    if frozen is None:  # A lock holds the answer, so opening one imports no environment.
        values |= privilege(values, written)
    setup = defaults.model_copy(update=values)
    _check_driver(protocol, setup, written)
    return Condition(levels, setup, _checkpoints(setup, levels, written))


def _check_driver(protocol: Protocol, setup: Setup, written: Written) -> None:
    """Trials are simulated, or run by hand, or run on a robot behind Gymnasium while a person
    resets and judges. A key of another kind would be ignored, so it is refused."""
    operated = protocol.operator is not None
    if setup.clock == "wall" and not (operated and setup.env and setup.max_steps):
        place = place_of(written, "clock")
        raise ProtocolError(place, "a wall clock needs env, max_steps and an [operator] table.")
    if operated and setup.env and setup.clock != "wall":
        place = (*written["env",][1], "env")
        raise ProtocolError(place, 'with an [operator], add clock = "wall", or remove env.')
    unused = {"launch"} if setup.env else set(Setup.model_fields) - set(BY_HAND)
    unused |= {"success", "success_when", *_LEARNING} if operated else set()
    for key, (_, place) in written.items():
        if key[0] in unused:
            kind = "a person judges" if operated else "is simulated"
            raise ProtocolError((*place, *key), f"a study that {kind} has no use for this here.")


def _timing(
    values: dict[str, Any], written: Written, no_latency: Latency, usual_scheduler: str | None
) -> dict[str, Any]:
    """A condition's latency and scheduler. Actions that depend on no observation can be sent ahead,
    so they need no scheduler."""
    latency = no_latency.model_copy(update=values.get("latency", {}))
    table = next((place for key, (_, place) in written.items() if key[0] == "latency"), ())
    try:
        latency.check()
    except InputError as error:
        raise ProtocolError((*table, "latency"), str(error)) from None
    scheduler = values.get("scheduler", usual_scheduler)
    if scheduler is not None and scheduler not in SCHEDULERS and not is_reference(scheduler):
        raise ProtocolError(
            (*written["scheduler",][1], "scheduler"),
            f'"{scheduler}" is not a scheduler. Write "file.py:Name", or name a built-in. '
            + suggest(scheduler, SCHEDULERS),
        )
    return {
        "latency": latency,
        "scheduler": None if values.get("policy") in ("constant", OPEN_LOOP) else scheduler,
    }


def _learning(
    values: dict[str, Any], levels: Levels, written: Written, defaults: Setup
) -> dict[str, Any]:
    """A condition's `choose`, `demos` and `train` tables. A level may give part of one, so only
    now can a key be missing."""
    tables: dict[str, Any] = {}
    for name, (kind, needed) in _LEARNING.items():
        if name not in values:
            continue
        for key, example in needed.items():
            if key not in values[name]:
                raise ProtocolError(
                    place_of(written, name),
                    f'no "{key}" for condition "{label(levels)}". Add, say, {key} = {example}.',
                )
        if name == "demos":
            place = place_of(written, name, "folder")
            if "{run}" in values[name]["folder"]:
                raise ProtocolError(place, 'all runs train on one recording. Remove "{run}".')
            values[name]["folder"] = expand(values[name]["folder"], levels, place)
        tables[name] = (getattr(defaults, name) or kind()).model_copy(update=values[name])
    return tables


def _checkpoints(setup: Setup, levels: Levels, written: Written) -> dict[str | None, str | None]:
    if setup.runs is not None:
        place = (*written["runs",][1], "runs")
        if len(set(setup.runs)) < len(setup.runs):
            raise ProtocolError(place, "a run is listed twice. List each training once.")
        if setup.checkpoint is None or (len(setup.runs) > 1 and "{run}" not in setup.checkpoint):
            raise ProtocolError(
                place,
                "runs are separate trainings, so each needs its own checkpoint. Write, say, "
                'checkpoint = "weights/seed-{run}.pt".',
            )
    if setup.checkpoint is None:
        return {None: None}
    place = (*written["checkpoint",][1], "checkpoint")
    runs: tuple[str | None, ...] = setup.runs or (None,)
    known = {"candidate": CANDIDATE, **levels}  # It stays open until the freeze has chosen.
    return {
        run: expand(setup.checkpoint, {**known, **({"run": run} if run else {})}, place)
        for run in runs
    }


def _with_pilot_resets(resolved: list[Condition]) -> tuple[Condition, ...]:
    tested = {reset for condition in resolved for reset in condition.setup.resets}
    for condition in resolved:
        if shared := [reset for reset in condition.setup.pilot_resets if reset in tested]:
            raise ProtocolError(
                ("setup", "pilot_resets"),
                f"pilot resets overlap the test resets at {format_resets(shared)}. What was tuned "
                "on a reset cannot be tested on it: choose other ids, or remove pilot_resets to "
                "get a default that does not overlap.",
            )
    shown = {reset for c in resolved if c.setup.demos for reset in c.setup.demos.resets}
    default = {"pilot_resets": spare_resets(tested | shown)}
    return tuple(
        c
        if "pilot_resets" in c.setup.model_fields_set
        else Condition(c.levels, c.setup.model_copy(update=default), c.checkpoints)
        for c in resolved
    )
