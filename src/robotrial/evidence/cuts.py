"""Files that name a digest which the ledger lacks: it once held entries that are now gone."""

from collections.abc import Iterator

from robotrial.errors import EvidenceError
from robotrial.evidence.history import History
from robotrial.evidence.seal import seal_of
from robotrial.evidence.stamps import stamp_files


def made_from_lost_entries(history: History) -> Iterator[str]:
    """The names of those stamps, and of such a report."""
    folder = history.folder
    for path, digest in stamp_files(folder).items():
        if digest and not history.find(digest):
            yield path.relative_to(folder.path).as_posix()
    try:
        seal = seal_of(folder.report)
    except EvidenceError:
        return  # It was edited, so it shows nothing about the ledger.
    if seal and seal.lock == history.digest and not history.find(seal.ledger):
        yield folder.report.name
