"""Other tools' files, and people's own sheets, as trial tables, in three steps.

1. `files` has a reader in `formats` give one rectangular `Sheet`.
2. `roles` gives each column its role, from a flag or a plain name, or asks.
3. `trials` turns the rows into trials, and `cells` gathers those of all sources.
"""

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
