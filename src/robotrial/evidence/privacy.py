"""The ledger is published and never edited, so it must not tell how this machine is laid out,
or any of its secrets."""

import os
import re
from pathlib import Path

from robotrial.evidence.secrets import without_secrets

_SEPARATOR = r"[\\/]+"  # Python doubles a backslash where it quotes a path.
_BEGINS = r"(?:(?<![\w.~/\\])|(?:(?<=file://)|(?<=file:///))(?=[A-Za-z]:))"  # or a URL's drive
_NAME = r"""[^\s\\/'"`:,;()<>\[\]]+"""
_ABSOLUTE = re.compile(
    rf"{_BEGINS}(?P<top>(?:[A-Za-z]:{_SEPARATOR}|/){_NAME})(?:{_SEPARATOR}(?P<last>{_NAME}))+"
)


def without_places(text: str, study: Path) -> str:
    """A path into the study folder or the one above it starts at the study, and one into the
    home folder at `~`. Any other keeps its last name. A device or a ROS topic stays whole.
    Secrets are hidden too."""
    text = without_secrets(text)
    home, study = Path(os.path.expanduser("~")), study.resolve()  # noqa: PTH111 (pathlib's raises)
    known = {home: "~", study.parent: "..", study: "."}
    for folder in sorted(known, key=lambda folder: -len(folder.parts)):
        if len(folder.parts) > 1:
            names = _SEPARATOR.join(map(re.escape, re.split(_SEPARATOR, str(folder))))
            text = re.sub(rf"{_BEGINS}{names}(?![\w-]|\.\w)", known[folder], text)
    return _ABSOLUTE.sub(_last_name, text)


def _last_name(found: re.Match[str]) -> str:
    is_here = found["top"] != "/dev" and os.path.isdir(found["top"])  # noqa: PTH112 (never raises)
    return f".../{found['last']}" if is_here else found[0]
