"""Whether a measurement is sound, one check a file.

`registry` lists the checks of a study's episodes, which `pilot`, `freeze` and `verdict` share.
`environment` has those that `audit` makes of an environment alone.
"""
