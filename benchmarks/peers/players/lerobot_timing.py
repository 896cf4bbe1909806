"""The parts of benchmarks/lerobot.py that run in LeRobot's environment."""

import json
import sys
import time
from pathlib import Path

SEARCH_STEPS, STEPS = 32, 300  # The diffusion policy infers once in 32 steps.


def evaluate(*arguments):
    """lerobot-eval without its videos, for which it has no option."""
    from lerobot.scripts import lerobot_eval

    usual, no_videos = (
        lerobot_eval.eval_policy_all,
        {"max_episodes_rendered": 0, "videos_dir": None},
    )
    lerobot_eval.eval_policy_all = lambda **keywords: usual(**keywords | no_videos)
    sys.argv[1:] = arguments
    lerobot_eval.main()


def search(checkpoint, seeds, *sizes):
    """Prints what LeRobot's loop would take in each setting, in seconds, from short episodes."""
    from lerobot.envs import PushtEnvConfig, make_env
    from lerobot.policies import get_policy_class, make_pre_post_processors
    from lerobot.scripts.lerobot_eval import rollout

    model, task, found = (
        get_policy_class("diffusion").from_pretrained(checkpoint),
        PushtEnvConfig(),
        [],
    )
    processors = *task.get_env_processors(), *make_pre_post_processors(model.config, checkpoint)
    for size in map(int, sizes):
        for is_async in (False, True):
            began = time.perf_counter()
            ((env,),) = (suite.values() for suite in make_env(task, size, is_async).values())
            env.reset(seed=0)
            built = time.perf_counter()
            rollout(env, model, *processors, list(range(size)), max_episode_steps=SEARCH_STEPS)
            played = (time.perf_counter() - built) * STEPS / SEARCH_STEPS * int(seeds) / size
            env.close()
            found.append((size, is_async, built - began + played))
    print(json.dumps(found))


def batches(checkpoint, steps, turns):
    """Prints the wall and CPU seconds of an episode by batch size, on one thread as in a worker."""
    import torch

    from robotrial.protocol.schema import Setup
    from robotrial.running.batches import PlayBatch
    from robotrial.running.bench import Bench
    from robotrial.running.discretion import DiscreetWatch
    from robotrial.running.recipe import Recipe

    torch.set_num_threads(1)
    bench, found = Bench(DiscreetWatch(Path.cwd(), None), lambda seconds: None), {}
    for size, count in json.loads(turns).items():
        setup = Setup(
            env="gym_pusht:gym_pusht/PushT-v0",
            env_args={"obs_type": "pixels_agent_pos"},
            max_steps=int(steps),
            policy="lerobot",
            checkpoint=checkpoint,
            batch=int(size),
        )
        recipe = Recipe(setup, 0)
        bench.policy(recipe, bench.env(recipe), 0)
        began = time.perf_counter(), time.process_time()
        for _ in range(count):
            played = PlayBatch(recipe, tuple(range(int(size))))(bench)
            assert [episode.steps for episode in played.values()] == [int(steps)] * int(size), (
                played
            )
        ended = time.perf_counter(), time.process_time()
        found[size] = [(b - a) / count / int(size) for a, b in zip(began, ended, strict=True)]
    print(json.dumps(found))


if __name__ == "__main__":
    {"evaluate": evaluate, "search": search, "batches": batches}[sys.argv[1]](*sys.argv[2:])
