"""Demonstrations, trainings, and their place in the lock and the ledger."""
