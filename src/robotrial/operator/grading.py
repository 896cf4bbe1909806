"""What an operator says of a trial besides its outcome: stages, a failure mode and counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from robotrial.errors import InputError, listing, suggest
from robotrial.protocol.operator import MOST_COUNTED, typed
from robotrial.protocol.schema import Protocol


class Grades(NamedTuple):
    """The three, as the ledger has them. Each is None where it does not apply."""

    stages: int | None = None
    """How many of the stages the robot completed."""
    failure_mode: str | None = None
    counters: dict[str, int] | None = None


@dataclass(frozen=True)
class Grading:
    """What a protocol asks of its operator with each outcome."""

    stages: Mapping[str, str]
    """Their descriptions, by name and in order."""
    failure_modes: tuple[str, ...]
    counters: tuple[str, ...]

    @classmethod
    def of(cls, protocol: Protocol) -> "Grading":
        operator = protocol.operator
        assert operator is not None
        return cls(protocol.stages, operator.failure_modes, operator.counters)

    def __bool__(self) -> bool:
        return bool(self.stages or self.failure_modes or self.counters)

    def checked(self, code: str, status: str, given: Grades) -> Grades:
        """The grades to record with this status. Raises unless the protocol allows them."""
        if status == "excluded":
            return Grades()
        try:
            return Grades(
                self._stages(status, given.stages),
                self._failure_mode(status, given.failure_mode),
                self._counters(given.counters or {}),
            )
        except InputError as error:
            raise InputError(f"{code}: {error}") from None

    def _stages(self, status: str, completed: int | None) -> int | None:
        names = list(self.stages)
        if completed is None:
            if names and status == "failure":
                raise InputError(
                    "a failure needs the last stage that the robot completed. Give one of "
                    f"{listing(['none', *names])}."
                )
            return len(names) or None
        if not names:
            raise InputError("the protocol has no [stages]. Leave the stages out.")
        if not _is_count(completed, len(names)):
            raise InputError(f"{completed!r:.40} is no number of stages. Give 0 to {len(names)}.")
        if status == "success" and completed < len(names):
            raise InputError(
                f'a success has completed every stage, and this one lacks "{names[completed]}". '
                "Change the outcome or the stage."
            )
        return int(completed)

    def _failure_mode(self, status: str, mode: str | None) -> str | None:
        if not mode:
            return None
        listed = {typed(text): text for text in self.failure_modes}
        if typed(mode) not in listed:
            raise InputError(
                f'"{mode:.80}" is not a failure mode that the protocol lists. Move it to the note. '
                + suggest(mode, self.failure_modes)
            )
        if status != "failure":
            raise InputError(f'a {status} has no failure mode. Remove "{mode}", or the {status}.')
        return listed[typed(mode)]

    def _counters(self, counts: Mapping[str, int]) -> dict[str, int] | None:
        for name in counts.keys() - set(self.counters):
            raise InputError(f'"{name:.80}" is not a counter. {suggest(name, self.counters)}')
        for name in self.counters:
            if name not in counts:
                raise InputError(f'the count of "{name}" is missing. Give 0 if there were none.')
            if not _is_count(counts[name], MOST_COUNTED):
                raise InputError(
                    f'{counts[name]!r:.40} is no count of "{name}". Give a whole number from 0 to '
                    f"{MOST_COUNTED:,}."
                )
        return {name: int(counts[name]) for name in self.counters} or None


def _is_count(value: object, most: int) -> bool:
    return not isinstance(value, bool) and value in range(most + 1)
