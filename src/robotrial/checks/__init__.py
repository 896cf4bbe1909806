"""Checks of whether a measurement is sound, one check a file.

`registry` lists the checks of a study's episodes, which `pilot`, `freeze` and `verdict` share. Each
takes a `Measurement` and gives a `Finding`, or None where it does not apply. `environment` has the
checks that `audit` makes of an environment alone.
"""
