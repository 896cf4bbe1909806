"""The order of a plan: the answer, its tables, the power curve, and what to do next."""

from collections.abc import Iterable, Iterator

from robotrial.analysis.planning import Plan, StudyPlan
from robotrial.report.document import Bullets, Document, Listing, Paragraph, Section, printable
from robotrial.report.planning import notes, sentences
from robotrial.report.planning.chart import chart
from robotrial.report.planning.sentences import by_luck, percent, size_text, too_lenient
from robotrial.report.planning.stopping import all_claims, protocol_lines
from robotrial.report.planning.tables import plan_tables

_HIGH_KILL_RATE = 0.1


def plan_outline(result: Plan | StudyPlan, folder: str = "DIR") -> Document:
    """A plan as a document. `folder` is the study's, as it would be typed in a command."""
    in_study = isinstance(result, StudyPlan)
    plans = result.claims if isinstance(result, StudyPlan) else (result,)
    summary = _answer(plans[0], in_study) if plans else (Paragraph(sentences.NO_CLAIMS),)
    sections = []
    for position, plan in enumerate(plans):
        answer = _answer(plan, in_study) if position else ()
        sections += [
            Section(plan.name or "Plan", (*answer, *plan_tables(plan, f"claim-{position}"))),
            chart(plan),
            _bullets("Caveats", (*notes.assumptions(plan), *notes.caveats(plan))),
        ]
    if isinstance(result, StudyPlan):
        time = sentences.robot_time(result.budget) if result.budget else ()
        sections.append(Section("All claims", tuple(map(Paragraph, all_claims(result)))))
        sections.append(Section("Robot time", tuple(map(Paragraph, time))))
        steps = _steps_in_study(result, folder)
    else:
        steps = _steps_from_rates(result)
    sections.append(_bullets("What to do next", steps))
    if isinstance(result, Plan) and result.stopping and _is_sound(result):
        sections.append(Section("For the protocol", (Listing("", protocol_lines(result)),)))
    filled = tuple(section for section in sections if section.blocks)
    return printable(Document(summary=summary, sections=filled))


def _answer(plan: Plan, in_study: bool) -> tuple[Paragraph, ...]:
    """The one sentence to read, and then the risks and the cost."""
    answer = Paragraph(sentences.answer(plan), f'Claim "{plan.name}":' if in_study else "")
    time = sentences.robot_time(plan.budget) if plan.budget and not in_study else ()
    risks = " ".join((*sentences.risks(plan), *time, *sentences.what_fits(plan)))
    ceiling = plan.shortfall and plan.shortfall.reason == "ceiling" and sentences.warning(plan)
    return (answer, *(Paragraph(text) for text in (ceiling, *notes.findings(plan), risks) if text))


def _bullets(title: str, items: Iterable[str]) -> Section:
    texts = tuple(items)
    return Section(title, (Bullets(texts),) if texts else ())


def _steps_from_rates(plan: Plan) -> Iterator[str]:
    yield from _mends(plan)
    if plan.trials_per_arm is not None and plan.refuted_if is None:
        yield "Add --refuted-if RULE to see how often a kill rule would fire."
    if plan.trials_needed is not None and _is_sound(plan):
        size = max(plan.stable_from or plan.trials_needed, plan.trials_per_arm or 0)
        fixed = f'set resets = "1000-{999 + size}" and remove [stopping]'
        then = "put in the lines below" if plan.stopping else fixed
        if not plan.stopping and plan.runs == 1:
            yield "Add --stop-early to see what a study saves if it stops when it can."
        yield f"Run `robotrial new DIR --template compare`, and {then}."


def _is_sound(plan: Plan) -> bool:
    lenient = plan.false_positive is None or too_lenient(plan)
    return plan.trials_needed is not None and not lenient and not by_luck(plan)


def _steps_in_study(study: StudyPlan, folder: str) -> Iterator[str]:
    several = len(study.claims) > 1
    for plan in study.claims:
        yield from (f'"{plan.name}": {mend}' if several else mend for mend in _mends(plan))
    if any(plan.source is None for plan in study.claims):
        yield f"For power, give each claim an assume table, or run `robotrial pilot {folder}`."
    if any(plan.source == "pilot" for plan in study.claims):
        yield "Replace the pilot's figures with an assume table: the smallest effect worth finding."
    yield f"When the size is right, `robotrial freeze {folder}` stores this plan."


def _mends(plan: Plan) -> Iterator[str]:
    if plan.source is None:
        return
    target = percent(plan.target_power)
    if too_lenient(plan):
        yield (
            'Bound the interval in the rule, as "lower > X" does.'
            if sentences.on_estimate_alone(plan)
            else "For fewer false positives, try more trials, a stricter rule or another interval."
        )
    if plan.trials_needed is None or by_luck(plan):
        yield from _when_out_of_reach(plan)
    elif plan.power is not None and plan.power < plan.target_power:
        size = plan.stable_from or plan.trials_needed
        if size > (plan.trials_per_arm or 0):
            cap = "a cap of " if plan.stopping else ""
            yield f"For {target} power, use {cap}{size_text(plan, size)}."
    if plan.kill_rate is not None and plan.kill_rate > _HIGH_KILL_RATE and plan.limit_power == 1:
        yield "The kill rule often refutes a true claim. Add trials, or make it harder to meet."


def _when_out_of_reach(plan: Plan) -> Iterator[str]:
    if (plan.power or 0) >= plan.target_power and not by_luck(plan):
        return
    if sentences.falls_short(plan):
        yield "More trials cannot mend this. Change the rule's threshold, or the rates it is for."
    elif plan.task_sd is not None:
        yield "Add tasks: resets cannot average out what differs between tasks."
    elif plan.runs > 1:
        yield "Train more runs: resets cannot average out what differs between trainings."
    else:
        yield "Plan for a larger effect, or try a larger size to see its power."
