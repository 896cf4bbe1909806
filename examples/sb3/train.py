"""Train a small PPO agent on CartPole, and save it beside this file as ppo.zip."""

from pathlib import Path

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

torch.set_num_threads(1)
envs = make_vec_env("CartPole-v1", n_envs=16, seed=0)
model = PPO("MlpPolicy", envs, n_steps=64, batch_size=256, learning_rate=2e-3, seed=0, device="cpu")
model.learn(20_000).save(Path(__file__).with_name("ppo.zip"))
