"""Perturb the object's privileged quantities, and see whether the observation moves."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from robotrial.checks.environment.leaks.hooks import STEPPERS, hooks_installed, listening
from robotrial.checks.environment.leaks.quantities import (
    MODEL_FIELDS,
    PERTURBATIONS,
    ObjectParts,
    Perturbation,
)
from robotrial.checks.environment.leaks.randomised import followed_quantities
from robotrial.checks.environment.leaks.tape import DivergedError, Tape, TapePlayer, TapeRecorder
from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import (
    SEEDS,
    Subject,
    play,
    random_actions,
    start,
    step,
    watchdog,
    when,
)
from robotrial.checks.environment.values import Snapshot, differences, named, snapshot
from robotrial.errors import listing
from robotrial.evidence.models import find_mujoco
from robotrial.running.environments import Env, outermost

RANDOM_STEPS = 20
MOST_EXPERT_STEPS = 200
TOLERANCE = 1e-10  # Rounding only: the physics of both runs is the same.
MEND = "No real sensor reads that. Take it out of the observation; info is the place for it."

Script = list[tuple[int, list[Any]]]  # The seed and the actions of each episode.


def check_leaks(subject: Subject, body: str) -> StatusAndDetail:
    """Fails if the observation depends on the velocity, mass, friction or stiffness of `body`.

    It records the physics of a few episodes, then repeats them with each quantity perturbed.
    """
    with subject.built() as env:
        script = _script(env)
        followed = followed_quantities(env, body)
        unfit = _unfit(env, body)
    if followed:
        told = [f"{named(at)} follows its {quantity}" for quantity, at in followed.items()]
        return "fail", f'"{body}" leaks: over {len(SEEDS)} resets, {"; ".join(told)}. {MEND}'
    with hooks_installed():
        recorder = TapeRecorder(body)
        true = list(_observations(subject, script, recorder))
        if not any(call.name in STEPPERS for calls in recorder.tape for call in calls):
            return "skipped", (
                "The environment's physics steps could not be followed. Have it call "
                "mujoco.mj_step from Python, in the thread that calls step()."
            )
        experiment = _Experiment(subject, body, script, recorder.tape, true)
        repeatable, _ = experiment.repeat(PERTURBATIONS[0], rows=set())
        if not repeatable:
            return "skipped", (
                "The observations differ between two runs with nothing perturbed. Make the "
                "same seed give the same episode, sensor noise included."
            )
        leaks, untried = experiment.perturb_all()
    return _result(body, leaks, untried, unfit, recorder.saw_loading)


@dataclass(frozen=True)
class _Experiment:
    """A script's recorded physics and true observations, to compare perturbed repeats with."""

    subject: Subject
    body: str
    script: Script
    tape: Tape
    true: list[Snapshot]

    def perturb_all(self) -> tuple[dict[str, str], list[str]]:
        """Where each leaking quantity shows, and the quantities that could not be tried."""
        leaks: dict[str, str] = {}
        untried: list[str] = []
        for perturbation in PERTURBATIONS:
            if perturbation.quantity not in leaks:
                complete, leak = self._perturb(perturbation)
                if leak:
                    leaks[perturbation.quantity] = leak
                elif not complete:
                    untried.append(perturbation.quantity)
        return leaks, list(dict.fromkeys(untried))

    def _perturb(self, perturbation: Perturbation) -> tuple[bool, str | None]:
        """Repeat with all observations perturbed or, if that breaks off, all but the resets'."""
        steps = self._steps()
        complete, leak = self.repeat(perturbation, set(range(len(steps))))
        if complete or leak:
            return complete, leak
        # A reset may wait for the object to settle, which a perturbed one never does.
        return self.repeat(perturbation, {row for row, index in enumerate(steps) if index})

    def repeat(self, perturbation: Perturbation, rows: set[int]) -> tuple[bool, str | None]:
        """Run the script with the observations in `rows` perturbed.

        Gives whether the whole script repeated unchanged, and the first thing to move, if any did.
        """
        player = TapePlayer(self.body, self.tape, perturbation, rows)
        try:
            with closing(_observations(self.subject, self.script, player)) as observations:
                for index, true, seen in zip(self._steps(), self.true, observations, strict=True):
                    if places := differences(true, seen, TOLERANCE):
                        return False, f"{named(places)} {when(index)}"
        except (DivergedError, Exception):  # It ran unperturbed, so it objects to the perturbation.
            return False, None
        finally:
            player.restore()
        return True, None

    def _steps(self) -> list[int]:
        """For each observation, its step within its episode."""
        return [index for _, actions in self.script for index in range(len(actions) + 1)]


def _observations(
    subject: Subject, script: Script, listener: TapeRecorder | TapePlayer
) -> Generator[Snapshot, None, None]:
    """Run the whole script. `terminated` is ignored, as it may rightly depend on the quantities."""
    with listening(listener), subject.built() as env:
        if found := find_mujoco(env):
            listener.adopt(found[0])
        for seed, actions in script:
            for index in range(len(actions) + 1):
                row = step(env, actions[index - 1]) if index else start(env, seed)
                listener.observed()
                yield snapshot(row.observation, "observation")


def _script(env: Env) -> Script:
    """A random episode; and the expert's if there is one, because it will touch the object."""
    actions = list(random_actions(env, SEEDS[0], RANDOM_STEPS))
    steps = sum(1 for _ in play(env, SEEDS[0], actions)) - 1
    script = [(SEEDS[0], actions[:steps])]
    if make_expert := outermost(env, "make_expert"):
        with suppress(Exception):  # A wrapper may have changed the spaces that the expert knows.
            script.append((SEEDS[1], list(_expert_actions(env, make_expert(), SEEDS[1]))))
    return script


def _expert_actions(env: Env, expert: Any, seed: int) -> Iterator[Any]:
    row = start(env, seed)
    expert.reset(seed)
    for _ in range(MOST_EXPERT_STEPS):
        with watchdog():
            action = deepcopy(expert(row.observation))
        yield action
        row = step(env, action)
        if row.over:
            return


def _unfit(env: Env, body: str) -> str | None:
    """What the body lacks for all four quantities to exist."""
    found = find_mujoco(env)
    parts = ObjectParts.find(found[0], body) if found else None
    if parts is None or not parts.rows["dof"].any():
        return "has no joint, and so no velocity"
    return None if parts.rows["geom"].any() else "has no geom, and so no contacts"


def _result(
    body: str, leaks: dict[str, str], untried: list[str], unfit: str | None, saw_loading: bool
) -> StatusAndDetail:
    if leaks:
        told = "; ".join(f"its {quantity} moves {where}" for quantity, where in leaks.items())
        return "fail", f'"{body}" leaks: {told}. {MEND}'
    if unfit:
        return "skipped", f'"{body}" {unfit}. Pass --object with the body that the robot moves.'
    if untried:
        return "skipped", (
            f'With the {listing(untried)} of "{body}" perturbed, step() raises or makes other '
            "physics calls. Make it run a fixed number of substeps."
        )
    caveat = " Values cached before the audit began were out of reach; pass a factory for those."
    return "pass", (
        f'The observation ignores the {listing(MODEL_FIELDS)} of "{body}".'
        + ("" if saw_loading else caveat)
    )
