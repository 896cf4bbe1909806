"""The check that Gymnasium's own `check_env` accepts the environment."""

import re
import warnings

from gymnasium.utils.env_checker import check_env

from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, start, watchdog

# Gymnasium says these of most of its own environments.
_ADVICE = ("infinity. This is probably", "different from the unwrapped", "we recommend using a sym")
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|WARN: ")


def check_conformance(subject: Subject) -> StatusAndDetail:
    with subject.built() as env, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start(env, SEEDS[0])  # The checker begins with an unseeded reset and an unseeded action.
        env.action_space.seed(SEEDS[0])
        try:
            with watchdog():
                # Its render and close checks rebuild the environment, and would open windows.
                check_env(env, skip_render_check=True, skip_close_check=True)
        except AssertionError as error:
            return "fail", f"Gymnasium's check_env says: {error or 'an assertion failed.'}"
    notes = dict.fromkeys(_DECORATION.sub("", str(warning.message)) for warning in caught)
    warned = [note for note in notes if not any(advice in note for advice in _ADVICE)]
    return "pass", " It warns: ".join(["Gymnasium's check_env accepts it.", *warned])
