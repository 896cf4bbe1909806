"""One file a task: its scene, its contract and its expert. None of them imports MuJoCo."""
