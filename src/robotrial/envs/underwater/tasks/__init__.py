"""One file a task: its scene, its contract and its expert. v1.py has what -v1 changes in them.
None of them imports MuJoCo."""
