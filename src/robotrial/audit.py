"""Check an environment as an instrument. Nothing heavy is imported until `audit` is called."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from robotrial.checks.environment.result import AuditResult, Check

if TYPE_CHECKING:
    import gymnasium

__all__ = ["AuditResult", "Check", "audit"]


def audit(
    env: "str | gymnasium.Env[Any, Any] | Callable[..., gymnasium.Env[Any, Any]]",
    args: Mapping[str, Any] | None = None,
    *,
    object: str | None = None,
) -> AuditResult:
    """Run every check on an environment.

    Args:
        env: A Gymnasium id, `package:Id`, `file.py:factory`, a factory, or an environment. One
            that is built already is reset and stepped, and left open.
        args: Keyword arguments for the id or factory.
        object: The MuJoCo body that the robot manipulates, for the leak check. By default the
            environment's own `object_body`.

    Raises:
        InputError: The environment or the body is unknown, or the arguments are refused. Any
            other exception from the environment becomes a failed check.
    """
    from robotrial.checks.environment.suite import run_checks

    return run_checks(env, args, object)
