"""The pick-and-place task: its environment, belt, action modes and scripted expert."""
