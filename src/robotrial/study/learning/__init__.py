"""Demonstrations and trainings. Only a study that has them imports this, and `learn` with it."""
