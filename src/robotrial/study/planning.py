"""`plan` for a study folder."""

from robotrial.analysis.planning import StudyPlan, plan_protocol
from robotrial.analysis.table import Status, TrialTable
from robotrial.evidence.folder import Folder
from robotrial.protocol.conditions import conditions
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol
from robotrial.study.opening import draft, is_frozen, open_study
from robotrial.study.pilots import read_pilots, setup_key
from robotrial.study.tabulating import Row, tabulate


def plan(folder: Folder) -> StudyPlan:
    protocol = open_study(folder).current.protocol if is_frozen(folder) else draft(folder)[0]
    return plan_protocol(protocol, pilot_table(folder, protocol))


def pilot_table(folder: Folder, protocol: Protocol) -> TrialTable | None:
    """The last pilot, unless a condition has been added or changed since."""
    resolved, outcomes = conditions(protocol), read_pilots(folder).outcomes
    keys = [setup_key(condition) for condition in resolved]
    if not set(keys) <= set(outcomes):
        return None
    rows = (
        Row(Trial(0, position, run, reset), Status(success), {})
        for position, key in enumerate(keys)
        for run, reset, success in outcomes[key]
    )
    return tabulate(protocol, resolved, rows, {})
