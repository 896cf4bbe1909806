"""What is said on one connection, in each of the two protocols."""

import time
from typing import Any

from robotrial.running.remote.codec import Codec
from robotrial.running.remote.link import Link

VLA_EVAL_PROTOCOL = 1
LONGEST_FAREWELL_S = 2.0

_SLOW = "If an inference can take that long, raise timeout_s."


class Openpi:
    """The server greets with its metadata, and answers each observation with a chunk."""

    codec = Codec(bytes_keys=True)

    def __init__(self, link: Link) -> None:
        self._link = link

    def greet(self) -> dict[Any, Any]:
        return self._link.receive("An openpi server speaks first. Is this one vla-eval://?")

    def start(self, config: dict[str, Any]) -> None:
        """openpi has no message for the start of an episode."""

    def infer(self, observation: dict[str, Any]) -> dict[Any, Any]:
        self._link.require_quiet()  # Replies have no number, so one too many would shift the rest.
        self._link.send(observation)
        return self._link.receive(_SLOW)

    def end(self) -> None:
        """openpi has no message for the end of an episode."""


class VlaEval:
    """Numbered messages. An episode's start and end get no answer unless they fail."""

    codec = Codec(bytes_keys=False)

    def __init__(self, link: Link) -> None:
        self._link = link
        self._seq = 0
        self._started = False
        self._unanswered = False

    def greet(self, timeout_s: float | None = None) -> dict[Any, Any]:
        hello = {"protocol_version": VLA_EVAL_PROTOCOL, "client": "robotrial"}
        metadata = self._ask("hello", hello, "hello", timeout_s)
        if (version := metadata.get("protocol_version")) != VLA_EVAL_PROTOCOL:
            raise self._link.fault(f"must speak protocol {VLA_EVAL_PROTOCOL}, but speaks", version)
        return metadata

    def start(self, config: dict[str, Any]) -> None:
        self._send("episode_start", config)
        self._started = True

    def infer(self, observation: dict[str, Any]) -> dict[Any, Any]:
        return self._ask("observation", observation, "action")

    def end(self) -> None:
        if not self._started:
            return
        self._send("episode_end", {})
        if not self._unanswered:
            # Its answer shows that the end has been dealt with, before another episode starts.
            self.greet(min(LONGEST_FAREWELL_S, self._link.endpoint.timeout_s / 2))

    def _send(self, kind: str, payload: dict[str, Any]) -> None:
        self._seq += 1
        frame = {"type": kind, "payload": payload, "seq": self._seq, "timestamp": time.time()}
        self._link.send(frame)

    def _ask(
        self, kind: str, payload: dict[str, Any], expected: str, timeout_s: float | None = None
    ) -> dict[Any, Any]:
        self._unanswered = True
        self._send(kind, payload)
        reply = self._link.receive(_SLOW, timeout_s)
        answer, said = reply.get("payload"), (reply.get("type"), reply.get("seq"))
        if not isinstance(answer, dict) or not isinstance(said[0], str):
            raise self._link.fault("does not speak vla-eval. Is it openpi://?")
        if said[0] == "error":
            raise self._link.fault("reported an error:", answer.get("error", answer))
        if said != (expected, self._seq):
            raise self._link.fault(f"owed {expected} {self._seq}, and sent", said)
        self._unanswered = False
        return answer
