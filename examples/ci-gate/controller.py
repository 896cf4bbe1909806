import numpy as np


def act(observation):
    """Push the way the car is moving."""
    return np.copysign(1, observation[1:])
