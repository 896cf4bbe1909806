"""Which conditions and runs a tryout plays: each task and each checkpoint, and not every pair.

Conditions have the same *world* if they share a task and every key that is not the policy's. Runs
have the same *player* if they differ only in their task. A study of one task is played whole.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence

from robotrial.protocol.conditions import Condition
from robotrial.protocol.fields import is_server
from robotrial.protocol.policies import CONTROLS
from robotrial.protocol.schema import EXPERT, TASK

Slot = tuple[int, str | None]  # condition and run

# Any key that is not listed here counts as part of the world.
_OF_CHECKPOINTS = {"checkpoint", "runs", "choose", "demos", "train"}
_OF_POLICIES = {
    *("policy", "policy_args", "noise_seed", "batch", "deterministic", "timeout_s"),
    *("latency", "scheduler", "scheduler_args", "hold", "out_of_range", "reference", "acts_alike"),
}


class Coverage:
    """Chooses among `slots`, which are the runs that can be played, in the protocol's order."""

    def __init__(self, conditions: Sequence[Condition], slots: Sequence[Slot]) -> None:
        self._conditions, self._slots = conditions, slots
        self._firsts = list({slot[0]: slot for slot in reversed(slots)}.values())[::-1]
        self.worlds = [_world(condition) for condition in conditions]
        """By condition."""
        self.players = {slot: _player(conditions[slot[0]], slot[1]) for slot in slots}

    def at_first(self) -> set[Slot]:
        """Each player on its first task, so that checkpoints meet on the same resets and can be
        told apart. Then each other world, with the policies taking turns."""
        chosen = set({self.players[slot]: slot for slot in reversed(self._slots)}.values())
        chosen |= set(self._rivals(chosen))
        shown = {slot: set(self._shows(slot[0])) for slot in self._firsts}
        covered = {need for slot in chosen for need in self._shows(slot[0])}
        turns = Counter(self.players[slot] for slot in chosen)
        by_world: dict[str, list[Slot]] = {}
        for slot in self._firsts:
            by_world.setdefault(self.worlds[slot[0]], []).append(slot)
        for own in by_world.values():
            while useful := [slot for slot in own if shown[slot] - covered]:
                best = max(useful, key=lambda s: (len(shown[s] - covered), -turns[self.players[s]]))
                chosen.add(best)
                covered |= shown[best]
                turns[self.players[best]] += 1
        return chosen

    def further(
        self,
        tried: Collection[Slot],
        spaces: Mapping[str, str],
        one_start: Collection[str | None],
        loading: Collection[Slot] = (),
    ) -> set[Slot]:
        """What the first episodes show to be needed too: each policy on each kind of observation
        and action, every condition of a task that may have only one start, and every task of a
        policy that may have files of its own for each.

        Args:
            spaces: By world, a value that is equal where its spaces are.
            one_start: The tasks whose resets all gave one scene.
            loading: Those tried in which an episode read or imported files of the user's.
        """
        met = {(self.players[slot], spaces[self.worlds[slot[0]]]) for slot in tried}
        players = {self.players[slot] for slot in loading}
        more = {slot for slot in self._slots if self.players[slot] in players}
        for slot in self._firsts:
            meeting = self.players[slot], spaces[self.worlds[slot[0]]]
            if meeting not in met or self._conditions[slot[0]].task in one_start:
                met.add(meeting)
                more.add(slot)
        return more.difference(tried)

    def _rivals(self, chosen: Collection[Slot]) -> Iterator[Slot]:
        """For a checkpoint that has no other of its policy beside it on its task, one that is."""
        groups: dict[Hashable, dict[str, list[Slot]]] = {}
        for slot in self._slots:
            condition = self._conditions[slot[0]]
            if path := condition.checkpoints[slot[1]]:
                group = groups.setdefault((condition.task, condition.setup.policy), {})
                group.setdefault(path, []).append(slot)
        for group in groups.values():
            waiting = [own[0] for own in group.values() if not any(s in chosen for s in own)]
            if len(waiting) == len(group) - 1:
                yield from waiting[:1]

    def _shows(self, position: int) -> Iterator[Hashable]:
        """What an episode of the condition puts to the test, besides its player."""
        setup, world = self._conditions[position].setup, self.worlds[position]
        yield world
        acts = setup.policy not in CONTROLS
        ways = {
            "with a policy that acts on what it sees": acts,
            "twice alike": acts and setup.can_repeat,
            "under a scheduler": setup.scheduler,
            "in a batch": acts and setup.batch and not is_server(setup.policy),
        }
        yield from ((world, way) for way, is_so in ways.items() if is_so)
        settings = setup.model_dump(include=_OF_POLICIES - {"policy_args"})
        yield from map(repr, (*settings.items(), *setup.policy_args.items()))


def _world(condition: Condition) -> str:
    own = condition.setup.model_dump_json(exclude=_OF_POLICIES | _OF_CHECKPOINTS)
    return repr((condition.task, own))


def _player(condition: Condition, run: str | None) -> str:
    """Each environment has an expert of its own, and a server's metadata goes by its arguments."""
    setup = condition.setup
    levels = {f: x for f, x in condition.levels.items() if f != TASK or setup.policy == EXPERT}
    arguments = setup.policy_args if is_server(setup.policy) else None
    return repr((levels, setup.policy, arguments, condition.checkpoints[run]))
