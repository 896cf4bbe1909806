"""The `suite` of a protocol: a benchmark's tasks, which stand for the `task` factor.

A draft takes the tasks from the installed suite. A lock holds them, so a frozen study needs neither
that package nor the same release of it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from robotrial import extensions
from robotrial.errors import InputError, listing, suggest
from robotrial.protocol.conditions import Condition
from robotrial.protocol.fields import DRAFT
from robotrial.protocol.merging import SUITE, merge, place_of
from robotrial.protocol.places import ProtocolError, dotted
from robotrial.protocol.resets import format_resets, parse_resets
from robotrial.protocol.schema import TASK, Protocol, Setup, Suite

# What a suite may set: the world and its rules, and nothing of the policy.
KEYS = (
    *("env", "env_args", "resets", "pilot_resets", "max_steps", "success", "success_when"),
    *("out_of_range", "seed_hook", "start_ignores", "blank_frames", "control_hz", "timeout_s"),
)
STOPS = "stop_at_success"  # the argument with which a suite's environment ends at a success


def suite_named(name: str) -> Suite:
    """The installed suite of this name, such as "metaworld/MT10"."""
    benchmarks = extensions.installed(extensions.SUITES)
    benchmark = name.partition("/")[0]
    suites = _suites_of([benchmark] if benchmark in benchmarks else benchmarks)
    if name not in suites:
        raise InputError(f'"{name:.80}" is no installed suite. {suggest(name, suites)}')
    mend = f"Mend that package ({benchmarks[benchmark].value})."
    try:
        suite = Suite.model_validate({"name": name, "tasks": suites[name].tasks})
        for task, keys in suite.tasks.items():
            if others := [key for key in keys if key not in KEYS]:
                raise InputError(
                    f'the task "{task}" of "{name}" sets {listing(others)}, which is for a '
                    f"protocol to say. {mend}"
                )
            Setup.model_validate(keys, context=DRAFT)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f'"{name}" has a fault at {dotted(fault["loc"])}: {fault["msg"].rstrip(".")}. {mend}'
        ) from None
    if not suite.tasks:
        raise InputError(f'"{name}" has no tasks. {mend}')
    return suite


def _suites_of(benchmarks: Iterable[str]) -> dict[str, extensions.Suite]:
    return {
        f"{benchmark}/{name}": suite
        for benchmark in benchmarks
        for name, suite in extensions.suites(benchmark).items()
    }


def with_suite(tables: dict[str, Any], frozen: Suite | None) -> dict[str, Any]:
    """A protocol's tables with the suite in the place of its name. That is the `frozen` one, if it
    has this name, and otherwise the installed one."""
    if "suite" not in tables:
        return tables
    name = tables["suite"]
    if not isinstance(name, str):
        raise ProtocolError(SUITE, f'{name!r:.80} will not do. Name one, as in "metaworld/MT10".')
    try:
        return tables | {"suite": frozen if frozen and frozen.name == name else suite_named(name)}
    except InputError as error:
        raise ProtocolError(SUITE, str(error)) from None


def with_tasks(protocol: Protocol) -> Protocol:
    """The protocol with a level of `task` for each task of its suite that it runs. A level holds
    only what the protocol writes for it, as `merge` adds the suite's own keys."""
    suite, own = protocol.suite, protocol.factors.get(TASK, {})
    if suite is None:
        if protocol.tasks:
            raise ProtocolError(("tasks",), 'these are tasks of a suite. Add suite = "NAME".')
        return protocol
    chosen = protocol.tasks or tuple(suite.tasks)
    named = [(("tasks",), task) for task in chosen] + [(("factors", TASK, t), t) for t in own]
    for place, task in named:
        if task not in suite.tasks:
            mend = suggest(task, suite.tasks)
            raise ProtocolError(place, f'"{task}" is not a task of {suite.name}. {mend}')
        if task not in chosen:
            raise ProtocolError(place, f'"tasks" leaves "{task}" out. List it, or remove this.')
        if chosen.count(task) > 1:
            raise ProtocolError(place, f'"{task}" is listed twice. List each task once.')
    levels = {task: own.get(task, Setup()) for task in chosen}
    return protocol.model_copy(update={"factors": protocol.factors | {TASK: levels}})


def check_overrides(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    """Refuse a key of the protocol that the suite's environment would not honour."""
    if protocol.suite is None:
        return
    for condition in conditions:
        keys = protocol.suite.tasks[condition.levels[TASK]]
        _check_ending(protocol, condition, Setup.model_validate(keys))
        if keys.get("pilot_resets") == [] and "resets" in keys:
            _check_stored(protocol, condition, parse_resets(keys["resets"]))


def _check_ending(protocol: Protocol, condition: Condition, own: Setup) -> None:
    """Where an episode ends at the suite's success, another rule sees nothing that comes later."""
    setup, written = condition.setup, merge(protocol, condition.levels)
    if written.get(("env_args", STOPS)) != (True, SUITE):
        return
    for key in ("success", "success_when"):
        if getattr(setup, key) != getattr(own, key):
            raise ProtocolError(
                place_of(written, key),
                "this suite ends an episode at its own first success, so nothing after that would "
                f"count. Add env_args.{STOPS} = false to play on, or set it to true to end there.",
            )


def _check_stored(protocol: Protocol, condition: Condition, stored: Sequence[int]) -> None:
    """A suite with no pilot resets has a fixed list of starts."""
    setup, written = condition.setup, merge(protocol, condition.levels)
    if place_of(written, "env")[:1] != SUITE:
        return
    for key in ("resets", "pilot_resets"):
        if lacking := sorted(set(getattr(setup, key)).difference(stored)):
            raise ProtocolError(
                place_of(written, key),
                f"this suite stores the starts {format_resets(stored)}, and has none for "
                f"{format_resets(lacking)}. Choose among its starts, or remove this key.",
            )


def shared_keys(suite: Suite, tasks: Iterable[str]) -> dict[str, Any]:
    """The keys to which the suite gives one value in all of these tasks."""
    first, *others = (suite.tasks[task] for task in tasks)
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}


def changes(frozen: Suite, tasks: Iterable[str]) -> Iterator[str]:
    """A sentence for each way in which the installed suite differs from a frozen one, in the tasks
    that a study runs."""
    try:
        today = suite_named(frozen.name)
    except InputError:
        yield f'The suite "{frozen.name}" is not installed, so its tasks were not compared.'
        return
    changed: dict[str, list[str]] = {}
    for task in tasks:
        then: Mapping[str, object] = frozen.tasks[task]
        now = today.tasks.get(task, {})
        for key in (key for key in KEYS if then.get(key) != now.get(key)):
            changed.setdefault(key, []).append(task)
    for key, names in changed.items():
        yield f'The suite "{frozen.name}" has another {key} today for {listing(names, 4)}.'
    if added := [task for task in today.tasks if task not in frozen.tasks]:
        yield f'The suite "{frozen.name}" has more tasks today: {listing(added, 4)}.'
