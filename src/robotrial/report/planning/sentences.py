"""A plan's answer, risks and robot time in plain sentences."""

from collections.abc import Callable

from robotrial.analysis.planning.results import Budget, Expected, Plan, VerdictChances
from robotrial.errors import counted
from robotrial.protocol.rules import Rule

NO_CLAIMS = "No claim rests on an estimate, so there is no power to plan."

_UNITS = {"rate": "", "difference": " a side", "difference of differences": " a cell"}


def percent(rate: float) -> str:
    """A rate that was given or piloted, without needless digits."""
    return f"{_trimmed(rate * 100)}%"


def points(effect: float) -> str:
    return f"{'+' if effect > 0 else ''}{_trimmed(effect * 100)}"


def effect_text(plan: Plan, effect: float) -> str:
    if plan.numeric:
        return f"{effect:.3g}" if plan.kind == "rate" or not effect else f"{effect:+.3g}"
    return percent(effect) if plan.kind == "rate" else f"{points(effect)} points"


def chance(probability: float, target: float | None = None) -> str:
    """A probability, never rounded to certainty, nor up to a target that it misses."""
    if probability < 0.0005 or probability >= 0.9995:
        return "<0.1%" if probability < 0.5 else ">99.9%"
    decimals = 1
    while target and probability < target <= round(probability, decimals + 2):
        decimals += 1
    return f"{probability:.{decimals}%}"


def size_text(plan: Plan, trials: int) -> str:
    each = " a task" if plan.tasks > 1 else ""
    if plan.runs > 1:
        return f"{plan.runs} runs x {counted(trials, 'reset')}{each}"
    if plan.paired or plan.method == "simulation":
        return counted(trials, "shared reset" if plan.paired else "reset") + each
    return counted(trials, "trial") + _UNITS[plan.kind]


def cap_text(plan: Plan, trials: int) -> str:
    return ("at most " if plan.stopping else "") + size_text(plan, trials)


def is_in_sds(plan: Plan) -> bool:
    """Whether the plan is for a numeric metric whose spread is unknown."""
    return plan.numeric and plan.sd is None


def rates_text(plan: Plan, rates: tuple[float, ...]) -> str:
    texts = [f"{rate:.4g}" if plan.numeric else percent(rate) for rate in rates]
    if len(texts) == 4:
        return "({} - {}) - ({} - {})".format(*texts)
    return " against ".join(texts)


def answer(plan: Plan) -> str:
    """The one sentence to read."""
    if plan.trials_per_arm is None:
        return f"At {_basis(plan)}, {_out_of_reach(plan)}."
    size = cap_text(plan, plan.trials_per_arm)
    if is_in_sds(plan):
        return _numeric(plan, size)
    if plan.power is None:
        return f"No rates are assumed, so power is unknown; {_detectable(plan, f'with {size}, ')}."
    power = chance(plan.power, plan.target_power)
    if plan.power_error is not None:
        power += f" (+/- {max(plan.power_error * 100, 0.1):.1f})"
    target, caution = percent(plan.target_power), _caution(plan)
    if on_estimate_alone(plan) or plan.false_positive is None:
        flaw = "rests on the estimate alone" if on_estimate_alone(plan) else "excludes no value"
        return (
            f"With {size}, the rule holds in {power} of studies at {_basis(plan)}{caution}. It "
            f"{flaw}, so its power does not show that a study is large enough."
        )
    if by_luck(plan):
        rest = f"the rule reaches {target} only by luck, as {_shortfall(plan)}"
    elif plan.trials_needed == plan.trials_per_arm:
        needed = _needed(plan, plan.trials_per_arm)
        return f"{target} power takes {needed}: at {_basis(plan)}, that gives {power}{caution}."
    elif plan.trials_needed is None:
        rest = _out_of_reach(plan)
    else:
        rest = f"{target} takes {_needed(plan, plan.trials_needed)}"
    return f"With {size}, power is {power} at {_basis(plan)}{caution}; {rest}."


def on_estimate_alone(plan: Plan) -> bool:
    return Rule.parse(plan.supported_if).on_estimate_alone


def too_lenient(plan: Plan) -> bool:
    """Whether false positives are three times what one end of the interval promises."""
    return (plan.false_positive or 0) > 1.5 * (1 - plan.confidence)


def falls_short(plan: Plan) -> bool:
    """Whether power ends up under its target as the study grows."""
    return plan.limit_power is not None and plan.limit_power < plan.target_power


def by_luck(plan: Plan) -> bool:
    return plan.trials_needed is not None and plan.stable_from is None and falls_short(plan)


def _caution(plan: Plan) -> str:
    if not too_lenient(plan):
        return ""
    return f", but the false-positive rate is {chance(plan.false_positive or 0)}"


def _shortfall(plan: Plan) -> str:
    place = "does not itself meet it" if plan.limit_power == 0 else "is on its threshold"
    return f"a true value of {effect_text(plan, plan.effect or 0)} {place}"


def risks(plan: Plan) -> tuple[str, ...]:
    found = []
    if plan.false_positive is not None and plan.false_positive_at is not None:
        null = next(o.rates for o in plan.outcomes if _is_false_positive(o, plan))
        found.append(
            f"The false-positive rate is {chance(plan.false_positive)}, if the truth is "
            f"{rates_text(plan, null)}."
        )
    if plan.kill_rate is not None:
        found.append(
            f"The kill rule fires in {chance(plan.kill_rate)} of studies at the planned "
            f"{_noun(plan)}s."
        )
    if plan.power is not None and plan.false_positive is not None:
        found.append(_detectable(plan, "At this size ") + ".")
    return tuple(found)


def _is_false_positive(outcome: VerdictChances, plan: Plan) -> bool:
    return (outcome.effect, outcome.supported) == (plan.false_positive_at, plan.false_positive)


def robot_time(budget: Budget) -> tuple[str, ...]:
    if budget.total_trials is None or budget.hours is None:
        return ()
    each, rest = divmod(budget.total_trials, budget.cells)
    trials = counted(budget.total_trials if rest else each, "trial")
    cells = "" if rest else f"{counted(budget.cells, 'cell')} x "
    whole = f"{cells}{trials} x {budget.seconds_per_trial:g} s is {_hours(budget.hours)}"
    if budget.expected_hours is None:
        return (f"{whole}.",)
    fixed = budget.fixed_hours
    beside = f" A study without looks takes {_hours(fixed)}." if fixed else ""
    return (f"At most, {whole}. It takes {on_average(budget.expected_hours, _hours)}.{beside}",)


def on_average(means: Expected, text: Callable[[float], str]) -> str:
    null = "with the truth on the rule's threshold" if means.at_threshold else "with no effect"
    cases = ((means.planned, "if the truth is as planned"), (means.no_effect, null))
    return "on average " + ", and ".join(f"{text(x)} {case}" for x, case in cases if x is not None)


def warning(plan: Plan) -> str | None:
    """That a claim has little power, and why. It stands alone, at the top of a freeze or report."""
    if plan.shortfall is None or plan.trials_per_arm is None:
        return None
    claim = f'Claim "{plan.name}"' if plan.name else "The claim"
    size, target = cap_text(plan, plan.trials_per_arm), percent(plan.target_power)
    if plan.power is None:
        return f"{claim} has little power: with {size}, no true effect reaches {target}."
    if plan.shortfall.reason == "ceiling":
        room = effect_text(plan, round(plan.shortfall.room or 0, 3)).lstrip("+")
        return (
            f"{claim} is out of reach: at {_basis(plan)}, there is room to gain only {room}. With "
            f"{size}, even a policy that never fails has {chance(plan.shortfall.power or 0)} power."
        )
    needed = plan.trials_needed if plan.shortfall.reason == "few trials" else None
    why = f"{target} takes {_needed(plan, needed)}" if needed else _out_of_reach(plan)
    return f"{claim} has little power: {chance(plan.power)} with {size} at {_basis(plan)}; {why}."


def what_fits(plan: Plan) -> tuple[str, ...]:
    budget = plan.budget
    if budget is None or budget.budget_hours is None:
        return ()
    fits = cap_text(plan, budget.fits) if budget.fits else "less than one reset a cell"
    power = budget.power
    gives = "" if power is None else f", with {chance(power, plan.target_power)} power"
    return (f"A budget of {_hours(budget.budget_hours)} fits {fits}{gives}.",)


def _hours(hours: float) -> str:
    text = f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"
    return f"{text} robot-hour{'' if text == '1' else 's'}"


def _trimmed(number: float) -> str:
    """Two decimals at most, unless more are needed to keep it off 0 or 100."""
    decimals = 2
    while decimals < 10 and (shown := round(number, decimals)) in (0, 100) and shown != number:
        decimals += 1
    return f"{round(number, decimals) + 0.0:.{decimals}f}".rstrip("0").rstrip(".")


def _basis(plan: Plan) -> str:
    rates = plan.rates or ()
    whose = "the pilot's " if plan.source == "pilot" else "an assumed " if len(rates) == 1 else ""
    assumed = "assumed " if not whose else ""
    return f"{whose}{assumed}{_noun(plan)}{'s' * (len(rates) > 1)} of {rates_text(plan, rates)}"


def _noun(plan: Plan) -> str:
    return "mean" if plan.numeric else "rate"


def _needed(plan: Plan, trials: int) -> str:
    if plan.stopping:
        return f"a cap of {'about ' * (plan.method == 'simulation')}{size_text(plan, trials)}"
    if plan.method == "simulation":
        return f"about {size_text(plan, trials)}"
    unpaired = "unpaired " if plan.paired else ""
    asides = [f"{unpaired}formula: {plan.formula:,}"] if plan.formula else []
    if plan.stable_from != trials:
        asides.append(f"stable from {plan.stable_from:,}" if plan.stable_from else "not stable")
    return size_text(plan, trials) + (f" ({'; '.join(asides)})" if asides else "")


def _out_of_reach(plan: Plan) -> str:
    target, bound = percent(plan.target_power), f"{plan.search_limit:,}"
    if falls_short(plan):
        never = f"the rule never reaches {target} power"
        return f"{never}, because {_shortfall(plan)} (searched up to {bound})"
    if plan.power is not None and plan.power >= plan.target_power:
        return f"the smallest size with {target} was not found by a search up to {bound}"
    if plan.runs > 1 or plan.task_sd is not None:
        few = f"{plan.runs} runs" if plan.task_sd is None else f"{plan.tasks} tasks"
        return f"{few} fall short of {target} power with any number of resets up to {bound}"
    formula = f" (formula: {plan.formula:,})" if plan.formula else ""
    return f"no size up to {bound}, where the search ends, reaches {target} power{formula}"


def _detectable(plan: Plan, opening: str) -> str:
    target, what = percent(plan.target_power), _noun(plan) if plan.kind == "rate" else "effect"
    centred = " on rates near 50%" if plan.source is None and plan.kind != "rate" else ""
    if plan.detectable is None:
        return f"{opening}no true {what} was found that has {target} power{centred}"
    effect = effect_text(plan, plan.detectable)
    if plan.kind != "rate" and plan.false_positive_at == 0:
        return f"{opening}the smallest effect detectable with {target} power is {effect}{centred}"
    return f"{opening}{target} power takes a true {what} of {effect}{centred}"


def _numeric(plan: Plan, size: str) -> str:
    unknown = f"The spread of {plan.metric} is not known, so neither is power"
    if plan.detectable_sds is None:
        return f"{unknown}; with {size} the interval has no ends."
    return (
        f"{unknown}; with {size} the interval excludes a value {plan.detectable_sds:.2g} SDs of "
        f"one trial from the truth in {percent(plan.target_power)} of studies, if trials are "
        f"independent and normal{' and runs do not differ' if plan.runs > 1 else ''}."
    )
