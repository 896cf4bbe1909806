"""The warnings of policies and environments, as the lock and the ledger keep them."""

from collections.abc import Collection, Iterable

from robotrial.errors import shortened
from robotrial.evidence.folder import Folder
from robotrial.evidence.privacy import without_places

MOST_WARNINGS = 50  # in one study
LONGEST_WARNING = 400  # characters


def new_warnings(folder: Folder, raised: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """Those from a line of code that has not warned before, fit to be published."""
    new: dict[str, str] = {}
    for warning in raised:
        if not any(_origin(warning) == _origin(other) for other in known):
            fit = shortened(without_places(warning, folder.path), LONGEST_WARNING)
            new.setdefault(_origin(warning), fit)
    return tuple(new.values())[: max(0, MOST_WARNINGS - len(known))]


def _origin(warning: str) -> str:
    """Its category, file and line."""
    return warning.partition("): ")[0]
