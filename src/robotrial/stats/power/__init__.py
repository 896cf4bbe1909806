"""How often a rule holds in a study of a given size: by exact sums, or by simulation."""
