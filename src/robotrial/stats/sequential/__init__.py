"""Studies that look at their trials more than once: boundaries, error rates and estimates."""
