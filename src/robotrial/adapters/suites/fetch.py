"""The four Fetch tasks of Gymnasium-Robotics, which are judged at an episode's last step."""

from typing import Any

import gymnasium

from robotrial.adapters.suites import simulator
from robotrial.extensions import Suite

INSTRUCTIONS = {  # Fetch has none of its own.
    "FetchReach-v4": "move the gripper to the target",
    "FetchPush-v4": "push the block to the target",
    "FetchSlide-v4": "hit the puck so that it slides to the target",
    "FetchPickAndPlace-v4": "pick up the block and move it to the target",
}

SUITES = {
    "all": Suite(
        {
            task: {
                "env": f"{__name__}:make",
                "env_args": {"task": task, "instruction": instruction},
                "resets": "0-49",
                "max_steps": 50,
                "success": "info.is_success",
                "success_when": "last_step",
                "out_of_range": "pass",  # It clips them itself.
            }
            for task, instruction in INSTRUCTIONS.items()
        }
    )
}


def make(task: str, instruction: str | None = None, **arguments: Any) -> gymnasium.Env[Any, Any]:
    """A task by its Gymnasium id, to which the other arguments go."""
    simulator("gymnasium_robotics", "gymnasium-robotics")
    env = gymnasium.make(task, **arguments)
    env.set_wrapper_attr("task_description", instruction)
    return env
