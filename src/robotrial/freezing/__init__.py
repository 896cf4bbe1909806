"""What `freeze` and `amend` find out about a study before they write its lock."""
