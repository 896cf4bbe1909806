"""What a protocol assumes for planning. None of it affects a verdict."""

from robotrial.protocol.fields import Table


class Planning(Table):
    """The `[plan]` table."""


class Assumption(Table):
    """A claim's `assume` table."""
