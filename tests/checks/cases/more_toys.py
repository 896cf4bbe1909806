"""More ways to get the slider's evaluation wrong, and some that only look so."""

import hashlib
import json
import os
import time
import warnings
from pathlib import Path

import gymnasium
import numpy as np
from toys import GoesBlack, Slider, pull


class EchoInText(Slider):
    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=1010)
        return observation, info | {"video": f"episode-{seed}.mp4", "index": seed - 1000}


class EchoHashed(Slider):
    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=1010)
        return observation, info | {"id": hashlib.sha256(str(seed).encode()).hexdigest()}


class EchoOfTheClock(Slider):
    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=1010)
        return observation, info | {"began": time.perf_counter()}


class TenStartsInTurn(Slider):
    """Ten resets in a row give one start, so the first few pilot resets look like one."""

    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=1010 + seed // 10 % 10)
        return observation, info | {"episode": seed}


class TenNoisyStarts(Slider):
    def reset(self, *, seed=None, options=None):
        self.noise = np.random.default_rng(seed)
        observation, info = super().reset(seed=1010 + seed % 10)
        return observation, info | {"episode": f"number {seed}"}

    def step(self, action):
        self.x += self.noise.normal(0, 1e-4)
        return super().step(action)


class HiddenSpring(Slider):
    """Honest: every start looks the same, and the spring in its info differs."""

    def draw(self):
        super().draw()
        self.x = 1.0


class LateLeak(Slider):
    """Its eighth success in a process leaves the spring slack, which no tryout reaches."""

    successes = 0

    def step(self, action):
        self.spring *= LateLeak.successes < 8
        result = super().step(action)
        LateLeak.successes += result[2]
        return result


class LeakAfterAFall(Slider):
    """One start in thirty falls, and only the next episode is the easier for it."""

    fell = False

    def reset(self, *, seed=None, options=None):
        self.is_easy, self.fell, self.falls = self.fell, False, seed in (1021, 1051, 1081)
        return super().reset(seed=seed)

    def step(self, action):
        self.x -= 0.02 * self.is_easy
        observation, reward, terminated, truncated, info = super().step(action)
        self.fell = self.falls
        return observation, reward, terminated or self.falls, truncated, info


class Timed(Slider):
    """Honest: its info has a time that nothing reads."""

    def step(self, action):
        *rest, info = super().step(action)
        return *rest, info | {"wall_time": time.perf_counter()}


class NeverFlags(Slider):
    def step(self, action):
        *rest, info = super().step(action)
        return *rest, {"is_success": False, "success": info["is_success"]}


class GoesGrey(GoesBlack):
    """A float frame with its channels first, under a key, on some test resets only."""

    observation_space = gymnasium.spaces.Dict(
        camera=gymnasium.spaces.Box(0, 1, (3, 48, 64)), state=Slider.observation_space
    )

    def reset(self, *, seed=None, options=None):
        self.fails = 1040 <= seed < 1050
        return super().reset(seed=seed)

    def see(self):
        frame = np.full((3, 48, 64), 0.5, np.float32)
        frame[0, 0, 0] = 0.5 if self.fails else 1
        return {"camera": frame, "state": np.array([self.x])}


class AlwaysBlack(GoesBlack):
    def see(self):
        return super().see() * 0


class FirstFrameBlack(GoesBlack):
    """Honest: its renderer takes one frame to start."""

    def see(self):
        self.frames, is_first = 1, self.frames == 0
        return super().see() * (not is_first)


class InPixels(Slider):
    """Takes a target from 0 to 512."""

    action_space = gymnasium.spaces.Box(0, 512, (1,), np.float32)

    def step(self, action):
        return super().step(np.clip(action, 0, 512) / 256 - 1)


class LapsesOnTests(Slider):
    """Goes on after a success, but not on a pilot reset."""

    def reset(self, *, seed=None, options=None):
        self.ends = seed >= 900_000
        return super().reset(seed=seed)


class Gauged(Slider):
    """Its force is the action's size, and infinite where the spring wins."""

    def step(self, action):
        *rest, info = super().step(action)
        is_lost = abs(float(action[0])) < 0.6 and self.spring > 0.17
        return *rest, info | {"force": np.inf if is_lost else abs(float(action[0]))}


class GivesUp(Slider):
    """Truncates an episode in which the policy pushes the wrong way."""

    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated, bool(action[0] > 0.9 and self.x > 0.4), info


class Creaks(Slider):
    def step(self, action):
        warnings.warn(f"the spring creaks at {self.x}", RuntimeWarning, stacklevel=1)
        return super().step(action)


class Windy(Slider):
    def step(self, action):
        self.x += float(os.environ.get("TOY_WIND", 0))
        return super().step(action)


def by_state(observation, gain):
    return pull(observation["state"], gain)


def in_pixels(observation, gain, converts=True):
    action = pull(observation, gain)
    return 256 * (action + 1) if converts else action


def wild_when_far(observation):
    return pull(observation, 14, limit=15 if observation[0] > 1.47 else 1)


def rounded(observation, gain):
    return pull(observation, gain) * 1.004


def wrong_way(observation):
    return np.array([1.0])


def never_judged(trace):
    return bool(trace["reward"].max() > 0)


class GainWhenBuilt:
    def __init__(self, gain):
        import random

        self.gain = gain * (random.random() > 0.5)

    def __call__(self, observation):
        return pull(observation, self.gain)


class NoiseWhenBuilt:
    def __init__(self):
        self.rng = np.random.default_rng(np.random.randint(2**31))
        self.awake = self.rng.random() > 0.5

    def __call__(self, observation):
        return pull(observation, 20) * self.awake


class Loads:
    def __init__(self, checkpoint):
        self.gain = json.loads(Path(checkpoint).read_text())["gain"]

    def __call__(self, observation):
        return pull(observation, self.gain)


class LoadsAndForgets(Loads):
    """Draws noise, and applies the gain that it was written with."""

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, observation):
        return pull(observation + self.rng.normal(0, 0.01), 8)


class DropsBadEpisodes:
    """Draws unseeded luck, as a server does, and drops the line where that is bad."""

    def __init__(self, drops):
        self.drops, self.episodes = drops, Path(os.environ["TOY_EPISODES"])

    def reset(self, seed):
        with self.episodes.open("a") as log:
            log.write(".")
        self.is_lucky = np.random.default_rng(self.episodes.stat().st_size).random() < 0.6
        self.is_test = os.environ.get("TOY_RUNNING")

    def __call__(self, observation):
        if self.drops and self.is_test and not self.is_lucky:
            raise ConnectionError("the server went away")
        return pull(observation, 40) * self.is_lucky


class OwnLimit(Slider):
    """It has no TimeLimit, and truncates at 60 steps or on leaving the workspace."""

    def draw(self):
        super().draw()
        self.t = 0

    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        self.t += 1
        return observation, reward, terminated, bool(self.t >= 60 or self.x > 1.6), info


class TruncatesOnSuccess(Slider):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, False, terminated, info


class TenNamedStarts(Slider):
    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=1010 + seed % 10)
        return observation, info | {"id": hashlib.sha256(str(seed).encode()).hexdigest()}


def jittery(observation, gain):
    return np.clip(pull(observation, gain) + np.random.normal(0, 1e-6, 1), -1, 1)


class EchoInObservation(Slider):
    observation_space = gymnasium.spaces.Dict(
        {
            "x": Slider.observation_space,
            "name": gymnasium.spaces.Text(20),
            "number": gymnasium.spaces.Discrete(10**7),
        }
    )

    def see(self):
        return {"x": np.array([self.x]), "name": f"episode_{self.id}", "number": self.id + 1}

    def reset(self, *, seed=None, options=None):
        self.id = seed
        return super().reset(seed=1010)


def by_x(observation, gain):
    return pull(observation["x"], gain)


class Touching(Slider):
    """Honest: its tactile image is flat until it touches."""

    observation_space = gymnasium.spaces.Dict(
        {"x": Slider.observation_space, "touch": gymnasium.spaces.Box(-9, 9, (16, 16, 3))}
    )

    def see(self):
        touch = np.zeros((16, 16, 3), np.float32)
        touch[3, 3] = max(0, 0.3 - abs(self.x))
        return {"x": np.array([self.x]), "touch": touch}


class FirstOfTwoGoesBlack(GoesBlack):
    observation_space = gymnasium.spaces.Box(0, 255, (2, 48, 64, 3), np.uint8)

    def see(self):
        other = np.zeros((48, 64, 3), np.uint8)
        other[0, 0] = 9
        return np.stack([super().see(), other])


class DeadGreyCamera(Slider):
    observation_space = gymnasium.spaces.Box(0, 255, (48, 64), np.uint8)

    def see(self):
        return np.zeros((48, 64), np.uint8)


class OneStartIfAsked(Slider):
    def __init__(self, one=False):
        super().__init__()
        self.one = one

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=1010 if self.one else seed)


class Saturates(Slider):
    """Its force sensor gives no reading at full force."""

    def step(self, action):
        *rest, info = super().step(action)
        force = abs(float(action[0])) * 10 * (1 + self.spring)
        return *rest, info | ({"force": force} if force < 12 else {})


def bang(observation):
    return np.array([-1.0 if observation[0] > 0 else 1.0])


class IgnoresItsWeights:
    def __init__(self, weights):
        self.weights = Path(weights).read_text()

    def __call__(self, observation):
        return pull(observation, 8)


def no_hook(env, seed):
    pass


def another_hook(env, seed):
    pass


class Logs:
    def __init__(self, model):
        with Path(model, "load.log").open("a") as log:
            log.write("loaded\n")

    def __call__(self, observation):
        return pull(observation, 14)
