"""Play 30 resets of each underwater task with its expert, open loop, and holding still.

python benchmarks/underwater_controls.py                # the primary test resets
python benchmarks/underwater_controls.py --validation   # from reset 50000, to calibrate a task
"""

import argparse
import sys

import gymnasium

from robotrial.envs.underwater import IDS, VERSIONS
from robotrial.protocol.schema import Setup
from robotrial.running.policies import Policy, build_policy, reset_policy

FIRST_TEST, FIRST_VALIDATION, RESETS, RESETS_A_TASK = 60_000, 50_000, 30, 1000
CENTRAL_RESET = "806310"  # As in the `underwater` template.
FEWEST = {"expert": 27}
MOST = {0: {"still": 0}, 1: {"still": 0, "open-loop": 3}}  # By version.
CONTROLS = ("expert", "open-loop", "still")


def control(name: str, env: gymnasium.Env) -> Policy:
    if name == "still":
        return lambda _: env.unwrapped.hold_action()
    arguments = {"resets": CENTRAL_RESET} if name == "open-loop" else {}
    return build_policy(Setup(policy=name, policy_args=arguments), env, 0)


def successes(env: gymnasium.Env, first: int, policy: Policy) -> int:
    count = 0
    for reset in range(first, first + RESETS):
        (observation, _), over = env.reset(seed=reset), False
        reset_policy(policy, reset)
        while not over:
            observation, _, terminated, truncated, info = env.step(policy(observation))
            over = terminated or truncated
        count += info["is_success"]
    return count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--version", type=int, choices=VERSIONS, default=1)
    parser.add_argument("--validation", action="store_true", help="play no test reset")
    parser.add_argument("--controls", nargs="+", choices=CONTROLS, default=CONTROLS)
    options, missed = parser.parse_args(), False
    first, most = FIRST_VALIDATION if options.validation else FIRST_TEST, MOST[options.version]
    names = [name for name, (*_, version) in IDS.items() if version == options.version]
    for index, name in enumerate(names):
        env, start = gymnasium.make(name, image_size=0), first + RESETS_A_TASK * index
        counts = {kind: successes(env, start, control(kind, env)) for kind in options.controls}
        missed |= any(not FEWEST.get(k, 0) <= n <= most.get(k, RESETS) for k, n in counts.items())
        print(f"{name:26}", ", ".join(f"{k} {n}/{RESETS}" for k, n in counts.items()), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
