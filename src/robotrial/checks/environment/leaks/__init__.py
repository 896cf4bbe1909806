"""The check that no privileged quantity of the object reaches the observation."""
