from robotrial.extensions import Suite

SUITES = {
    "hills": Suite(
        {
            name: {
                "env": "MountainCarContinuous-v0",
                "env_args": {"goal_velocity": speed},
                "resets": "0-49",
                "max_steps": 200,
                "success": "terminated",
                "success_when": "any_step",
            }
            for name, speed in {"arrive": 0.0, "arrive-fast": 0.04}.items()
        }
    )
}
