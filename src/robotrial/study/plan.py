"""`plan` for a study folder."""

from robotrial.analysis.planning import StudyPlan, plan_protocol
from robotrial.evidence.access import draft, is_frozen, open_study
from robotrial.evidence.folder import Folder
from robotrial.trials.table import pilot_table


def plan(folder: Folder) -> StudyPlan:
    history = open_study(folder) if is_frozen(folder) else None
    protocol = history.current.protocol if history else draft(folder)[0]
    added = history.added(history.current.conditions) if history else ()
    return plan_protocol(protocol, pilot_table(folder, protocol), post_hoc=added)
