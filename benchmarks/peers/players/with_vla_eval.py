"""python with_vla_eval.py EPISODES FOLDER: the loop's episodes through vla-eval, on loopback."""

import sys

import gymnasium
from loop import ENV, MAX_STEPS, swing
from vla_eval.api import run, serve_background
from vla_eval.benchmarks.base import StepBenchmark, StepResult
from vla_eval.model_servers.predict import PredictModelServer


class Car(StepBenchmark):
    def __init__(self):
        super().__init__()
        self.env = gymnasium.make(ENV)

    def get_tasks(self):
        return [{"name": "flag"}]

    def reset(self, task):
        return self.env.reset(seed=task["episode_idx"])[0]

    def step(self, action):
        state, reward, terminated, truncated, _ = self.env.step(action["actions"])
        self._recorder.record_step(reward=float(reward), success=terminated)
        return StepResult(state, reward, terminated or truncated, {"success": terminated})

    def make_obs(self, raw_obs, task):
        return {"state": raw_obs}

    def get_step_result(self, step_result):
        return step_result.info


class Swing(PredictModelServer):
    def predict(self, obs, ctx):
        return {"actions": swing(obs["state"])}


entry = {"benchmark": "__main__:Car", "episodes_per_task": int(sys.argv[1]), "max_steps": MAX_STEPS}
with serve_background(Swing(), host="127.0.0.1") as server:
    config = {"benchmarks": [entry]}
    (result,) = run(config, server_url=server.url, output_dir=sys.argv[2], docker=False)
episodes = result["tasks"][0]["episodes"]
print(sum(e["steps"] for e in episodes), sum(e["metrics"]["success"] for e in episodes))
