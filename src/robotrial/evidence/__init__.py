"""Lock, ledger, traces and hashes. Nothing here imports or runs code that a study names."""
