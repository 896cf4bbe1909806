"""The job that plays the trials of one batch."""

from dataclasses import dataclass, replace

from robotrial.errors import counted
from robotrial.running.bench import Bench
from robotrial.running.faults import fault_of, is_one_trials
from robotrial.running.lockstep import Broken, NeighbourError, Played, play_in_step
from robotrial.running.messages import BatchResults, Fault
from robotrial.running.playing import UNSCORED, ScoredEpisode, scored
from robotrial.running.recipe import OfRecipe


@dataclass(frozen=True)
class PlayBatch(OfRecipe):
    """Gives a `ScoredEpisode` or a `Fault` for each wanted reset. One that only waits for another's
    error to be mended gets neither, and that error says so."""

    resets: tuple[int, ...]
    """All members of the batch. Each is simulated, since the policy may mix their rows."""
    wanted: tuple[int, ...] | None = None
    """Those whose results are needed, if not all."""
    is_batch = True

    def __call__(self, bench: Bench) -> BatchResults:
        before, endings = bench.last_ending, bench.slot_endings
        found = play_in_step(bench, self.recipe, self.resets, self.wanted or self.resets)
        results, bench.slot_endings = BatchResults(), {}
        for slot, reset in enumerate(self.resets):
            if reset in found:
                results[reset] = self._result(bench, found[reset], endings.get(slot, before))
            if isinstance(results.get(reset), ScoredEpisode):
                bench.slot_endings[slot] = bench.last_ending
        bench.last_ending = UNSCORED
        errors = {reset: one.error for reset, one in found.items() if isinstance(one, Broken)}
        waiting = {reset for reset, error in errors.items() if isinstance(error, NeighbourError)}
        if waiting and (causes := errors.keys() - waiting):
            note = (
                ". The policy's actions in one slot depend on the others, so this holds up "
                f"{counted(len(waiting), 'other trial')} of its batch."
            )
            for reset in causes:
                results[reset] = replace(
                    results[reset], reason=results[reset].reason.rstrip(".") + note
                )
            for reset in waiting:
                del results[reset]
        return results

    def _result(
        self, bench: Bench, found: Played | Broken, follows: str | None
    ) -> ScoredEpisode | Fault:
        if isinstance(found, Broken):
            return fault_of(found.error, found.phase, bench.watch.hidden)
        bench.expect(self.recipe.setup.timeout_s)
        try:
            return scored(bench, self.recipe, found, follows)
        except BaseException as error:  # Of the study's contract or metrics.
            if not is_one_trials(error):
                raise
            return fault_of(error, "acting", bench.watch.hidden)
