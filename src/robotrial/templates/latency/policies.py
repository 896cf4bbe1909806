"""The study's policy. To test your own, put it here and name it in protocol.toml."""

from robotrial.learn.flow import FlowPolicy


class FlowBaseline(FlowPolicy):
    """A flow-matching policy that returns chunks of 16 actions, and that `rtc` can guide."""
