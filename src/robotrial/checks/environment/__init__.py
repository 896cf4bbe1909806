"""The checks that `audit` makes of an environment alone, with no study and no policy."""
