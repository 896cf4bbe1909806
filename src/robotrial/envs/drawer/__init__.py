"""The drawer task: its environment, action modes and scripted expert."""
