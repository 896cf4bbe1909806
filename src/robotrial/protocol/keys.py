"""Find keys, tokens and passwords in text, and hide them.

detect-secrets knows the vendors' formats, measures randomness and reads the comment that declares a
false alarm. Only its matching is called: its verification, which sends a key to its vendor, never
is. It knows nothing of `token` or of command lines, so values are paired with their names here:
by the syntax in Python, and by a pattern in any other text.
"""

import os
import re
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from robotrial.protocol.literals import PythonSource, constants

HIDDEN = "<key>"
ALLOWLIST = "# pragma: allowlist secret"
KEY_MEND = (
    "The protocol is published, so put a key in an environment variable, and name that in "
    "policy_args.api_key_env."
)
SECRET_VARIABLES = "ROBOTRIAL_SECRET_VARIABLES"  # tells a worker which ones the protocol names
SHORTEST_SOUGHT_KEY = 8  # characters; a shorter one can stand in a prompt by chance
SHORTEST_HIDDEN_KEY = 4
LEAST_ENTROPY = 4.2  # bits a character. The scanner's own 4.5 misses many keys of 32 characters.
LONGEST_RANDOM_KEY = 256  # characters; a longer random word is data
LONGEST_PLAIN = 24  # characters of words; more may be a passphrase
WINDOW, OVERLAP = 2000, 500  # characters. Some of the scanner's patterns take quadratic time.

_SURE_NAME = (
    r"(?i:(api|access|secret|private|auth)[_-]?key|(api|access|auth|hf|hub|bearer)[_-]?token"
    r"|secret|passw(or)?d|passphrase|authorization)"
)
_SURELY_SECRET = re.compile(_SURE_NAME + "$")
_PERHAPS_SECRET = re.compile(
    r"(?i:^(key|auth)|token|credentials?|api[_-]?keys|passwords)$|_(KEY|AUTH|PASS)$"
)
_CANDIDATE = re.compile(r"(?i)(?<![\w-])[\w-]{0,60}?(key|token|secret|pass|pwd|auth|credential)")
_PAIR = re.compile(
    r"""(?P<name>--[\w-]++(?=["']?,?\s)|[\w-]++(?=\\?["']?\]?[ \t]*[=:]))
    (?:\\?["']?\]?[ \t]*[=:][ \t]*|["'],\s*|[ ]+)
    (?P<quote>\\?(?:"{3}|'{3}|["']))?+(?:(?:Bearer|Basic|Api-Key|Token)[ ])?+
    (?P<value>(?(quote)(?![\s,)\]}]|--)(?:(?!(?P=quote))\\?.)++(?=(?P=quote))
    |[^\s"'\\,;&()\[\]{}]++(?![(\[])))""",
    re.VERBOSE,
)
_SCHEME = re.compile(r"^(Bearer|Basic|Api-Key|Token) ")
_STAND_IN = re.compile(
    r"(?i:empty|none|null|dummy|unused|true|false|bearer|x+|your.*|observation\b.*|ollama"
    r"|lm-studio|placeholder|pass(word)?|pwd|token|[\w.-]*(api|access)[_-]?(key|token)"
    r"|(sk-)?not?[ _-](key|need|requir|set|used)[a-z _-]*)|\W*"
    r"|\$[A-Z\d_]+|\$[({].*|<.*>|%(\w+%|(\(\w+\))?s)|[A-Z]+(_[A-Z]+)+"
    r"""|.*\{[\w.:!()\[\]'" -]*\}.*"""
    r"|[~.]+/.*|(/[\w.-]+){2,}/?|.*\.(pem|key|json|txt|env|ya?ml)|\w+://.*"
)
_EXPRESSION = re.compile(r"[a-z_]+\d{0,3}[._][\w.]+|\D*|[-+]?[\d.]*(e[-+]?\d+)?(\*.*)?")
_PLAIN_WORD = re.compile(r"([A-Z]?[a-z]*|[A-Z]+)\d{0,2}")
_WORD = re.compile(r"(?P<address>://[^\s\"'?]*)|[\w+/-]{20,}=*", re.ASCII)
_REST_OF_WORD = re.compile(r"[\w+/=.-]*", re.ASCII)
_HASH_OR_ID = re.compile(r"^sha\d+-|-v\d+$")
_SPELT = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{6,}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{16,}")
_MORE_THAN_AN_ADDRESS = re.compile(r"""://(?![\w.-]*(:\d{1,5})?/?(["'\s]|$))""")
_NAMED = re.compile(r"""(?<![\w-])([\w-]+)["']?\s*[=:]""")

_named_variables = set(os.environ.get(SECRET_VARIABLES, "").split())


class Key(NamedTuple):
    """Where an access key stands in a text."""

    start: int
    end: int
    name: str | None = None
    """What it is assigned to, if that gave it away."""
    value: str | None = None
    """As Python reads it, which escapes can make differ from the text."""


def mark_secret(variables: Iterable[str]) -> None:
    """From now on, this process and the workers that it starts hide these variables' values."""
    _named_variables.update(filter(str.isidentifier, variables))


def marked_variables() -> list[str]:
    return sorted(_named_variables)


def variable_values(*, certain: bool) -> set[str]:
    """The values of the environment variables that a protocol names, and of those whose names mark
    them as secrets.

    Args:
        certain: Only values that would not stand in an honest text by chance.
    """
    values = set()
    for name in filter(lambda name: name in _named_variables or is_secret(name), os.environ):
        value, is_named = os.environ[name].strip(), name in _named_variables
        shortest = SHORTEST_HIDDEN_KEY if is_named and not certain else SHORTEST_SOUGHT_KEY
        is_key = is_named or not certain or is_secret_pair(name, value)
        if is_key and len(value) >= shortest and not (certain and value.isalpha()):
            values.add(value)
    return {value for value in values if not os.path.exists(value)}  # noqa: PTH110 (never raises)


def is_secret(name: str) -> bool:
    """Whether a value of this name may be a secret."""
    return bool(_SURELY_SECRET.search(name) or _PERHAPS_SECRET.search(name))


def is_secret_pair(name: str, value: str) -> bool:
    """Whether a value under this name is a secret. Under `password`, all but a placeholder. Under
    `key` or `token`, only what is no name. A `secret` in plain words is what a task hides from the
    policy."""
    if not is_secret(name) or len(value) > WINDOW or _STAND_IN.fullmatch(value):
        return False
    if name.lower() == "secret":
        return not is_plain(value)
    is_sentence = len(value.split()) > 1 and not re.search("(?i)pass|secret$", name)
    return bool(_SURELY_SECRET.search(name) and not is_sentence) or is_opaque(value)


def is_plain(value: str) -> bool:
    """Whether a value is a few words and small numbers, such as drawer_2."""
    words = re.split("[_ .-]", value)
    return len(value) <= LONGEST_PLAIN and all(map(_PLAIN_WORD.fullmatch, words))


def is_opaque(value: str) -> bool:
    """Whether a value is letters and digits in one long run, or in the groups of a UUID."""
    runs = _UNBROKEN.findall(value) + re.findall(r"[0-9a-f]{8}-[0-9a-f-]{27}", value)
    return any(sum(map(str.isdigit, run)) > 1 and not run.isdigit() for run in runs)


def named_keys(text: str, *, guess: bool = True, code: bool = False) -> Iterator[Key]:
    """The access keys that the names beside them give away. This does not load the scanner."""
    return _by_name(
        text, lambda name: _SURELY_SECRET.search(name) or (guess and is_secret(name)), code
    )


def occurrences(text: str, values: Iterable[str]) -> Iterator[Key]:
    return (Key(*at.span()) for value in values for at in re.finditer(re.escape(value), text))


def keys_in(
    text: str, known: Collection[str] = (), *, guess: bool = True, code: bool = False
) -> list[Key]:
    """The access keys in a text, in the order in which they stand.

    Args:
        known: Values that are keys wherever they stand.
        guess: Whether a random word counts, alone or as a `key`. In data it is more often an id.
        code: Whether to read the text as Python, if it is. Only strings and comments count then.
    """
    found = [*_vendors_keys(text), *occurrences(text, known)]
    if guess:
        found = [*_by_name(text, _is_keyword, code), *found, *_random_words(text)]
    else:
        found = [*named_keys(text, guess=False, code=code), *found]
    return sorted(found, key=lambda key: key.start)


def undeclared(text: str, keys: Iterable[Key]) -> Iterator[tuple[int, Key]]:
    """The keys that no allowlist comment covers, each with its line's number."""
    lines, ends = text.split("\n"), [end.start() for end in re.finditer("\n", text)]
    declared = cache(lambda index: _is_declared(lines[max(0, index - 1) : index + 1]))
    numbered = ((bisect(ends, key.start), key) for key in keys)
    return ((index + 1, key) for index, key in numbered if not declared(index))


def hide(text: str, keys: Iterable[Key]) -> str:
    parts, done = [], 0
    for key in sorted(keys, key=lambda key: key.start):
        if key.start >= done:
            parts += [text[done : key.start], HIDDEN]
        done = max(done, key.end)
    return "".join([*parts, text[done:]])


def without_keys(line: str) -> str:
    """A line of a protocol that nothing has checked, up to where a key may begin."""
    named = (n for n in _NAMED.finditer(line) if is_secret(n[1].lower().removesuffix("_env")))
    starts = [found.end() for found in (*named, *_MORE_THAN_AN_ADDRESS.finditer(line))]
    starts += [key.start for key in keys_in(line, variable_values(certain=False))]
    return f"{line[: min(starts)]} <hidden: it may be a key>" if starts else line


def _by_name(text: str, counts: Callable[[str], object], code: bool) -> Iterator[Key]:
    def is_key(name: str, value: str, is_sure: bool = True) -> bool:
        return is_secret_pair(name if is_sure and is_secret(name) else "key", value)

    if not (re.search(f"{_SURE_NAME}|auth", text) or is_opaque(text)):
        return  # Most sources need not be parsed.
    prose: Iterable[tuple[int, int]] = [(0, len(text))]
    source = None
    with suppress(ValueError):
        source = PythonSource(text) if code else None
    if source:
        prose = source.prose()
        for name, expression, is_sure in source.named():
            for node, written, is_whole in constants(expression) if counts(name) else ():
                if is_key(name, value := _SCHEME.sub("", written), is_sure and is_whole):
                    yield Key(*source.span(node, value), name, value)
    for pair in (pair for start, end in prose for pair in _pairs(text, start, end)):
        if counts(pair["name"]) and is_key(pair["name"], pair["value"]):
            yield Key(*pair.span("value"), pair["name"])


def _is_keyword(name: str) -> bool:
    """Whether a name marks a secret, by our list or the scanner's longer one, as with `db_pass` or
    `api_key_2`."""
    from detect_secrets.plugins.keyword import DENYLIST_REGEX

    return is_secret(name) or bool(re.search(DENYLIST_REGEX, name, re.IGNORECASE))


def _pairs(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Names with their values, as TOML, JSON, a header or a command line writes them."""
    for candidate in _CANDIDATE.finditer(text, start, end):
        pair = _PAIR.match(text, candidate.start(), min(end, candidate.start() + WINDOW))
        if pair and (pair["quote"] or not _EXPRESSION.fullmatch(pair["value"])):
            yield pair


def _is_declared(lines: list[str]) -> bool:
    if not any("pragma" in line for line in lines):
        return False
    from detect_secrets.filters.allowlist import is_line_allowlisted
    from detect_secrets.util.code_snippet import CodeSnippet

    ends = [line.rstrip()[-WINDOW:] for line in lines]
    return is_line_allowlisted("", ends[-1], CodeSnippet(ends, 0, len(ends) - 1))


@cache
def _detectors() -> list[Any]:
    """The scanner's detectors of vendors' key formats. An address is no key, and Artifactory's
    takes APERTURESIZE."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    kinds: Iterable[Any] = get_mapping_from_secret_type_to_class().values()
    left_out = ("IPPublicDetector", "ArtifactoryDetector")
    return [kind() for kind in kinds if hasattr(kind, "denylist") and kind.__name__ not in left_out]


def _vendors_keys(text: str) -> Iterator[Key]:
    for offset in range(0, len(text), WINDOW - OVERLAP):
        window = text[offset : offset + WINDOW]
        for detector in _detectors():
            if any(not _STAND_IN.fullmatch(value) for value in detector.analyze_string(window)):
                for found in (f for pattern in detector.denylist for f in pattern.finditer(window)):
                    yield Key(offset + found.start(), _end(text, offset + found.end(), found[0]))


def _end(text: str, position: int, matched: str) -> int:
    """Where a key ends. The scanner matches only the head of some keys."""
    if "PRIVATE KEY" in matched:
        return end if (end := text.find("-----END", position)) >= 0 else len(text)
    rest = None if matched.endswith("@") else _REST_OF_WORD.match(text, position)
    return rest.end() if rest else position


def _random_words(text: str) -> Iterator[Key]:
    """Words that look random. None is a hash, a versioned id, a part of an address, or a name that
    is mostly words."""
    from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString

    entropy = Base64HighEntropyString().calculate_shannon_entropy
    for found in _WORD.finditer(text):
        word = found[0]
        if found["address"] or len(word) > LONGEST_RANDOM_KEY or _HASH_OR_ID.search(word):
            continue
        is_mixed = any(re.search("[g-z]", run) for run in _UNBROKEN.findall(word))
        spelt = sum(map(len, _SPELT.findall(word)))
        if is_mixed and 2 * spelt < len(word) and entropy(word) > LEAST_ENTROPY:
            yield Key(*found.span())
