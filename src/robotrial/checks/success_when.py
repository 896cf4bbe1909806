"""Success at any step and success at the last step are two results, if success can lapse."""

from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import Finding, Flaw, Measurement, TrialRow
from robotrial.errors import counted

MEND = (
    'Say which counts: add success_when = "any_step" to [setup] if reaching the goal is enough, or '
    'success_when = "last_step" if the episode must end there.'
)


def has_lapsed(row: TrialRow) -> bool:
    """Whether the success rule held at some step of the episode, and not at its last."""
    return row.observed is not None and row.observed.any_step != row.observed.last_step


def check(measurement: Measurement) -> Finding | None:
    """Finds a flaw where success lapsed and the protocol does not say which reading counts.

    Once there are verdicts, only a claim whose verdict depends on the reading is spoilt.
    """
    conditions = measurement.conditions
    if not any(row.observed and row.observed.any_step is not None for row in measurement.rows):
        return None
    lapsed = [row for row in measurement.rows if has_lapsed(row)]
    if not lapsed:
        return Finding("Every success still held at the last step, so both readings agree.")
    unstated = [row for row in lapsed if conditions[row.trial.condition].setup.success_when is None]
    rows = unstated or lapsed
    seen = (
        f"In {counted(len(rows), 'episode')} of "
        f"{measurement.names({row.trial.condition for row in rows})}, the success rule held at "
        "some step and not at the last."
    )
    if not unstated:
        return Finding(f"{seen} The protocol says which counts.")
    if measurement.verdicts_with is None:
        positions = frozenset(row.trial.condition for row in unstated)
        return Finding(seen, [Flaw(f"{seen} {MEND}", positions)])
    by_any = measurement.verdicts_with({})
    by_last = measurement.verdicts_with({row.trial.number: TrialStatus.FAILURE for row in unstated})
    flaws = [
        Flaw(
            f'{seen} The claim "{claim}" is {verdict} if any step counts, and {by_last[claim]} if '
            f"only the last does. {MEND}",
            claim=claim,
        )
        for claim, verdict in by_any.items()
        if verdict is not by_last[claim]
    ]
    return Finding(f"{seen} The tables count any step, and no verdict depends on that.", flaws)
