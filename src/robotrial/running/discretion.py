"""Keep a worker's secrets out of what it sends. On a cluster, no other process knows them."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from robotrial.evidence.secrets import assigned_in, holds_any, only_word, without_known
from robotrial.evidence.sources import is_inside, name_from
from robotrial.protocol.keys import is_opaque, is_plain, variable_values
from robotrial.running.watching import Watch, is_users


class DiscreetWatch(Watch):
    """Also learns the secrets in this process's variables, and in the files that the user's code
    imports or reads, such as a credentials.py or an api_key.txt."""

    def __init__(self, folder: Path, frozen: Mapping[Path, str] | None) -> None:
        self._is_searching = False
        self._searched: set[Path] = set()
        self._assigned: set[str] = set()
        self._possible: set[str] = set()
        """Hidden in messages, but an episode may hold them."""
        self._certain: set[str] = set()
        self._unsearched: set[str] = set()
        self._extent: tuple[int, int] | None = None
        super().__init__(folder, frozen)

    def hidden(self, text: str) -> str:
        self._learn()
        return without_known(text, self._assigned | self._possible)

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
        opened, self._unsearched = self._unsearched, set()
        files = {*(self._frozen or ()), *self.modules.values(), *map(Path, opened)}
        new, self._searched = files - self._searched, self._searched | files
        self._is_searching = True
        try:
            own = list(filter(is_users, new))
            self._assigned |= assigned_in(own)
            self._learn_words({name_from(self._folder, p): w for p in own if (w := only_word(p))})
        finally:
            self._is_searching = False

    def _learn_words(self, words: Mapping[str, str]) -> None:
        """A file of one word that git ignores holds a key. One that it does not may hold a
        revision, but a cluster's copy of the study cannot tell which is which."""
        if words:
            from robotrial.evidence.ignored import ignored

            private = {words[n] for n in ignored(self._folder, list(filter(is_inside, words)))}
            self._assigned.update(filterfalse(is_plain, private))
            self._possible.update(private, filter(is_opaque, words.values()))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_searching:
            before = len(self._opened)
            Watch._on_event(self, event, arguments)
            if event == "open":
                self._unsearched.update(
                    name for name, writes in self._opened[before:] if not writes
                )
