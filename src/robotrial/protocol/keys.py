"""A server's key has no place in a protocol, or in a message about one."""

import re

KEY_MEND = (
    "The protocol is published, so put a key in an environment variable, and name that in "
    "policy_args.api_key_env."
)

_SECRET = re.compile(
    r"key|auth|authorization|(.*[_/-])?((api|access|secret)[_-]?key|token|secret|password)", re.I
)
_NAMED = re.compile(r"""(?<![\w/-])([\w/-]+)["']?\s*[=:]""")
_MORE_THAN_AN_ADDRESS = re.compile(r"""://(?![\w.-]*(:\d{1,5})?/?(["'\s]|$))""")


def is_secret(name: str) -> bool:
    return _SECRET.fullmatch(name) is not None


def without_keys(line: str) -> str:
    """The line, which need not be valid TOML, up to where a key may begin."""
    named = (n for n in _NAMED.finditer(line) if is_secret(n[1].lower().removesuffix("_env")))
    starts = [found.end() for found in (*named, *_MORE_THAN_AN_ADDRESS.finditer(line))]
    return f"{line[: min(starts)]} <hidden: it may be a key>" if starts else line
