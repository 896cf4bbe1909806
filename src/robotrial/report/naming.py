"""The fixed words of a report, and small turns of phrase."""

from robotrial.extensions import interval_method


def method_name(method: str | None) -> str:
    return interval_method(method).name if method else ""


def with_role(name: str, role: str) -> str:
    return name if role == "primary" else f"{name} ({role})"


def clock(time: str) -> str:
    """A ledger's UTC time with a space, at which a narrow column can break."""
    return time.removesuffix("+00:00").replace("T", " ")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
