"""Episodes, policies and worker processes."""
