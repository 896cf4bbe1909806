"""Scripted policies that succeed on some starts and fail on others."""

import numpy as np


class MetaWorld:
    """Meta-World's scripted policies with a bias. It knows its task only by the instruction."""

    def reset(self, instruction):
        from metaworld.policies import ENV_POLICY_MAP

        from robotrial.adapters.suites.metaworld import INSTRUCTIONS

        task = next(task for task, words in INSTRUCTIONS.items() if words == instruction)
        self.scripted = ENV_POLICY_MAP[task]()

    def __call__(self, observation):
        return self.scripted.get_action(observation) + np.float32([0.22, 0, 0, 0])


class Timed:
    def reset(self):
        self.steps = 0

    def __call__(self, observation):
        self.steps += 1
        return self.act(observation)


class Fetch(Timed):
    """Moves the gripper to the goal, and leaves again where that lies to the left."""

    def act(self, observation):
        goal = observation["desired_goal"]
        leaves = self.steps > 40 and goal[1] > 0.75
        return np.append(10 * (goal - observation["observation"][:3]) + 3 * leaves, 0)


class Lift(Timed):
    """Grasps robosuite's cube, and misses it where it lies to the left."""

    def act(self, observation):
        cube = observation["cube_pos"]
        aim = cube + np.array([0, 0.08 * (cube[1] > 0), 0.08 * (self.steps < 15)])
        move = 15 * (aim - observation["robot0_eef_pos"]) if self.steps < 40 else [0, 0, 1]
        return np.array([*move, 0, 0, 0, 1 if self.steps > 32 else -1], float)


class PushCube(Timed):
    """Pushes ManiSkill's cube onto its target, and on past it where that lies to the left."""

    def act(self, observation):
        hand, goal, cube = observation[18:21], observation[25:28], observation[28:31]
        if self.steps <= 12:
            move = 10 * (cube + np.array([-0.05, 0, 0.06 * (self.steps < 6)]) - hand)
        else:
            speed = 0.8 if goal[1] > 0 else 0.25 * (cube[0] < goal[0] - 0.05)
            move = [speed, 10 * (cube[1] - hand[1]), 10 * (0.02 - hand[2])]
        return np.array([*move, -1], np.float32)


class PushPlate(Timed):
    """Drags LIBERO's plate towards the stove."""

    def act(self, observation):
        if self.steps == 1:
            self.plate = observation["plate_1_pos"].copy()
        share = np.clip((self.steps - 45) / 45, 0, 1)
        aim = (1 - share) * self.plate[:2] + share * np.array([-0.05, 0.225])
        height = self.plate[2] + (0.12 if self.steps < 25 else -0.005)
        move = 15 * (np.append(aim, height) - observation["robot0_eef_pos"])
        return np.array([*move, 0, 0, 0, 1.0])
