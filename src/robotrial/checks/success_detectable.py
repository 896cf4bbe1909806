"""Where nothing ever succeeds, nothing shows that success can be detected."""

from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import Finding, Flaw, Measurement
from robotrial.errors import listing
from robotrial.protocol.schema import SUCCESS


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw in each comparison of success on whose tasks no trial ever succeeded.

    It does not apply where an operator judges the trials.
    """
    history, conditions = measurement.history, measurement.conditions
    claims = [claim for claim in measurement.claims if claim.order and claim.metric == SUCCESS]
    if history is None or history.current.protocol.operator or not claims:
        return None

    def detector(position: int) -> tuple[object, ...]:
        setup = conditions[position].setup
        return conditions[position].task, setup.success

    proven = {
        detector(position)
        for position, rows in measurement.episodes.items()
        if any(
            r.status is TrialStatus.SUCCESS or (r.observed and r.observed.any_step) for r in rows
        )
    }
    flaws = []
    for claim in claims:
        members = measurement.members(claim)
        if proven.isdisjoint(map(detector, members)):
            tasks = dict.fromkeys(f'"{t}"' for p in members if (t := conditions[p].task))
            where = f" on {listing(tasks, 4)}" if tasks else ""
            detail = (
                f"No trial of any condition succeeded{where}, so "
                f'nothing shows that "{conditions[members[0]].setup.success}" can detect a '
                "success. The scene may reset itself before the rule is read. Add a level that "
                "can succeed, such as a scripted policy, with reference = true."
            )
            flaws.append(Flaw(detail, frozenset(members), claim.name))
    return Finding("The success rule held in some trial, so it can detect a success.", flaws)
