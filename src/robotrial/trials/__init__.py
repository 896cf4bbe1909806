"""A study's trials: as jobs for the workers, into the ledger, and back out as results."""
