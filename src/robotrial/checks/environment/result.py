"""What an audit finds."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

CheckStatus = Literal["pass", "fail", "warning", "skipped"]
StatusAndDetail = tuple[CheckStatus, str]
"""What each check function returns. With the check's name it makes a `Check`."""


@dataclass(frozen=True)
class Check:
    """One check. `detail` gives what was seen and, unless it passed, what to do about it."""

    name: str
    status: CheckStatus
    detail: str


@dataclass(frozen=True)
class AuditResult:
    """All checks of one environment. `fingerprint` is the SHA-256 of its MuJoCo model, if any."""

    env: str
    fingerprint: str | None
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        """No check failed. Read the warnings too, and the skipped checks, which show nothing."""
        return all(check.status != "fail" for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        return {
            "env": self.env,
            "passed": self.passed,
            "fingerprint": self.fingerprint,
            "checks": [asdict(check) for check in self.checks],
        }
