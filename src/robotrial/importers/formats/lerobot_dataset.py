"""A LeRobotDataset of rollouts, version 2 or 3: a folder with one Parquet row a frame."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from robotrial.errors import InputError, listing
from robotrial.importers.formats.documents import Part, parse
from robotrial.importers.formats.file import File, Format
from robotrial.importers.formats.frames import polars_faults
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet, sheet_of
from robotrial.importers.vocabulary import names_success


class _Info(Part):
    features: dict[str, object]


def read(file: File) -> Sheet | None:
    """One row an episode. It succeeded if any of its frames did, as in `lerobot-eval`."""
    if not file.path.is_dir():
        return None
    meta = File(file.path / "meta" / "info.json", Options())
    if not meta.path.is_file():
        raise InputError(
            f"{file.path} is not a regular file, nor a LeRobotDataset with its meta/info.json. "
            "Name the results file itself."
        )
    info = parse(_Info, meta, "LeRobot")
    named = [text.partition("=")[2] or text for text in file.options.success]
    flags = [name for name in info.features if names_success(name) or name in named]
    if not flags:
        raise InputError(
            f"{file.path} is a LeRobotDataset that records no success; its features are "
            f'{listing(info.features)}. Record "next.success", or list the outcomes in a CSV file.'
        )
    with polars_faults(f"{file.path} cannot be read as a LeRobotDataset", "Copy it again, whole."):
        episodes = _episodes(file.path, flags)
        tasks = _tasks(file.path / "meta")
    info.check(meta.origin, [None] * len(episodes))
    task = episodes["task_index"].cast(pl.String).replace(tasks)
    columns = [("task", task), *((name, episodes[name]) for name in (*flags, "frames"))]
    sheet = replace(
        sheet_of(file.origin, columns),
        numbers=episodes["episode_index"].to_numpy(),
        describe="episode {}".format,
        one_checkpoint=True,
    )
    return sheet.noting(
        "a LeRobotDataset. An episode succeeded if any of its frames did. It records no seeds, "
        "so nothing is paired."
    )


def _episodes(folder: Path, flags: list[str]) -> pl.DataFrame:
    parts = sorted((folder / "data").resolve().glob("*/*.parquet"))
    frames = pl.scan_parquet(parts, glob=False, hive_partitioning=False)
    schema = frames.collect_schema()
    values = (
        pl.col(n).explode() if n in schema and schema[n].is_nested() else pl.col(n) for n in flags
    )
    episodes = frames.group_by("episode_index").agg(
        pl.col("task_index").first(), *(value.max() for value in values), frames=pl.len()
    )
    return episodes.sort("episode_index").collect()


def _tasks(meta: Path) -> dict[str, str]:
    """Each task's instruction by its index, which differs from one data set to the next."""
    new, old = meta / "tasks.parquet", meta / "tasks.jsonl"
    tasks = pl.read_parquet(new.read_bytes()) if new.exists() else pl.read_ndjson(old.read_bytes())
    # pandas wrote the instructions as an index, which may have no name.
    texts = tasks.drop("task_index").select(pl.nth(0)).to_series()
    return dict(zip(tasks["task_index"].cast(pl.String), texts, strict=True))


FORMAT = Format(read)
