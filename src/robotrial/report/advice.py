"""What to do next."""

from collections.abc import Iterator

from robotrial.analysis.results import Results, Verdict
from robotrial.report.document import Block, Listing, Paragraph
from robotrial.report.dossier import Dossier
from robotrial.report.rivals import as_one
from robotrial.report.standing import mode_of


def advice(results: Results, dossier: Dossier) -> Iterator[Block]:
    mode = mode_of(results)
    if mode == "exploratory":
        yield Paragraph(
            "To test a claim, preregister it: write down what would refute it, size the study, "
            "and freeze it before you run new trials."
        )
        yield _commands("new DIR --template compare", "plan DIR", "freeze DIR")
    elif mode == "pilot":
        yield Paragraph("When the protocol is final, size the study and freeze it.")
        yield _commands("plan DIR", "freeze DIR")
    elif mode == "progress":
        yield Paragraph("Finish the study as planned. Stopping it by choice biases the result.")
        by_hand = dossier.operation and not dossier.operation.conditions[0].setup.env
        yield _commands("console DIR" if by_hand else "run DIR")
    else:
        yield from _after_verdict(results, dossier)


def _after_verdict(results: Results, dossier: Dossier) -> Iterator[Block]:
    if results.rehearsal:
        yield Paragraph(
            "A rehearsal shows that the steps work. For results to report, run the study itself, "
            "in a folder of its own."
        )
    for claim in as_one(results.claims):
        if claim.verdict is Verdict.REFUTED and claim.pivot:
            yield Paragraph(claim.pivot, f'The pivot for "{claim.name}":')
    if any(claim.verdict is Verdict.INCONCLUSIVE for claim in results.claims):
        yield Paragraph(
            "To settle an inconclusive claim, plan a new study on new resets. Adding trials to "
            "this one until a rule holds would raise the chance of a false result."
        )
    if results.verdict is Verdict.INVALID:
        yield Paragraph(
            "Mend what the failed check names, and freeze a new study. Where one line declares the "
            "matter, you can also add it here and amend: the amended verdict then stands beside "
            "this one."
        )
    if dossier.digest:
        yield Paragraph(
            "A reader can check the evidence against the digest that you published at the freeze."
        )
        yield _commands("verify DIR --against DIGEST")


def _commands(*commands: str) -> Listing:
    return Listing("", "\n".join(f"robotrial {command}" for command in commands))
