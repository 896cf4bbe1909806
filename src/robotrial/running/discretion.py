"""Keep a worker's secrets out of what it sends. On a cluster, no other process knows them."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.evidence.secrets import assigned_in, holds_any, without_known
from robotrial.protocol.keys import variable_values
from robotrial.running.watching import Watch, is_users


class DiscreetWatch(Watch):
    """Also learns the secrets in this process's variables, and in the files that the user's code
    imports or reads, such as a credentials.py."""

    def __init__(self, folder: Path, frozen: Mapping[Path, str] | None) -> None:
        self._is_searching = False
        self._searched: set[Path] = set()
        self._assigned: set[str] = set()
        self._certain: set[str] = set()
        self._extent: tuple[int, int] | None = None
        super().__init__(folder, frozen)

    def hidden(self, text: str) -> str:
        self._learn()
        return without_known(text, self._assigned)

    def new_warnings(self) -> tuple[str, ...]:
        return tuple(map(self.hidden, super().new_warnings()))

    def cleaned(self, result: Any) -> Any:
        """A job's result. An audit's quotes exceptions in the details of its checks."""
        if not hasattr(result, "checks"):
            return result
        checks = (replace(check, detail=self.hidden(check.detail)) for check in result.checks)
        return replace(result, checks=tuple(checks))

    def leaks(self, message: bytes) -> bool:
        """Whether a pickled result still holds a secret. Cheap enough for every episode."""
        if self._extent != (extent := (len(self.modules), len(self.read))):
            self._extent = extent
            self._learn()
            places = f"{self._folder} {sys.prefix}"  # A password may be its user's name too.
            secrets = self._assigned | variable_values(certain=True)
            self._certain = {secret for secret in secrets if secret not in places}
        return holds_any(message, self._certain)

    def _learn(self) -> None:
        """`_opened` has what a job read before it failed."""
        opened = (Path(name) for name, is_written in self._opened if not is_written)
        files = {*(self._frozen or ()), *self.modules.values(), *self.read, *opened}
        new, self._searched = files - self._searched, self._searched | files
        self._is_searching = True
        try:
            self._assigned |= assigned_in(filter(is_users, new))
        finally:
            self._is_searching = False

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_searching:
            Watch._on_event(self, event, arguments)
