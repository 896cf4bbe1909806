"""How large extracts.bin would be for the underwater and the integral-gain studies.

    python benchmarks/extract_size.py

Their checkpoints are not published. So each task is played by its expert, by the expert with noise
on its actions, and by a policy that does nothing, and the bytes a step of each are applied to the
step counts in the studies' trials.csv. Exits with 1 if the experts' figure misses the target.
"""

import csv
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np

import robotrial.envs  # noqa: F401 (registers the environments)
from robotrial.envs.contracts import CONTRACTS
from robotrial.envs.underwater import SUITE
from robotrial.evidence.extracts import Diagnosed, Extract, Reading
from robotrial.evidence.traces import Trace
from robotrial.protocol.expressions import Name
from robotrial.protocol.reading import parse_protocol
from robotrial.running.recording import Recorder

STUDIES = Path(__file__).parent.parent / "studies"
POLICIES = ("expert", "noisy expert", "nothing")
RESETS = (50_000, 50_001)
NOISE = 0.02  # in an action space from -1 to 1
LONGEST = 2500  # steps that are played
MOST_BYTES = 10e6
SCORED = frozenset(map(Name, ("reward", "terminated", "truncated", "info.is_success")))


class Cost(NamedTuple):
    """In bytes."""

    trial: float
    step: float
    diagnosed_step: float


def episode(env: gymnasium.Env, policy: str, reset: int) -> Trace:
    expert, rng = env.unwrapped.make_expert(), np.random.default_rng(reset)
    observation, info = env.reset(seed=reset)
    expert.reset(0)
    recorder = Recorder(observation, info)
    for _ in range(LONGEST):
        action = np.zeros(env.action_space.shape) if policy == "nothing" else expert(observation)
        noise = rng.normal(0, NOISE * (policy == "noisy expert"), action.shape)
        action = np.clip(action + noise, -1, 1).astype(np.float32)
        recorder.act(action)
        observation, reward, terminated, truncated, info = env.step(action)
        recorder.observe(observation, reward, terminated, truncated, info)
        if terminated or truncated:
            break
    return recorder.trace()


def cost(env_id: str, policy: str, diagnosed: Diagnosed) -> Cost:
    def size(trace: Trace, diagnostics: Diagnosed) -> int:
        extract = Extract.of(trace, Reading(SCORED, diagnostics), CONTRACTS[env_id])
        return 12 + len(zlib.compress(extract.encode()))

    env, none = gymnasium.make(env_id), Diagnosed(frozenset(), frozenset(), None)
    traces = [episode(env, policy, reset) for reset in RESETS]
    fixed = sum(size(Trace(trace.table[:1]), none) for trace in traces)
    plain, full = (sum(size(trace, d) for trace in traces) for d in (none, diagnosed))
    steps = np.array([trace.steps for trace in traces])
    counted = np.minimum(steps, diagnosed.samples).sum()
    return Cost(fixed / len(traces), (plain - fixed) / steps.sum(), (full - plain) / counted)


def main() -> int:
    source = STUDIES / "integral-gain/protocol.toml"
    own = Diagnosed.by(parse_protocol(source.read_text(encoding="utf-8"), str(source)))
    # The tasks that slide have their progress in metres.
    diagnosed = Diagnosed(own.numbers | {Name("info.progress_m")}, own.compared, own.samples)
    missed = False
    for policy in POLICIES:
        costs = {task: cost(env_id, policy, diagnosed) for env_id, (task, _) in SUITE.items()}
        for study in ("underwater", "integral-gain"):
            with (STUDIES / study / "trials.csv").open(encoding="utf-8") as file:
                trials = [(costs[row["task"]], int(row["steps"])) for row in csv.DictReader(file)]
            plain = sum(c.trial + c.step * steps for c, steps in trials)
            full = plain + sum(c.diagnosed_step * min(steps, own.samples) for c, steps in trials)
            print(
                f"{policy:<13}{study:<14}{len(trials):,} trials {plain / 1e6:5.1f} MB, "
                f"with the diagnostics {full / 1e6:5.1f} MB"
            )
            missed |= policy == "expert" and full > MOST_BYTES
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
