"""The PyTorch side of the baselines: the three families, and how they are trained and stored."""
