"""`plan` for a study folder."""

from robotrial.analysis.planning import StudyPlan, plan_protocol
from robotrial.analysis.table import Status, TrialTable
from robotrial.checks.measurement import Row
from robotrial.evidence.folder import Folder
from robotrial.protocol.conditions import conditions
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol
from robotrial.study.opening import draft, is_frozen, open_study
from robotrial.study.pilots import last_pilot
from robotrial.study.tabulating import tabulate


def plan(folder: Folder) -> StudyPlan:
    history = open_study(folder) if is_frozen(folder) else None
    protocol = history.current.protocol if history else draft(folder)[0]
    added = history.added(history.current.conditions) if history else ()
    return plan_protocol(protocol, pilot_table(folder, protocol), post_hoc=added)


def pilot_table(folder: Folder, protocol: Protocol) -> TrialTable | None:
    """The last pilot, unless a condition has been added or changed since."""
    resolved = conditions(protocol)
    if (outcomes := last_pilot(folder, resolved)) is None:
        return None
    rows = (
        Row(Trial(0, position, run, reset), Status(success), {})
        for position, played in enumerate(outcomes)
        for run, reset, success in played
    )
    return tabulate(protocol, resolved, rows, {})
