"""Make the lock of a freeze or an amendment: check the study, try it, and list what it uses."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from robotrial.analysis.analysing import claim_methods
from robotrial.analysis.methods import DEFAULT_METHODS
from robotrial.analysis.planning import boundaries, plan_protocol
from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.errors import InputError
from robotrial.evidence.amendments import stopping_objection
from robotrial.evidence.choices import with_winners
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.lock import Lock
from robotrial.evidence.pilots import read_pilots, require_apart
from robotrial.evidence.records import FORMAT, now
from robotrial.evidence.sources import mismatches
from robotrial.evidence.warnings import new_warnings
from robotrial.extensions import INTERVALS, installed
from robotrial.freezing import contracts
from robotrial.freezing.borrowed_checkpoints import borrowed, code_notes
from robotrial.freezing.choosing import dropped_checkpoints, make_choices
from robotrial.freezing.pilot_starts import require_unpiloted
from robotrial.freezing.tryout import Findings, try_out
from robotrial.freezing.workers import Workers
from robotrial.parts import parts_used
from robotrial.protocol.candidates import validation_resets
from robotrial.protocol.checks import check_new
from robotrial.protocol.conditions import Condition
from robotrial.protocol.defaults import resolve
from robotrial.protocol.fields import place_named
from robotrial.protocol.learning import recordings
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol
from robotrial.protocol.stopping import Look
from robotrial.report.planning.notes import lock_text, worded_study
from robotrial.running.versions import own_version
from robotrial.trials import inventory
from robotrial.trials.table import analysed, pilot_table, tabulate

if TYPE_CHECKING:
    from robotrial.training.stand_ins import Prepared


def make_lock(
    folder: Folder,
    protocol: Protocol,
    resolved: Sequence[Condition],
    text: str,
    trials: Sequence[Trial],
    workers: Workers,
    history: History | None = None,
) -> Lock:
    """Check and try the study, and give its lock. `history` is that of one being amended."""
    if not (history and history.has_begun):  # From then on, a factor cannot be renamed.
        check_new(protocol, resolved)
    pilots = read_pilots(folder)
    require_apart(resolved, pilots.resets, f"were used in a pilot ({folder.pilot})")
    require_apart(resolved, pilots.shown_resets, f"were used for validation ({folder.pilot})")
    looks = _looks(protocol, resolved, history)
    made = make_choices(folder, protocol, resolved, history, workers)
    validating = {reset for condition in resolved for reset in validation_resets(condition)}
    resolved = with_winners(resolved, made, folder.lock.name)
    settled = _unchanged_checkpoints(folder, history)
    lenders = borrowed(folder, resolved, settled)
    checkpoints = inventory.checkpoint_digests(folder, resolved)
    methods = history.current.lock.methods if history else DEFAULT_METHODS
    # The analysis refuses an interval that does not fit the design: better now than at the end.
    unplayed = tabulate(
        protocol, resolved, (TrialRow(t, TrialStatus.PENDING, {}) for t in trials), checkpoints
    )
    unplayed = replace(unplayed, methods=methods)
    analysed(protocol, unplayed, quick=True, mode="confirmatory")
    plan = plan_protocol(
        protocol,
        pilot_table(folder, protocol),
        tables=False,
        post_hoc=history.added(resolved) if history else (),
        looks=looks,
    )
    findings, learning = _try(folder, protocol, resolved, checkpoints, history, workers)
    # A first freeze has just compared the starts of its own validation resets.
    shown = pilots.shown_resets - (set() if history else validating.difference(pilots.resets))
    require_unpiloted(folder, protocol, resolved, shown, history, workers.count)
    arguments = dict(findings.arguments)
    sources = inventory.source_digests(folder, protocol, resolved, findings.used, arguments)
    sources |= contracts.still_needed(history, resolved) if history else {}
    # A copy of the study may have left its repository, and the rules that ignored a file, behind.
    kept_private = sources.keys() & set(history.current.lock.unpublished if history else ())
    unpublished = tuple(sorted({*inventory.unpublished(folder, sources), *kept_private}))
    versions, others = inventory.package_versions(findings.used)
    others |= _interval_versions(protocol)  # No trial uses them, so they are only recorded.
    if any(c.setup.env and not c.setup.can_repeat for c in resolved):
        versions["robotrial"] = own_version()  # No tryout can show that another acts the same.
    return Lock(
        format=FORMAT,
        frozen_at=now(),
        protocol=text,
        resolved=resolve(protocol, resolved),
        methods=methods,
        claim_methods=claim_methods(unplayed, protocol.claims),
        apparatus=findings.apparatus,
        parts=parts_used(name for name, _ in findings.used.modules),
        sources=sources,
        policy_sources=_policy_sources(folder, resolved, findings, sources),
        unpublished=unpublished,
        source_text=inventory.source_texts(folder, (n for n in sources if n not in unpublished)),
        checkpoints=checkpoints,
        choices=made,
        dropped_checkpoints=dropped_checkpoints(folder, checkpoints, made, history),
        arguments=arguments,
        demonstrations=learning.demonstrations if learning else {},
        trainings=learning.trainings if learning else {},
        versions=versions,
        context=inventory.machine() | inventory.git_commit(folder) | others,
        looks=looks,
        plan=json.loads(json.dumps(worded_study(plan).to_json())),
        plan_text=lock_text(plan),
        notes=(*findings.notes, *code_notes(lenders, settled)),
        warnings=new_warnings(folder, findings.warnings, ()),
        schedule=tuple(trials),
    )


def _looks(
    protocol: Protocol, resolved: Sequence[Condition], history: History | None
) -> tuple[Look, ...]:
    """From the first outcome on they stay as they are, unless `[stopping]` is removed."""
    if history and history.has_begun:
        if why := stopping_objection(history.current, protocol, resolved):
            raise InputError(f"The amendment is refused, as outcomes exist and {why}.")
        return history.primary.lock.looks if protocol.stopping else ()
    return boundaries.looks(protocol, resolved)


def _interval_versions(protocol: Protocol) -> dict[str, str]:
    """The version of each other package whose interval the protocol selects."""
    chosen = {estimate.interval for estimate in (*protocol.claims, *protocol.contrasts)}
    packages = (point.dist for name, point in installed(INTERVALS).items() if name in chosen)
    return {p.name: p.version for p in packages if p and p.name != "robotrial"}


def _policy_sources(
    folder: Folder, resolved: Sequence[Condition], findings: Findings, sources: dict[str, str]
) -> tuple[str, ...]:
    """The sources that building a policy brought in, and that no environment imports."""
    code = [name for condition in resolved for name in condition.setup.code]
    hooks = {place_named(c.setup.seed_hook) for c in resolved if c.setup.seed_hook}
    of_policies = inventory.used_files(folder, code, findings.used_by_policies)
    of_envs = inventory.used_files(folder, code, findings.used_by_envs)
    return tuple(sorted((of_policies - of_envs - hooks) & sources.keys()))


def _unchanged_checkpoints(folder: Folder, history: History | None) -> set[str]:
    frozen = history.current.lock.checkpoints if history else {}
    return frozen.keys() - {name for name, _ in mismatches(folder.path, frozen)}


def _try(
    folder: Folder,
    protocol: Protocol,
    resolved: Sequence[Condition],
    checkpoints: dict[str, str],
    history: History | None,
    workers: Workers,
) -> tuple[Findings, "Prepared | None"]:
    if not recordings(resolved):
        return try_out(folder, protocol, resolved, checkpoints, {}, history, workers), None
    from robotrial.training.stand_ins import prepare

    with TemporaryDirectory(dir=folder.scratch) as scratch:
        learning = prepare(folder, resolved, Path(scratch).resolve(), history)
        stand_ins = learning.stand_ins
        found = try_out(folder, protocol, resolved, checkpoints, stand_ins, history, workers)
    notes = (*found.notes, *learning.notes)
    return replace(found, used=found.used | learning.used, notes=notes), learning
