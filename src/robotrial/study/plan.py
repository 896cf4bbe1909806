"""`plan` for a study folder."""

from robotrial.analysis.planning import StudyPlan, plan_protocol
from robotrial.errors import InputError
from robotrial.evidence.access import draft, is_frozen, open_study
from robotrial.evidence.folder import Folder
from robotrial.protocol.stopping import USUAL_EVERY, Stopping
from robotrial.report.planning.notes import worded_study
from robotrial.trials.table import pilot_table


def plan(folder: Folder, stop_early: bool = False) -> StudyPlan:
    """The size and power of each claim, from its assumed rates or else the pilot's. `stop_early`
    plans a draft that has no `[stopping]` as if it had the usual one."""
    history = open_study(folder) if is_frozen(folder) else None
    protocol = history.current.protocol if history else draft(folder)[0]
    if stop_early and protocol.stopping is None:
        if history:
            raise InputError(f"{folder.path} was frozen without [stopping]. Plan it as it is.")
        protocol = protocol.model_copy(update={"stopping": Stopping(every=USUAL_EVERY)})
    added = history.added(history.current.conditions) if history else ()
    looks = history.current.lock.looks if history else ()
    found = plan_protocol(protocol, pilot_table(folder, protocol), post_hoc=added, looks=looks)
    return worded_study(found)
