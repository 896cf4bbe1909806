"""Schema, rules and schedule: what a study says it will do."""
