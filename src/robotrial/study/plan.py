"""`plan` for a study folder."""

from robotrial.analysis.planning import StudyPlan, plan_protocol
from robotrial.evidence.access import draft, is_frozen, open_study
from robotrial.evidence.folder import Folder
from robotrial.report.planning.notes import worded_study
from robotrial.trials.table import pilot_table


def plan(folder: Folder) -> StudyPlan:
    """The size and power of each claim, from its assumed rates or else the pilot's."""
    history = open_study(folder) if is_frozen(folder) else None
    protocol = history.current.protocol if history else draft(folder)[0]
    added = history.added(history.current.conditions) if history else ()
    found = plan_protocol(protocol, pilot_table(folder, protocol), post_hoc=added)
    return worded_study(found)
