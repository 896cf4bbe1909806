"""python drawer.py robotrial|metaworld SECONDS: open drawers for that much simulated time.

Prints the wall and CPU seconds that `env.step` took for each simulated second.
"""

import itertools
import sys
import time

import gymnasium

MAX_STEPS = 500

if sys.argv[1] == "metaworld":
    from metaworld.policies import SawyerDrawerOpenV3Policy

    env = gymnasium.make("metaworld:Meta-World/MT1", env_name="drawer-open-v3", seed=0)
    expert, flag = SawyerDrawerOpenV3Policy().get_action, "success"
else:
    env = gymnasium.make("robotrial.envs:robotrial/Drawer-v0")
    expert, flag = env.unwrapped.make_expert(), "is_success"

wall = cpu = simulated = 0.0
seeds = itertools.count()
while simulated < float(sys.argv[2]):
    observation, _ = env.reset(seed=next(seeds))
    if hasattr(expert, "reset"):
        expert.reset(0)
    start = env.unwrapped.data.time
    for _ in range(MAX_STEPS):
        action = expert(observation)
        wall, cpu = wall - time.perf_counter(), cpu - time.process_time()
        observation, _, _, _, info = env.step(action)
        wall, cpu = wall + time.perf_counter(), cpu + time.process_time()
        if info[flag]:
            break
    else:
        sys.exit("The scripted policy did not open the drawer.")
    simulated += env.unwrapped.data.time - start
print(wall / simulated, cpu / simulated)
