"""Other tools' files, and people's own sheets, as trial tables."""

from robotrial.importers.options import AmbiguousColumnError, Options, parse_options
from robotrial.importers.reading import read_table
from robotrial.importers.sources import Source, parse_sources

__all__ = [
    "AmbiguousColumnError",
    "Options",
    "Source",
    "parse_options",
    "parse_sources",
    "read_table",
]
