"""What a frozen study commits to, on one page. It is made from the protocol alone, which does not
hold the order of trials."""

import json
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any

from robotrial.analysis.results import Results
from robotrial.errors import counted, joined
from robotrial.evidence.sources import MODULE
from robotrial.protocol.conditions import conditions
from robotrial.protocol.keys import hide, occurrences
from robotrial.protocol.resets import format_resets
from robotrial.protocol.rivals import whole_name
from robotrial.protocol.schema import SUCCESS, TASK, Claim, Protocol
from robotrial.protocol.selection import estimand
from robotrial.protocol.suites import shared_keys
from robotrial.report.choices import selection_blocks
from robotrial.report.document import (
    Block,
    Column,
    Document,
    Listing,
    Paragraph,
    Section,
    marked,
    printable,
    table,
)
from robotrial.report.dossier import Dossier, Preregistration
from robotrial.report.facts import facts
from robotrial.report.funnel import planned_stages
from robotrial.report.learning import prerequisite_tables, recipes
from robotrial.report.naming import clock, method_name
from robotrial.report.notes import beside_verdict
from robotrial.report.operator_rules import blocking, exclusion_rule, rubric
from robotrial.report.rounding import Scale, percent, points_scale, rate_scale
from robotrial.report.rule_words import in_words
from robotrial.report.standing import REHEARSAL
from robotrial.report.stopping import planned_looks
from robotrial.report.summary import timestamps

MOST_FILES_LISTED = 12
_READINGS = {
    "any_step": "any step",
    "last_step": "the last step",
    None: "any step, where the last step gives the same verdict",
}


def preregistration(frozen: Preregistration, dossier: Dossier, results: Results) -> Document:
    protocol, operator, gates = frozen.protocol, frozen.protocol.operator, results.prerequisites
    mark = REHEARSAL if protocol.is_rehearsal else ""
    parts: dict[str, tuple[Block, ...]] = {
        "Amendments": tuple(_amendments(dossier)),
        "Conditions": tuple(_conditions(protocol, frozen.keys)),
        "Artifacts": tuple(_artifacts(protocol, dossier.hashes)),
        "Choice of checkpoints": tuple(selection_blocks(results.selection)),
        "Training": tuple(recipes(dossier.trainings)),
        "Prerequisites": tuple(prerequisite_tables(gates)),
        "Rubric": tuple(rubric(operator) if operator else _success(protocol)),
        "Stages": tuple(planned_stages(protocol)),
        "Claims": tuple(_claims(protocol, frozen.intervals)),
        "Trials and power": tuple(map(Paragraph, (_size(protocol), *dossier.plan))),
        "Stopping": tuple(planned_looks(frozen.looks)),
        "Blocks": (Paragraph(blocking(operator, conditions(protocol))),) if operator else (),
        "Exclusions": (Paragraph(exclusion_rule(operator)),),
        "Caveats": tuple(map(Paragraph, frozen.notes)),
    }
    first = "first " if dossier.amendments else ""
    standing = f"{first}frozen at {clock(frozen.time)} UTC. No trial has an outcome."
    if any(gate.status == "fail" for gate in gates):
        standing += " A replay gate failed, so none can be run."
    opening = f"{mark}. " if mark else ""
    since = "".join(f", and amended at {event.time}" for event in dossier.amendments[-1:])
    document = Document(
        title=dossier.title,
        facts=tuple(facts(dossier)),
        digest=dossier.digest or "",
        mark=mark,
        summary=(
            Paragraph(standing, f"{opening}Preregistration:"),
            *_amended(dossier),
            *beside_verdict(frozen.warnings),
            *timestamps(dossier.stamps),
        ),
        sections=tuple(
            marked(Section(title, blocks), mark) for title, blocks in parts.items() if blocks
        ),
        methods=opening
        + f"The protocol was frozen at {frozen.time} (digest {dossier.digest}){since}. "
        + _size(protocol),
        compact=True,
    )
    return printable(document)


def _settings(values: Mapping[str, Any], keys: Collection[str]) -> str:
    written = "; ".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values.items())
    spellings = {*keys, *(json.dumps(key, ensure_ascii=False)[1:-1] for key in keys)}
    return hide(written, occurrences(written, spellings))


def _conditions(protocol: Protocol, keys: Collection[str]) -> Iterator[Paragraph]:
    shown: dict[str, Any] = {"mode": "json", "exclude_unset": True, "exclude": {"pilot_resets"}}
    if suite := protocol.suite:
        shared = _settings(shared_keys(suite, protocol.factors[TASK]), keys)
        yield Paragraph(f"{suite.name} ({shared}), except as set below.", "Suite:")
    for factor, levels in protocol.factors.items():
        settings = {name: _settings(s.model_dump(**shown), keys) for name, s in levels.items()}
        named = (f"{name} ({text})" if text else name for name, text in settings.items())
        yield Paragraph(f"{joined(named)}.", f"{factor}:")
    skipped = (
        joined(f"{factor} = {' or '.join(levels)}" for factor, levels in entry.items())
        for entry in protocol.skip
    )
    if protocol.skip:
        yield Paragraph(f"{'; '.join(skipped)}.", "Left out:")
    common = protocol.setup.model_dump(**shown)
    common.pop("resets", None)
    if common:
        yield Paragraph(f"{_settings(common, keys)}.", "Setup:")


def _artifacts(protocol: Protocol, hashes: Mapping[str, str]) -> Iterator[Block]:
    # The modules of installed packages would crowd out the study's own files.
    names = tuple(name for name in hashes if not name.startswith(MODULE))[:MOST_FILES_LISTED]
    if names:
        yield table(
            "hashes",
            "Frozen files and models",
            Column("File or model", names, "name"),
            Column("SHA-256", tuple(hashes[name] for name in names), "code"),
        )
    if rest := len(hashes) - len(names):
        more = counted(rest, "more file" if names else "file")
        yield Paragraph(f"The digest covers the hashes of {more}, which lock.json lists.")
    if not hashes:
        yield Paragraph("No file is frozen but the protocol.")
    if protocol.operator and protocol.operator.confirm:
        yield Paragraph(" ".join(protocol.operator.confirm), "To confirm at each sitting:")


def _success(protocol: Protocol) -> Iterator[Paragraph]:
    setups = [condition.setup for condition in conditions(protocol)]
    rules = dict.fromkeys(
        f"{setup.success}, over the whole trace"
        if isinstance(setup.success, str)
        else f"{setup.success}, on {_READINGS[setup.success_when]}"
        for setup in setups
    )
    yield Paragraph(f"{'; '.join(rules)}.", "Success:" if len(rules) == 1 else "By condition:")


def _claims(protocol: Protocol, planned: Mapping[str, str]) -> Iterator[Paragraph]:
    for name, group in groupby(protocol.claims, lambda claim: whole_name(claim) or claim.name):
        claim, *rest = group
        method = f"{method_name(claim.interval)} " if claim.interval else ""
        interval = f"two-sided {percent(protocol.analysis.confidence)} {method}interval"
        if not claim.interval and claim.name in planned:
            interval += f" (the default, planned as {method_name(planned[claim.name])})"
        text = f"{estimand(claim, protocol.factors)}, with a {interval}."
        if rest:
            rivals = joined(rival for other in rest for _, rival in other.compare.values())
            text += (
                f" The same is estimated against {rivals}. The claim is supported if its rule "
                "holds against every rival, and refuted if it is against any."
            )
        if protocol.analysis.tasks == "sample":
            text += " An average over tasks takes them as a sample."
        yield Paragraph(text, f'"{name}":')
        support, kill = (
            f"{rule}, that is, if {in_words(str(rule), _scale(claim))}."
            for rule in (claim.supported_if, claim.refuted_if)
        )
        yield Paragraph(support, "Supported if", "good")
        yield Paragraph(f"refuted if {kill}", "Kill criterion:", "bad")
        if claim.pivot:
            yield Paragraph(claim.pivot, "Pivot:")
    for audit in protocol.audits:
        yield Paragraph("an audit, refuted if a check fails.", f'"{audit.name}":')
    if not (protocol.claims or protocol.audits):
        yield Paragraph("None. The study only describes, and will have no verdict.")
    if protocol.contrasts:
        estimands = "; ".join(
            estimand(contrast, protocol.factors) for contrast in protocol.contrasts
        )
        yield Paragraph(f"{estimands}.", "Contrasts, which decide nothing:")


def _size(protocol: Protocol) -> str:
    resolved = conditions(protocol)
    trials = sum(len(c.checkpoints) * len(c.setup.resets) for c in resolved)
    resets = format_resets(sorted({reset for c in resolved for reset in c.setup.resets}))
    return (
        f"The study has {'at most ' if protocol.stopping else ''}{counted(trials, 'trial')} "
        f"in {counted(len(resolved), 'condition')}, on "
        f"{'placements' if protocol.operator else 'resets'} {resets}."
    )


def _amended(dossier: Dossier) -> Iterator[Paragraph]:
    if amendments := dossier.amendments:
        times = "once" if len(amendments) == 1 else f"{len(amendments):,} times, last"
        yield Paragraph(
            f"this is not the study as first frozen. It was changed {times} at "
            f"{clock(amendments[-1].time)} UTC, and this page shows it as it stands now. The first "
            "digest does not cover the changes.",
            "Amended:",
            "open",
        )


def _amendments(dossier: Dossier) -> Iterator[Block]:
    for event in dossier.amendments:
        yield Paragraph(event.text, f"{clock(event.time)} UTC:")
        if event.diff:
            yield Listing("", event.diff, diff=True)


def _scale(claim: Claim) -> Scale:
    if claim.metric != SUCCESS:
        return Scale()
    return points_scale() if claim.compare else rate_scale()
