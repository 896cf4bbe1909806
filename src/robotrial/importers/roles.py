"""Step two: the role of each column, from a flag or a plain name. Otherwise `score` asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError, listing
from robotrial.importers import limits
from robotrial.importers import vocabulary as words
from robotrial.importers.options import AmbiguousColumnError, Choice, Options
from robotrial.importers.sheet import Columns, Mask, Sheet
from robotrial.importers.spelling import label_key, name_key, number, quoted, ratio, tidy
from robotrial.protocol.schema import TASK

MOST_OUTCOMES_OFFERED = 12

Form = Literal["trial", "count", "ratio", "fraction", "percent"]
_FORMS = {
    "trial": "the outcome",
    "count": "counts of successes",
    "ratio": "successes of trials",
    "fraction": "rates",
    "percent": "percentages",
}


@dataclass(frozen=True)
class OutcomeColumn:
    column: int
    form: Form
    name: str | None = None
    """Whose outcomes these are, in wide rows."""


@dataclass(frozen=True, kw_only=True)
class Roles:
    factors: Mapping[str, Columns] = field(default_factory=dict)
    task: str | None = None
    """Which of the factors is the task."""
    run: Columns = ()
    reset: Columns = ()
    pooled: Columns = ()
    outcomes: tuple[OutcomeColumn, ...] = ()
    trials: int | None = None
    """The column of trial counts."""
    fixed_trials: int | None = None
    """The N of --trials N."""
    failures: int | None = None
    errors: int | None = None
    rates: Columns = ()
    """Rates beside the outcomes, which are checked against them."""
    marks: Columns = ()
    """Columns that may mark a row as an error, excluded or pending."""

    @property
    def cell(self) -> Columns:
        return tuple(column for columns in self.factors.values() for column in columns)

    @property
    def condition(self) -> Columns:
        """The factors other than the task."""
        return tuple(c for c in self.cell if c not in self.factors.get(self.task or "", ()))

    @property
    def keys(self) -> Columns:
        return (*self.cell, *self.run, *self.reset)

    @property
    def counts(self) -> Columns:
        beside = (c for c in (self.trials, self.failures, self.errors) if c is not None)
        return (*(outcome.column for outcome in self.outcomes), *beside, *self.rates)

    @property
    def summed(self) -> bool:
        """Whether a row is a count or a rate, and not one trial."""
        return self.outcomes[0].form != "trial"


def find_roles(sheet: Sheet, options: Options, fixed: Columns) -> Roles:
    """`fixed` are the columns that --where holds at one value."""
    declared = _declared(sheet, options)
    roles = _with_counts(sheet, options, declared, _outcome_columns(sheet, options, declared))
    named = (*declared.keys, *declared.pooled, *roles.counts)
    if twice := {column for column in named if named.count(column) > 1}:
        raise InputError(
            f"{sheet.origin}: column {sheet.names(twice)} is named by more than one flag, or is "
            "an outcome or a count as well. Give it one meaning."
        )
    if sheet.study:
        return _with_study_keys(sheet, roles)
    roles = _PlainKeys(sheet, declared, set(named), fixed).added_to(roles)
    marks = sheet.plainly_named(words.STATUS + words.ERROR + words.EXCLUDED)
    roles = replace(roles, marks=tuple(c for c in marks if c not in (*roles.keys, *roles.counts)))
    if roles.pooled and (roles.reset or roles.summed) and sheet.repeats((*fixed, *roles.keys)):
        return replace(roles, reset=(*roles.reset, *roles.pooled))
    return roles


def describe(sheet: Sheet, roles: Roles, options: Options, apart: Columns) -> tuple[str, Columns]:
    """A note of what each column was read as, or why it was not, and the columns without a role.
    `apart` are those that have a note of their own."""
    read = {
        "the task": roles.factors.get(roles.task or "", ()),
        "the condition": roles.condition,
        "the training run": roles.run,
        "the reset": () if roles.summed else roles.reset,
        **{
            _FORMS[o.form] + (f" of {quoted(o.name)}" if o.name else ""): (o.column,)
            for o in roles.outcomes
        },
        "the number of trials": (roles.trials,),
        "the failures": (roles.failures,),
        "the errors among the trials": (roles.errors,),
        "a rate to check": roles.rates,
        "marks of trials without an outcome": roles.marks,
    }
    known = {role: [c for c in columns if c is not None] for role, columns in read.items()}
    said = [f"{sheet.names(columns)} as {role}" for role, columns in known.items() if columns]
    said += [f"{roles.fixed_trials} trials a row"] if roles.fixed_trials else []
    note = f"read {'; '.join(said)}."
    if roles.pooled:
        note += f" Pooled over {sheet.names(roles.pooled)}, as --pool says."
    used = {*roles.keys, *roles.counts, *roles.marks, *roles.pooled, *apart}
    used |= {c for c in map(sheet.lookup, options.metrics) if c is not None}
    unused = [c for c, name in enumerate(sheet.header) if name and c not in used]
    if rivals := [c for c in unused if words.names_success(sheet.header[c]) and not sheet.study]:
        names = ", ".join(_with_tally(sheet, column) for column in rivals)
        why = "--success" if options.success else "a plain name"
        note += f" Not scored, as {why} makes another column the outcome: {names}."
    spare = () if sheet.outcome is not None else tuple(c for c in unused if c not in rivals)
    return note + (f" Not used, having no role: {sheet.names(spare)}." if spare else ""), spare


def _with_tally(sheet: Sheet, column: int) -> str:
    if not _all_words(sheet, [column]):
        return sheet.name(column)
    won, lost = (rows.sum() for rows in _says(sheet, column))
    return f"{sheet.name(column)} ({won} of {won + lost} rows)"


def _declared(sheet: Sheet, options: Options) -> Roles:
    named = [(options.task, "--task")] if options.task else []
    named += [(name, "--by") for name in options.by]
    factors = {name: (sheet.find(name, flag),) for name, flag in named}
    if len(factors) < len(named):
        raise InputError("--by or --task names a column twice. Give it one meaning.")
    tasks = (name for name, (column,) in factors.items() if sheet.plain_names[column] in words.TASK)
    return Roles(
        factors=factors,
        task=options.task or next(tasks, None),
        run=(sheet.find(options.run, "--run"),) if options.run else (),
        reset=tuple(sheet.find(name, "--reset") for name in options.reset),
        pooled=tuple(c for c in map(sheet.lookup, options.pool) if c is not None),
    )


def _outcome_columns(sheet: Sheet, options: Options, declared: Roles) -> Mapping[int, str | None]:
    """Each outcome column, and in wide rows whose outcomes it holds."""
    named: dict[int, str | None] = {}
    for text in options.success:
        name, _, column_name = text.partition("=")
        if not column_name or tidy(text) in sheet.header:
            name, column_name = "", text
        column = sheet.find(column_name, "--success")
        if not tidy(name) and len(options.success) > 1:
            name = words.wide_name(sheet.header[column]) or sheet.header[column]
        if column in named or label_key(tidy(name)) in (label_key(n or "") for n in named.values()):
            raise InputError(
                f"--success {quoted(text)} repeats a name or a column. Give each of them once."
            )
        named[column] = tidy(name) or None
    if named or sheet.outcome is not None:
        return named or {sheet.outcome or 0: None}
    graded = (c for c in map(sheet.lookup, options.grades) if c is not None)
    stages = (c for c in graded if sheet.plain_names[c] not in words.OUTCOME + words.STATUS)
    return {_plain_outcome(sheet, options, {*declared.keys, *declared.pooled, *stages}): None}


def _plain_outcome(sheet: Sheet, options: Options, taken: set[int]) -> int:
    """The one column that can be the outcome."""

    def named(names: Sequence[str]) -> list[int]:
        return [column for column in sheet.plainly_named(names) if column not in taken]

    def plausible(column: int) -> bool:
        return any(map(_may_be_outcome, sheet.values(column) or [""]))

    rates, statuses = named(words.RATE), named(words.STATUS)
    if not (options.trials or named(words.TRIALS + words.TRIALS_LIKE)):
        rates = [column for column in rates if sheet.plain_names[column] != "rate"]
    plain = named(words.OUTCOME + words.SUCCESSES)
    others = [column for column, name in enumerate(sheet.header) if words.names_success(name)]
    others = [c for c in others if c not in (*taken, *plain, *rates) and plausible(c)]
    spreads = [c for c in others if words.words_of(sheet.header[c]) & words.SPREAD_WORDS]
    if plain and _all_words(sheet, plain):  # Beside single outcomes, `time_to_success` is no rival.
        others = [column for column in others if _all_words(sheet, [column])]
    found = plain or ([] if others else [*filter(plausible, statuses)][:1]) or rates
    found = [*found, *(c for c in others if not (found and c in spreads))] or statuses[:1]
    found += [c for c in statuses if c not in found and _contradicts(sheet, c, found[0])]
    if not found:
        raise InputError(
            f"{sheet.origin} is a table with no column of outcomes: its columns are "
            f"{sheet.names(range(len(sheet.header)))}. Is one of them the outcome? Name it "
            "with --success COL, or with --success NAME=COL for each policy."
        )
    name = sheet.header[found[0]]
    if len(found) == 1 and (found[0] not in others or (words.wide_name(name) and not spreads)):
        return found[0]
    raise _which_outcome(sheet, sorted(found), spreads)


def _which_outcome(sheet: Sheet, columns: list[int], spreads: list[int]) -> InputError:
    names = [
        sheet.header[column] for column in columns if column not in spreads or columns == spreads
    ]
    alike: dict[str, list[str]] = {}  # By what is left of each name without its policy.
    for name in names:
        if policy := words.wide_name(name):
            alike.setdefault(words.plain_name(name).replace(policy, "", 1), []).append(name)
    families = [family for family in alike.values() if len(family) > 1] or [names]
    choices = [
        Choice(f"If {listing(map(quoted, family))} are policies", "success", tuple(family))
        for family in families
        if len(family) > 1
    ]
    rest = ", and the others are stages or derived from it" if len(columns) > 1 else ""
    choices += [
        Choice(f"If {quoted(name)} is the outcome{rest}", "success", (name,))
        for name in names[:MOST_OUTCOMES_OFFERED]
    ]
    question = (
        f"{sheet.origin}: {', '.join(map(sheet.name, columns))} could be the outcome. Such columns "
        "may be policies, stages of one task, or a mean and its spread. Say which with --success."
    )
    return AmbiguousColumnError(question, tuple(choices))


def _may_be_outcome(label: str) -> bool:
    numeric = number(label.removesuffix("%")) is not None or ratio(label)
    return label in words.OUTCOME_WORDS or bool(numeric)


def _says(sheet: Sheet, column: int) -> tuple[Mask, Mask]:
    """The rows in which the column says success, and those in which it says failure."""
    said = sheet.parsed(column, lambda text: words.OUTCOME_WORDS.get(label_key(text), -1))
    return said == TrialStatus.SUCCESS, said == TrialStatus.FAILURE


def _contradicts(sheet: Sheet, status: int, outcome: int) -> bool:
    """A `status` that never says failure only tells that the evaluation ran."""
    (won, lost), (passed, failed) = _says(sheet, status), _says(sheet, outcome)
    return bool(lost.any() and (won & failed | lost & passed).any())


def _all_words(sheet: Sheet, columns: Sequence[int]) -> bool:
    """Whether the columns hold single outcomes. A total at the foot may be any number."""
    labels = {label for column in columns for label in sheet.values(column)}
    others = labels - words.OUTCOME_WORDS.keys()
    at_foot = others <= {sheet.labels(c)[-1] for c in columns} and len(labels) > len(others) + 1
    return not _plain_counts(sheet, columns) and (not others or at_foot)


def _plain_counts(sheet: Sheet, columns: Sequence[int]) -> bool:
    return any(sheet.plain_names[column] in words.SUCCESSES + words.RATE for column in columns)


def _with_counts(
    sheet: Sheet, options: Options, roles: Roles, named: Mapping[int, str | None]
) -> Roles:
    """The outcomes with their form, and the columns that count along with them."""
    columns = list(named)
    taken = {*roles.keys, *roles.pooled, *columns}
    single, counts = _all_words(sheet, columns), _plain_counts(sheet, columns)
    qualified = options.success and words.wide_name(sheet.header[columns[0]])
    partial_outcome = len(columns) > 1 or qualified

    def beside(names: Sequence[str]) -> list[int]:
        """Beside `grasp_success`, `failures` and `success_rate` are about something else."""
        return [c for c in sheet.plainly_named(names) if c not in taken and not partial_outcome]

    def counting(names: Sequence[str]) -> int | None:
        """`failures` or `errors` may say how they came about, and not how many there were."""
        cells = {column: sheet.values(column) or ["0"] for column in beside(names)}
        return next((c for c in cells if any(number(v) is not None for v in cells[c])), None)

    # Beside words or ticks, a column named `trials` only numbers the rows.
    labels = {label for column in columns for label in sheet.values(column)}
    worded = any(
        words.OUTCOME_WORDS.get(v, TrialStatus.ERROR) <= TrialStatus.SUCCESS
        for v in labels - {"0", "1"}
    )
    numeric = any(label[0] in "0123456789.,-+" for label in labels) and not (single and worded)
    # Beside 0 and 1, an `n` or `attempts` that varies says something about each trial.
    like = [c for c in sheet.plainly_named(words.TRIALS_LIKE) if not single or _is_size(sheet, c)]
    stated = [*sheet.plainly_named(words.TRIALS), *like]
    trials, fixed = next((c for c in stated if numeric and c not in taken), None), None
    if options.trials and (amount := number(options.trials)) is not None:
        if not (1 <= amount <= limits.TRIALS.most and label_key(options.trials).isdecimal()):
            raise InputError(
                f"--trials {quoted(options.trials)} is no number of trials. "
                f"Give a whole number from 1 to {limits.TRIALS.most}, or the name of a column."
            )
        fixed = int(amount)
    elif options.trials:
        trials = sheet.find(options.trials, "--trials")
    failures = None if single and trials is None else counting(words.FAILURES)
    # `--trials 1` is how to say that such a column only numbers single outcomes.
    if options.success_value or (fixed == 1 and (trials is None or not counts)):
        trials = fixed = failures = None
    summed = (trials, fixed, failures) != (None, None, None)
    outcomes = tuple(
        OutcomeColumn(c, _form(sheet, c, summed, options), n) for c, n in named.items()
    )
    if len({outcome.form == "trial" for outcome in outcomes}) > 1:
        raise InputError(
            f"{sheet.origin}: of the columns {sheet.names(columns)}, some hold counts and some "
            "single outcomes. Name one kind with --success."
        )
    return replace(
        roles,
        outcomes=outcomes,
        trials=trials,
        fixed_trials=fixed,
        failures=failures,
        errors=None if outcomes[0].form == "trial" else counting(words.ERRORS),
        rates=tuple(beside(words.RATE)) if sheet.outcome is None else (),
    )


def _is_size(sheet: Sheet, column: int) -> bool:
    values = sheet.values(column)
    return len(values) == 1 and values[0].isdigit() and int(values[0]) > 1


def _form(sheet: Sheet, column: int, summed: bool, options: Options) -> Form:
    values, name = sheet.values(column), words.words_of(sheet.header[column])
    marked = any(value.endswith("%") for value in values)
    numbers = [amount for value in values if (amount := number(value)) is not None]
    unclear = partial(sheet.column_fault, column)
    # Most values decide, as the totals among single trials may be written 17/20 too.
    ratios = sum(bool(ratio(value) or "(" in value) for value in values)
    if ratios * 2 > len(values) and any(map(ratio, values)):
        return "ratio"
    if not summed:
        if (name & words.RATE_WORDS or marked) and not (options.trials or options.success_value):
            raise unclear(
                "holds rates, which mean little without the number of trials behind each. "
                "Pass --trials N or --trials COL."
            )
        return "trial"
    if "successes" in name and name & {"pc", "sr"} and not marked:
        raise unclear("could hold counts or percentages. Rename it to successes or pc_success.")
    if name & words.RATE_WORDS or marked:
        if len(scales := rate_scales(sheet, column)) > 1:
            raise unclear(
                "is named as percentages but holds nothing above 1. Name it success_rate if these "
                "are fractions, or add % to each value."
            )
        return "percent" if scales == (100,) else "fraction"
    counts = name & words.COUNT_WORDS
    if not counts and set(numbers) in ({1}, {0, 1}):
        raise unclear(
            "holds only 0 and 1 beside a number of trials, so 1 could be one success or a rate of "
            "100%. Rename the column to successes or success_rate. If a row is a single trial, "
            "pass --trials 1."
        )
    return "fraction" if not counts and any(0 < amount < 1 for amount in numbers) else "count"


def rate_scales(sheet: Sheet, column: int) -> tuple[int, ...]:
    """100 for percentages, 1 for fractions; both for 0.9 under "Success %", as Excel stores 90%."""
    numbers = [number(value) or 0 for value in sheet.values(column)]
    above_one, fractions = sum(n > 1 for n in numbers), sum(0 < n < 1 for n in numbers)
    named = words.PERCENT_WORDS & words.words_of(sheet.header[column])
    if above_one > fractions or (named and above_one):
        return (100,)
    return (1, 100) if named and any(numbers) else (1,)


def _with_study_keys(sheet: Sheet, roles: Roles) -> Roles:
    """All of an export's factors stay unless --pool names them."""
    assert sheet.study
    own = (column for column in sheet.study.factors if column not in roles.pooled)
    factors: dict[str, Columns] = {sheet.header[column]: (column,) for column in own}
    factors |= {name: c for name, c in roles.factors.items() if c not in factors.values()}
    task = roles.factors[roles.task] if roles.task else factors.get(TASK)
    return replace(
        roles,
        factors=factors,
        task=next((name for name, columns in factors.items() if columns == task), None),
        run=roles.run or (sheet.study.run,),
        reset=(
            *(roles.reset or (sheet.study.reset,)),
            *(c for c in roles.pooled if c in sheet.study.factors),
        ),
    )


@dataclass(frozen=True)
class _PlainKeys:
    """Finds the plainly named columns across which trials would otherwise be pooled."""

    sheet: Sheet
    declared: Roles
    taken: set[int]
    fixed: Columns

    def added_to(self, roles: Roles) -> Roles:
        roles = self._with_task(roles)
        unnamed = set(roles.factors) <= {roles.task}
        roles = self._with_factors(roles, self._splitting(words.POLICY, roles.cell, unnamed))
        runs = self._splitting(words.RUN, (*roles.cell, *roles.run), not roles.run)
        reset = roles.reset or (() if roles.summed else tuple(self._named(words.RESET)[:1]))
        roles = self._with_bare_run(replace(roles, run=(*roles.run, *runs), reset=reset))
        checkpoints = self._splitting(words.CHECKPOINT, (*roles.cell, *roles.run))
        return self._with_seed(self._with_factors(roles, checkpoints))

    def _named(self, names: Sequence[str]) -> list[int]:
        found = (c for c in self.sheet.plainly_named(names) if c not in self.taken)
        return [column for column in found if not self.sheet.blank(column).all()]

    def _splitting(self, names: Sequence[str], within: Columns, first: bool = False) -> Columns:
        """Columns of these names that tell more rows apart; with `first`, the first in any case."""
        chosen: Columns = ()
        for column in self._named(names):
            if (first and not chosen) or self.sheet.splits(column, (*self.fixed, *within, *chosen)):
                chosen += (column,)
        return chosen

    def _repeats(self, roles: Roles, *columns: int) -> bool:
        return self.sheet.repeats((*self.fixed, *roles.cell, *roles.run, *columns))

    def _with_factors(self, roles: Roles, columns: Columns) -> Roles:
        added = {name_key(self.sheet.header[column]): (column,) for column in columns}
        return replace(roles, factors={**roles.factors, **added})

    def _with_task(self, roles: Roles) -> Roles:
        name = roles.task or TASK
        own = roles.factors.get(name, ())
        if self.sheet.outcome is not None and "task" in map(
            self.sheet.plain_names.__getitem__, roles.pooled
        ):
            return roles  # A tool's other task columns are only the parts of its `task`.
        own += self._splitting(words.TASK, own, not own)
        columns = self._splitting(words.TASK_LIKE, (*roles.cell, *own)) + own
        others = {factor: c for factor, c in roles.factors.items() if factor != name}
        return replace(roles, factors={name: columns, **others}, task=name) if columns else roles

    def _with_bare_run(self, roles: Roles) -> Roles:
        """A column called `run` is a training run, unless it only numbers trials or seeds."""
        for column in self._named(words.BARE_RUN):
            twins = (*self.declared.reset, *self._named(words.SEED))
            if any(mirrors(self.sheet, column, twin) for twin in twins):
                continue
            if not self.sheet.splits(column, (*self.fixed, *roles.cell, *roles.run)):
                continue
            if roles.summed or self._repeats(roles, column):
                roles = replace(roles, run=(*roles.run, column))
            elif not roles.reset or self._repeats(roles, *roles.reset):
                raise self._reset_or_run(roles, column)
        return roles

    def _with_seed(self, roles: Roles) -> Roles:
        for column in self._splitting(words.SEED, (*roles.cell, *roles.run)):
            if roles.run:
                if not (self.declared.reset or roles.summed):
                    roles = replace(roles, reset=self._reset_with(roles, column))
            elif (
                not self.declared.reset
                or self._repeats(roles, column)
                or self._repeats(roles, *roles.reset)
            ):
                raise self._reset_or_run(roles, column)
        return roles

    def _reset_with(self, roles: Roles, column: int) -> Columns:
        """What the column adds to the reset key. An episode's number stays only if needed."""
        needed = not self.declared.reset and self._repeats(roles, column)
        return (column, *roles.reset) if needed else (column,)

    def _reset_or_run(self, roles: Roles, column: int) -> InputError:
        sheet = self.sheet
        reset = tuple(sheet.header[c] for c in self._reset_with(roles, column))
        choices = (
            Choice("If it chooses the start state", "reset", reset),
            Choice("If each value is a separate training", "run", (sheet.header[column],)),
        )
        question = (
            f"{sheet.origin}: column {sheet.name(column)} could be a reset or a training run, "
            "and the intervals differ."
        )
        if roles.reset and self._repeats(roles, *roles.reset):
            question += (
                f" Without it, the reset key {sheet.names(roles.reset)} repeats: "
                f"{sheet.distinct((*self.fixed, *roles.keys))} distinct keys in {len(sheet)} rows."
            )
        return AmbiguousColumnError(question, choices)


def mirrors(sheet: Sheet, column: int, other: int) -> bool:
    """Whether two columns group the rows in the same way."""
    return sheet.distinct([column]) == sheet.distinct([column, other]) == sheet.distinct([other])
