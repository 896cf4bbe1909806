"""How checkpoints were chosen, and which were played and then dropped."""

from collections.abc import Iterator, Sequence

from robotrial.analysis.choices import ChoiceResult, Selection
from robotrial.errors import counted, joined
from robotrial.protocol.choosing import ChoiceRule
from robotrial.protocol.resets import format_resets
from robotrial.protocol.schema import SUCCESS
from robotrial.report.document import Block, Column, Paragraph, Table, table
from robotrial.report.learning import SHOWN_DIGITS


def selection_blocks(selection: Selection | None) -> Iterator[Block]:
    """A table of the candidates for each metric that chose, and what a reader should know."""
    if selection is None:
        return
    metrics = dict.fromkeys(choice.rule.metric for choice in selection.choices)
    for number, metric in enumerate(metrics, start=1):
        name = "candidates" if number == 1 else f"candidates-{number}"
        yield _candidates(name, metric, [c for c in selection.choices if c.rule.metric == metric])
    yield from map(Paragraph, selection_warnings(selection))


def chosen_sentences(selection: Selection | None) -> Iterator[str]:
    """A sentence for each choice, as `freeze` prints it."""
    for choice in selection.choices if selection else ():
        winner = next(candidate for candidate in choice.candidates if candidate.chosen)
        merit = f"{winner.successes:,}/{winner.episodes:,} validation successes"
        if choice.rule.metric != SUCCESS:
            merit = f"a mean {choice.rule.metric} of {_number(winner.mean)} in validation"
        whose = "".join(f" for {level}" for _, level in choice.rule.levels)
        tie = f" It is the {choice.rule.ties} of {choice.tied} that tied." * (choice.tied > 1)
        among = counted(len(choice.candidates), "candidate")
        yield f"Chose {winner.checkpoint}{whose} among {among}, with {merit}.{tie}"


def selection_warnings(selection: Selection | None) -> Iterator[str]:
    """What was played or seen beyond the validation that the protocol describes."""
    if selection is None:
        return
    if piloted := sorted({r for choice in selection.choices for r in choice.piloted_resets}):
        yield (
            f"A pilot had played validation resets {format_resets(piloted)}, so outcomes on them "
            "were seen before the rule was frozen."
        )
    if again := [choice for choice in selection.choices if choice.earlier_rules]:
        rules = dict.fromkeys(_rule(rule) for choice in again for rule in choice.earlier_rules)
        yield (
            f"Candidates for {joined(choice.rule.name for choice in again)} had been validated "
            "before with another rule, other resets or other candidates, so outcomes could have "
            f"been seen before this choice was laid down. The rule then: {'; or '.join(rules)}."
        )
    if selection.dropped:
        names = (f"{c.checkpoint} ({c.sha256[:SHOWN_DIGITS]})" for c in selection.dropped)
        yield f"Checkpoints that were played before the freeze, and then dropped: {joined(names)}."


def _rule(rule: ChoiceRule) -> str:
    best = "highest" if rule.prefer == "higher" else "lowest"
    merit = "success rate" if rule.metric == SUCCESS else f"mean {rule.metric}"
    return f"the {best} {merit} wins, and the {rule.ties} of those that tie"


def _number(mean: float | None) -> str:
    return "none" if mean is None else f"{mean:.6g}"


def _candidates(name: str, metric: str, choices: Sequence[ChoiceResult]) -> Table:
    rows = [(choice, candidate) for choice in choices for candidate in choice.candidates]
    sentences = dict.fromkeys(
        f"On validation resets {format_resets(choice.resets)}, {_rule(choice.rule)}."
        for choice in choices
    )
    return table(
        name,
        "Candidates, on the validation resets",
        Column("For", tuple(", ".join(x for _, x in c.rule.levels) for c, _ in rows), "name"),
        Column("Checkpoint", tuple(c.checkpoint for _, c in rows), "name"),
        Column("Successes", tuple(f"{c.successes:,}/{c.episodes:,}" for _, c in rows)),
        Column(f"Mean {metric}", tuple(_number(c.mean) * (metric != SUCCESS) for _, c in rows)),
        Column("No value", tuple(f"{c.missing:,}" if c.missing else "" for _, c in rows)),
        Column("Tested", tuple("yes" if c.chosen else "" for _, c in rows), "text"),
        Column("SHA-256", tuple(c.sha256[:SHOWN_DIGITS] for _, c in rows), "code", False),
        notes=(
            *sentences,
            "Candidates with more episodes that have no value rank lower."
            * any(candidate.missing for _, candidate in rows),
            "These episodes enter no verdict. The best of several overstates its own rate, which "
            "the test measures afresh.",
        ),
    )
