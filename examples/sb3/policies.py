from stable_baselines3 import PPO


class Agent:
    def __init__(self, checkpoint):
        self.model = PPO.load(checkpoint, device="cpu")

    def reset(self, seed):
        """There is no state to clear. Without this method, each episode would load the model."""

    def __call__(self, observation):
        return self.model.predict(observation, deterministic=True)[0]
