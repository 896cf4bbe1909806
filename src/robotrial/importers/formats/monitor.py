"""Stable-Baselines3's monitor files: a line of JSON, then CSV with success only on request."""

from itertools import islice

from robotrial.errors import InputError
from robotrial.importers.formats import delimited
from robotrial.importers.formats.file import File, Format
from robotrial.importers.sheet import Sheet
from robotrial.importers.vocabulary import names_success


def read(file: File) -> Sheet | None:
    first = list(islice(file.lines(), 2)) if file.suffix == ".csv" else []
    if not (first and first[0].startswith("#{") and "t_start" in first[0]):
        return None
    if not file.options.success and not names_success(first[-1]):
        raise InputError(
            f"{file.path} is a Stable-Baselines3 monitor file, with each episode's reward, length "
            "and time but not its success. Evaluate again with "
            'Monitor(env, path, info_keywords=("is_success",)).'
        )
    return delimited.read_text(file, skip=1).noting(
        "a Stable-Baselines3 monitor file, whose line 1 is no trial. If it was written during "
        "training, the rate is that of a changing policy, and not the final one's."
    )


FORMAT = Format(read)
