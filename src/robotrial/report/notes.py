"""The sentence for each kind of note, and which notes stand beside the verdict."""

from collections.abc import Iterable

from robotrial.analysis import notes
from robotrial.analysis.notes import Note, Ordinary, Prominent
from robotrial.errors import MOST_NAMED, counted, listing
from robotrial.protocol.resets import format_resets
from robotrial.report.document import Paragraph, Tone
from robotrial.stats.bootstrap import MOST_RESETS_BY_INDEX

_CUT_BACK = "The ledger was cut back:"

_CAVEATS: dict[notes.Topic, str] = {
    "one checkpoint a side": (
        "With one checkpoint a side, a difference holds for those checkpoints, not for the methods "
        "that trained them."
    ),
    "fixed checkpoint": (
        "A cell with one checkpoint is taken as fixed in {names}: the result holds for that "
        "checkpoint, not for the method that trained it."
    ),
    "overlapping resets": (
        "The cells of {names} have only some resets in common, so they are analysed as unpaired, "
        "on all their trials."
    ),
    "overlapping runs": (
        "The cells of {names} have only some checkpoints in common, so their runs are analysed as "
        "separate trainings."
    ),
    "pairs lost": (
        "Trials are paired on the resets where every side has a value in {names}, so the means of "
        "the sides can differ from those of the cells."
    ),
    "pairing ignored": (
        "The interval chosen for {names} ignores that the sides share their resets."
    ),
    "counts only": (
        "With counts only, the variation between resets is unknown: intervals over several runs "
        "are at least as wide as one run's binomial interval, and there is no bootstrap."
    ),
    "two runs": (
        "Two runs say little about the variation between trainings: intervals that rest on them "
        "are very wide, or too narrow when the two agree by chance."
    ),
    "zero width": (
        "The deciding interval has zero width for {names}, as the values do not vary. Unseen "
        "trials still could."
    ),
    "zero-width bootstrap": (
        "Where the values do not vary, the bootstrap has zero width. That is no sign of certainty: "
        "read the deciding interval."
    ),
    "bootstrap of patterns": (
        "Above {most:,} resets, the bootstrap of {names} draws counts of reset patterns, or their "
        "normal limit, in place of single resets."
    ),
    "cell not shown": "Incomplete, and so without a mean, an average or a contrast: {names}.",
    "cell shown in part": (
        "Incomplete, and shown on the trials that have an outcome so far: {names}."
    ),
    "repeated checkpoint": (
        "Two runs have the same checkpoint in {names}. They are not independent trainings, so "
        "intervals that count them as such are too narrow."
    ),
    "no task average": (
        "There is no average over tasks for {names}: the design skips some of its tasks."
    ),
    "success without a stage": (
        "Some successes of {names} did not complete every stage. Their progress counts only the "
        "stages that they did complete: check that the task needs each, in that order."
    ),
    "equal weights": "Averages over {factors} give each level an equal weight.",
    "paired by keys": (
        "Pairing rests on the declared keys: no start states were recorded to check it."
    ),
    "paired by starts": (
        "Pairing rests on recorded start states, which match. State that the record does not show "
        "could still differ."
    ),
    "not adjusted": "Each interval stands alone: none is adjusted for multiple comparisons.",
    "adjusted in part": (
        "Letters and simultaneous intervals are adjusted for multiple comparisons, metric by "
        "metric. Every other interval stands alone."
    ),
    "no letters in tasks": (
        "There are too many pairs of conditions for letters in each task, so only the averages "
        "have them."
    ),
    "too many to rank": (
        "There are too many pairs of conditions for a ranking. Simultaneous intervals cover only "
        "the contrasts that are listed."
    ),
    "tasks sampled": (
        "Intervals of averages take the tasks as a random sample. They hold for other tasks only "
        "as far as those are like these, and a rare kind of task can be missing altogether."
    ),
    "no tasks to sample": (
        "Tasks were to be taken as a sample, but nothing here is an average over tasks."
    ),
    "diagnostics need a comparison": "No diagnostics are shown: they need two levels to compare.",
    "diagnostics need traces": (
        "No diagnostics are shown: they are computed from the traces, which this copy of the study "
        "does not have. The other results do not need them."
    ),
    "amendment incomplete": "The amended study is incomplete, so its results are not shown.",
    "amendment needs traces": "The amended rules need the traces, so they were not applied.",
    "pilot trained its own checkpoints": (
        "The pilot trained its own checkpoints, with other seeds than the study's runs."
    ),
}
_DIFFERENCES = {
    "positive": "a clear positive difference",
    "negative": "a clear negative difference",
    "no difference": "no difference shown",
}


def sentences(found: Iterable[Note]) -> tuple[str, ...]:
    """Each note as plain text."""
    return tuple(_paragraph(n).whole if isinstance(n, Prominent) else _sentence(n) for n in found)


def beside_verdict(found: Iterable[Note]) -> list[Paragraph]:
    """The notes that a reader must see with the verdict, the gravest first."""
    paragraphs = (_paragraph(note) for note in found if isinstance(note, Prominent))
    return sorted(paragraphs, key=lambda paragraph: paragraph.tone != "bad")


def among_caveats(found: Iterable[Note]) -> tuple[str, ...]:
    """The sentences of all other notes."""
    return tuple(_sentence(note) for note in found if not isinstance(note, Prominent))


def _paragraph(note: Prominent) -> Paragraph:
    match note:
        case notes.LittlePower(warnings):
            rest = len(warnings) - MOST_NAMED
            more = [f"The plan warns of {counted(rest, 'more claim')}."] if rest > 0 else []
            return Paragraph(
                " ".join([*warnings[:MOST_NAMED], *more]), "Known at the freeze:", "open"
            )
        case notes.Exclusions(counts, what_if):
            named = listing(f'{count} in "{name}"' for name, count in counts)
            text = f"{named}.{_with('those counted as failures', what_if)}"
            return Paragraph(text, "Exclusions:", _tone(what_if))
        case notes.UnbalancedExclusions(condition):
            text = (
                f'"{condition}" has the most. A policy can cause faults of the apparatus, which '
                "exclusion would hide."
            )
            return Paragraph(text, "Exclusions are unbalanced:", "open")
        case notes.Corrections(count, late, what_if):
            after = f" ({late} after results could be read)" if late else ""
            text = f"{count}{after}.{_with('the first judgements', what_if)}"
            return Paragraph(text, "Judgements withdrawn and made again:", _tone(what_if))
        case notes.Agreement():
            return Paragraph(_agreement(note), "A second, blind judge", _tone(note.as_reviewed))
        case notes.TracesWithoutEntries(count):
            text = (
                f"a run found {counted(count, 'trace')} with no entry, so those trials had been "
                "run before. They were run again, and their first outcomes are lost."
            )
            return Paragraph(text, _CUT_BACK, "bad")
        case notes.FilesWithoutEntries(files):
            text = f"it lacks the entries behind {listing(files, MOST_NAMED)}."
            return Paragraph(text, _CUT_BACK, "bad")


def _sentence(note: Ordinary) -> str:
    match note:
        case notes.Caveat(topic, names):
            return _CAVEATS[topic].format(
                names=_quoted(names), factors=" and ".join(names), most=MOST_RESETS_BY_INDEX
            )
        case notes.NoEstimate(names, reason):
            return f"There is no estimate for {_quoted(names)}: {reason}."
        case notes.MissingValues(metric, missing, trials):
            return (
                f"{metric} has no finite value in {missing:,} of {trials:,} trials. Its means "
                "cover the rest, and are biased if those trials differ."
            )
        case notes.ExcludedTrials(count):
            excluded = "1 excluded trial is" if count == 1 else f"{count:,} excluded trials are"
            return f"{excluded} left out of every denominator and every pair."
        case notes.ErrorsAsFailures():
            return _errors(note)
        case notes.PilotResetsSkipped(resets):
            return f"Pilot resets {format_resets(resets)} were left out: they give test starts."
        case notes.Unfinished():
            return _unfinished(note)
        case notes.Retried(count, what_if):
            text = f"Trials that gave an error and had an outcome when retried: {count:,}."
            return text + _with("those counted as failures", what_if)
        case str():
            return note


def _with(change: str, what_if: notes.WhatIf | None) -> str:
    if what_if is None:
        return ""
    if what_if.differs and what_if.verdict == "incomplete":
        return f" With {change}, the study would not have stopped yet, and would have no verdict."
    verdict = what_if.verdict if what_if.differs else "the same"
    return f" With {change}, the verdict would be {verdict}."


def _tone(what_if: notes.WhatIf | None) -> Tone:
    return "open" if what_if and what_if.differs else "plain"


def _agreement(note: notes.Agreement) -> str:
    text = f"agreed with the operator on {note.agreed:,} of {counted(note.compared, 'outcome')}."
    others = {
        "had no recording": note.unrecorded,
        "still to be judged": note.waiting,
        "could not be told": note.unclear,
    }
    if left := ", ".join(f"{count:,} {why}" for why, count in others.items() if count):
        text += f" Others that were drawn for review: {left}."
    return text + _with("the second judge's outcomes for those judged", note.as_reviewed)


def _errors(note: notes.ErrorsAsFailures) -> str:
    count = note.errors
    text = "1 error counts as a failure." if count == 1 else f"{count:,} errors count as failures."
    if note.changes is None:
        return text
    if not note.changes:
        return f"{text} No conclusion changes with errors left out."
    changes = (
        f'"{name}" goes from {_DIFFERENCES.get(old, old)} to {_DIFFERENCES.get(new, new)}'
        for name, old, new in note.changes
    )
    changed = listing(changes, MOST_NAMED)
    return f"{text} The conclusion depends on that: with errors left out, {changed}."


def _unfinished(note: notes.Unfinished) -> str:
    if note.awaits_recheck:
        text = "Every trial has its outcome, and `run` has still to play a sample of them again."
    else:
        text = f"{note.open_trials:,} of {note.trials:,} planned trials have no outcome"
        text += f" ({note.errors:,} with errors)" if note.errors else ""
        text += ", and an audit is still open." if note.open_audit else "."
    if note.untrained:
        text += f" {note.untrained:,} of {note.trainings:,} checkpoints are not trained."
    return " ".join([text, *note.failed_gates])


def _quoted(names: Iterable[str]) -> str:
    return listing((f'"{name}"' for name in dict.fromkeys(names)), MOST_NAMED)
