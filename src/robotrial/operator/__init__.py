"""Trials that a person judges: at the desk, on paper, or beside a robot."""
