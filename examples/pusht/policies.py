"""A scripted policy for Push-T. Points are complex numbers, in pixels."""

import numpy as np

CENTRE = 45j  # of the block's mass, in its own frame
GOAL = 256 + 256j + CENTRE * np.exp(1j * np.pi / 4)
CLEAR = 110  # from the centre, beyond the block's corners


def pusher(observation):
    """Circle to the far side of the block, and push its centre to the goal at any angle."""
    hand = complex(*observation[:2])
    block = complex(*observation[2:4]) + CENTRE * np.exp(1j * observation[4])
    turn = np.angle((block - GOAL) / (hand - block))
    if abs(block - GOAL) < 8:
        target = hand
    elif abs(turn) > 0.5:
        target = block + CLEAR * np.exp(1j * (np.angle(hand - block) + 0.4 * np.sign(turn)))
    else:
        target = block + (abs(hand - block) - 15) * np.exp(1j * np.angle(block - GOAL))
    return np.clip([target.real, target.imag], 0, 512)
