"""The column names and words that are plain enough to need no flag. Earlier names go first."""

from robotrial.analysis.table import TrialStatus
from robotrial.importers.spelling import name_key, split_unit


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


POLICY = _names(
    "policy policy_name policy_id model model_name model_id method algorithm algo agent "
    "controller condition variant"
)
CHECKPOINT = _names("checkpoint ckpt checkpoint_path checkpoint_step")
TASK = _names("task task_name task_id task_index task_idx")
TASK_LIKE = _names("env environment env_name env_id suite task_suite task_group benchmark")
RUN = _names("training_run training_seed train_seed train_run model_seed run_seed")
BARE_RUN = _names("run run_id run_name run_index run_idx run_number run_no")
SEED = _names("seed seeds seed_id random_seed")
RESET = _names(
    "reset reset_id reset_seed env_seed eval_seed episode_seed init_state init_state_id "
    "initial_state start_state placement episode episode_id episode_ix episode_idx episode_index"
)

OUTCOME = _names("success is_success succeeded successful")
STATUS = _names("outcome result status")
SUCCESSES = _names(
    "successes n_success n_successes num_success num_successes success_count number_of_successes"
)
RATE = _names(
    "success_rate pc_success mean_success avg_success success_percent percent_success success_pct "
    "success_percentage success_rate_percent rate sr"
)
TRIALS = _names(
    "trials n_trials num_trials total_trials number_of_trials episodes n_episodes num_episodes "
    "total_episodes rollouts n_rollouts num_rollouts"
)
TRIALS_LIKE = _names("attempts n total eval_episodes n_eval_episodes num_eval_episodes")
FAILURES = _names("failures n_failures num_failures fails")
ERRORS = _names("errors n_errors num_errors")
ERROR = _names("error is_error exception error_message crashed")
EXCLUDED = _names("excluded is_excluded exclude exclusion exclusion_reason")

KNOWN = frozenset(
    POLICY + CHECKPOINT + TASK + TASK_LIKE + RUN + BARE_RUN + SEED + RESET
    + OUTCOME + STATUS + SUCCESSES + RATE + TRIALS + FAILURES + ("trial",)
)  # fmt: skip

OUTCOME_WORDS = {
    word: status
    for status, words in {
        TrialStatus.SUCCESS: "1 true t yes y success succeeded successful pass passed "
        "✓ ✔ ✔\ufe0f ✅",
        TrialStatus.FAILURE: "0 false f no n failure fail failed unsuccessful ✗ ✘ ❌",
        TrialStatus.ERROR: "error errored exception crash crashed",
        TrialStatus.EXCLUDED: "excluded",
        TrialStatus.PENDING: "pending",
    }.items()
    for word in words.split()
} | {"": TrialStatus.PENDING}

NO_VALUE = frozenset(_names("null nan n/a #n/a na <na>"))
NOTHING = NO_VALUE | {"", "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}

TOTAL_WORDS = frozenset(
    _names("total totals subtotal grand_total overall sum average avg mean all all_tasks")
    + _names("combined pooled aggregate")
    + _names("gesamt summe totale totaal итого 合计 总计 合計 합계")
)
STATISTICS = frozenset(
    _names("median sd stdev stddev std_dev standard_deviation variance sem stderr std_err")
    + _names("standard_error count total_failures") + TRIALS + FAILURES + ERRORS
)  # fmt: skip
STATISTICS_OR_LEVELS = frozenset(_names("min max minimum maximum std var se"))

# Words within a column's name.
SUCCESS_WORDS = frozenset(_names("success successes succeeded successful sr"))
SPREAD_WORDS = frozenset(
    _names("std sd stdev stddev se sem stderr var variance ci ci95 lo hi lower upper min max")
)
PERCENT_WORDS = frozenset(_names("pc pct percent percentage"))
RATE_WORDS = PERCENT_WORDS | {"rate", "sr", "mean", "avg", "average", "fraction", "proportion"}
COUNT_WORDS = frozenset(_names("successes count n num number wins"))
TRAINING_WORDS = frozenset(_names("train training seed run replicate replica fold ckpt checkpoint"))
SCENE_WORDS = frozenset(_names("object objects scene level difficulty lighting light split layout"))
RECORD_WORDS = frozenset(  # What is written down about a trial, and not chosen before it.
    _names("note notes comment comments remark remarks reason cause failure fail failed error")
    + _names("termination terminated truncated time timestamp date datetime created duration")
    + _names("failures errors reward return progress attempts retries collisions")
)


def words_of(column: str) -> frozenset[str]:
    return frozenset(name_key(column).split("_"))


def names_success(column: str) -> bool:
    """Whether the column's name says that it may hold outcomes, as `grasp_success` does."""
    return not SUCCESS_WORDS.isdisjoint(words_of(column))


def plain_name(column: str) -> str:
    """The form in which a column's name is looked up here: `Success (0/1)` is `success`."""
    whole = name_key(column)
    return whole if whole in KNOWN else name_key(split_unit(column)[0])


def wide_name(column: str) -> str | None:
    """Whose outcomes a column such as `act_success` or `success_rate_dp` holds."""
    key = plain_name(column)
    if key not in KNOWN:
        for word in ("success_rate", "successes", "is_success", "success"):
            rest = key.removesuffix(f"_{word}").removeprefix(f"{word}_")
            if rest != key:
                return rest
    return None
