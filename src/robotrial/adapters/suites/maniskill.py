"""ManiSkill's table-top tasks, as its manual evaluates them: the scene is built anew at each reset,
and an episode plays on after a success. The last step gives `success_at_end`, and any step gives
`success_once`."""

from typing import Any

import gymnasium

from robotrial.adapters.suites import simulator
from robotrial.extensions import Suite

# Those for one Panda that need no download, with their time limits. ManiSkill has no instructions.
TASKS = {
    "PickCube-v1": (50, "pick up the cube and move it to the goal"),
    "PushCube-v1": (50, "push the cube to the target"),
    "PullCube-v1": (50, "pull the cube onto the target"),
    "StackCube-v1": (50, "stack the red cube on the green cube"),
    "PokeCube-v1": (50, "poke the cube to the target with the peg"),
    "LiftPegUpright-v1": (50, "stand the peg upright"),
    "PlaceSphere-v1": (50, "place the sphere in the bin"),
    "RollBall-v1": (80, "roll the ball to the target"),
    "PullCubeTool-v1": (100, "pull the cube within reach with the tool"),
    "PegInsertionSide-v1": (100, "insert the peg into the hole in the box"),
    "PushT-v1": (100, "push the T onto its outline"),
    "PlugCharger-v1": (200, "plug the charger into the socket"),
    "StackPyramid-v1": (250, "put the red cube by the green one, and the blue cube on both"),
}

SUITES = {
    "tabletop": Suite(
        {
            task: {
                "env": f"{__name__}:make",
                "env_args": {"task": task, "instruction": instruction, "obs_mode": "state"},
                "resets": "0-49",
                "max_steps": horizon,
                "success": "info.success",
                "success_when": "last_step",
                "out_of_range": "pass",  # Its controllers clip them.
            }
            for task, (horizon, instruction) in TASKS.items()
        }
    )
}


def make(task: str, instruction: str | None = None, **arguments: Any) -> gymnasium.Env[Any, Any]:
    """A task by its Gymnasium id, to which the other arguments go. It gives NumPy arrays with no
    batch dimension."""
    simulator("mani_skill.envs", "mani-skill")
    wrappers = simulator("mani_skill.utils.wrappers.gymnasium", "mani-skill")
    batched = gymnasium.make(task, reconfiguration_freq=1, **arguments)
    env: gymnasium.Env[Any, Any] = wrappers.CPUGymWrapper(batched, ignore_terminations=True)
    env.set_wrapper_attr("task_description", instruction)
    env.set_wrapper_attr("control_hz", env.get_wrapper_attr("control_freq"))
    return env
