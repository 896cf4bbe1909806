"""Run the checks in order, and turn whatever an environment throws into a failure."""

import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium

from robotrial.checks.environment.conformance import check_conformance
from robotrial.checks.environment.copies import check_copies
from robotrial.checks.environment.determinism import check_determinism
from robotrial.checks.environment.feedback import check_feedback
from robotrial.checks.environment.frames import check_frames
from robotrial.checks.environment.result import AuditResult, Check, StatusAndDetail
from robotrial.checks.environment.sensors import check_sensors
from robotrial.checks.environment.subject import Hung, Subject
from robotrial.checks.environment.success import check_success
from robotrial.checks.environment.truncation import check_truncation
from robotrial.errors import InputError, listing, suggest
from robotrial.evidence.models import find_mujoco, model_fingerprint
from robotrial.running.environments import Env, outermost

_THROWN = (Exception, SystemExit, Hung)


def _check_leaks(subject: Subject) -> StatusAndDetail:
    """The leak check, or why it is skipped: it needs a MuJoCo model and a body to perturb."""
    with subject.built() as env:
        found = find_mujoco(env)
    if found is None:
        return "skipped", (
            "No MuJoCo model was found to perturb. If there is one, expose it as "
            "env.unwrapped.model and env.unwrapped.data."
        )
    if subject.body is None:
        return "skipped", (
            "No object is named. Pass --object BODY, or set object_body on the environment. "
            f"Valid names: {listing(_bodies(found[0]))}."
        )
    from robotrial.checks.environment.leaks.check import check_leaks  # MuJoCo is slow to import.

    return check_leaks(subject, subject.body)


CHECKS: Mapping[str, Callable[[Subject], StatusAndDetail]] = {
    "gymnasium_checker": check_conformance,
    "observations_are_copies": check_copies,
    "time_limit_is_truncation": check_truncation,
    "same_seed_same_episode": check_determinism,
    "no_success_at_reset": check_success,
    "no_blank_frames": check_frames,
    "sensors_declared": check_sensors,
    "no_privileged_leak": _check_leaks,
    "needs_feedback": check_feedback,
}


def run_checks(source: Any, args: Mapping[str, Any] | None, body: str | None) -> AuditResult:
    """Every check's result for the environment. The arguments are those of `audit`."""
    _check_arguments(source, args, body)
    subject = Subject(source, args, body)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The first check reports them, once.
        try:
            with subject.built() as env:
                fingerprint = model_fingerprint(env)
                subject = replace(subject, body=_object_body(env, body))
        except InputError:
            raise
        except _THROWN as error:
            return AuditResult(subject.name, None, _unbuildable(error))
        checks = tuple(_run(name, check, subject) for name, check in CHECKS.items())
    return AuditResult(subject.name, fingerprint, checks)


def _check_arguments(source: object, args: object, body: object) -> None:
    """Refuse arguments of the wrong type, which would otherwise be held against the environment."""
    if not (isinstance(source, str | gymnasium.Env) or callable(source)):
        raise InputError(
            f"env is of type {type(source).__name__}. Give a Gymnasium id, package:Id, "
            "file.py:factory, a factory, or one gymnasium.Env."
        )
    named = isinstance(args, Mapping) and all(isinstance(key, str) for key in args)
    if not (args is None or named):
        raise InputError(
            f"args is of type {type(args).__name__}. Give the environment's arguments by their "
            'names, as in {"action_mode": "torque"}.'
        )
    if not isinstance(body, str | None):
        raise InputError(f"object is of type {type(body).__name__}. Give a MuJoCo body's name.")


def _run(name: str, check: Callable[[Subject], StatusAndDetail], subject: Subject) -> Check:
    try:
        return Check(name, *check(subject))
    except _THROWN as error:
        return Check(name, "fail", f"The environment stopped the check: {_describe(error)}")


def _unbuildable(error: BaseException) -> tuple[Check, ...]:
    """The results if the environment cannot be built: one failure, and the rest skipped."""
    first, *rest = CHECKS
    return (
        Check(first, "fail", f"Building or closing the environment failed: {_describe(error)}"),
        *(Check(name, "skipped", f"It needs an environment. Mend {first} first.") for name in rest),
    )


def _describe(error: BaseException) -> str:
    """What was thrown and where, as one sentence."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, Hung):
        return f"{error}, in {frames[-2].name}()."  # The last frame is the watchdog's own.
    place = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}"
    return f"{type(error).__name__}: {error} ({place})."


def _object_body(env: Env, named: str | None) -> str | None:
    """The body to perturb: the one that the user named, or else the environment's `object_body`."""
    body = outermost(env, "object_body") if named is None else named
    found = find_mujoco(env)
    if body is not None and found is not None and body not in (bodies := _bodies(found[0])):
        raise InputError(f'The model has no body "{body}" to perturb. {suggest(str(body), bodies)}')
    return body


def _bodies(model: Any) -> list[str]:
    """The named bodies, without the world."""
    names = (model.body(index).name for index in range(1, model.nbody))
    return [name for name in names if name]
