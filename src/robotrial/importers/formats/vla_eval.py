"""vla-eval's results: `success` on each episode (old), or under its `metrics` (current)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import AliasPath, Field, NonNegativeInt

from robotrial.errors import InputError, counted, listing
from robotrial.importers import limits
from robotrial.importers.formats.documents import Part, parse
from robotrial.importers.formats.file import File, Format
from robotrial.importers.formats.records import sheet_of_episodes
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import label_key, quoted, tidy
from robotrial.importers.vocabulary import KNOWN, plain_name

Record = tuple[str, dict[str, Any]]


class _Metrics(Part):
    success: bool | None = None


class _Episode(Part):
    episode_id: str
    task_idx: int | None = None
    success: bool | None = None
    metrics: _Metrics = Field(default_factory=_Metrics)
    failure_reason: str | None = None
    steps: Any = None
    elapsed_sec: Any = None

    @property
    def flag(self) -> bool | None:
        return self.success if self.metrics.success is None else self.metrics.success

    @property
    def status(self) -> str:
        """The harness gives a `failure_reason` only where it could not finish the episode."""
        if self.failure_reason:
            return "error"
        return {True: "success", False: "failure", None: "pending"}[self.flag]


class _Task(Part):
    task: str
    episodes: list[_Episode]


class _Results(Part):
    tasks: list[_Task]
    planned: NonNegativeInt | None = Field(
        None, validation_alias=AliasPath("config", "episodes_per_task")
    )
    reuses_starts: bool = Field(False, validation_alias=AliasPath("config", "throughput_mode"))
    benchmark_seed: int | None = Field(None, validation_alias=AliasPath("config", "params", "seed"))
    merge_info: Part = Field(default_factory=Part)
    partial: bool = False
    shard: Any = None


def read(file: File) -> Sheet | None:
    match file.json:
        case {"tasks": [] | [{"episodes": list()}, *_]}:
            origin, results = file.origin, parse(_Results, file, "vla-eval")
        case _:
            return None
    episodes = [episode for task in results.tasks for episode in task.episodes]
    _check(origin, results, episodes)
    records = [r for index, task in enumerate(results.tasks) for r in _records(index, task)]
    missing = _missing(origin, results, records) if records else []
    sheet = sheet_of_episodes(origin, records + missing, "status")
    sheet = replace(sheet, benchmark_seed=results.benchmark_seed)
    return sheet.noting(_outcomes(episodes), *_caveats(results, len(missing)))


def _check(origin: str, results: _Results, episodes: Sequence[_Episode]) -> None:
    finished = [episode for episode in episodes if episode.status != "error"]
    if finished and all(episode.flag is None for episode in finished):
        seen = listing(finished[0].metrics.model_extra or ())
        raise InputError(
            f'{origin}: no episode has "success" or "metrics.success"; the metrics are {seen}. '
            "Evaluate with a benchmark that reports success."
        )
    parts = [(f"{origin}, tasks[{i}]", task, task.episodes) for i, task in enumerate(results.tasks)]
    wholes = [(origin, results, episodes), (f"{origin}, merge_info", results.merge_info, episodes)]
    for where, part, own in (*parts, *wholes):
        part.check(where, [e.flag for e in own], sum(e.status == "error" for e in own))


def _records(position: int, task: _Task) -> list[Record]:
    namesakes = len({episode.task_idx for episode in task.episodes} - {None}) > 1
    return [
        (
            f"tasks[{position}].episodes[{index}]",
            {
                "task": f"{task.task} ({episode.task_idx})" if namesakes else task.task,
                # The old layout writes TASK_ep3 where the current one writes 3.
                "episode_id": episode.episode_id.removeprefix(f"{task.task}_ep"),
                "status": episode.status,
                "steps": episode.steps,
                "elapsed_sec": episode.elapsed_sec,
                **_own_metrics(episode),
            },
        )
        for index, episode in enumerate(task.episodes)
    ]


def _own_metrics(episode: _Episode) -> dict[str, Any]:
    metrics = episode.metrics.model_extra or {}
    return {name: value for name, value in metrics.items() if plain_name(name) not in KNOWN}


def _missing(origin: str, results: _Results, records: Sequence[Record]) -> list[Record]:
    """A pending trial for each episode that the configuration plans and the file lacks."""
    seen: dict[str, set[str]] = defaultdict(set)
    seen.update((task.task, set()) for task in results.tasks if not task.episodes)
    for _, record in records:
        seen[record["task"]].add(label_key(tidy(record["episode_id"])))
    planned = results.planned or 1
    limits.GAPS.check(planned * len(seen) - len(records), f"{origin}, episodes_per_task")
    return [
        ("config.episodes_per_task", {"task": task, "episode_id": number, "status": "pending"})
        for task, ids in seen.items()
        if len(ids) < planned
        for number in [n for n in range(planned) if str(n) not in ids][: planned - len(ids)]
    ]


def _outcomes(episodes: Sequence[_Episode]) -> str:
    successes = sum(episode.status == "success" for episode in episodes)
    reasons = Counter(episode.failure_reason for episode in episodes if episode.failure_reason)
    total = f"{successes}/{len(episodes)} episodes succeeded over all tasks"
    if not reasons:
        return f"{total}."
    causes = listing(f"{count} {quoted(reason)}" for reason, count in reasons.most_common())
    return (
        f"{total}, and {successes}/{len(episodes) - reasons.total()} without the "
        f"{counted(reasons.total(), 'error')} of the harness or server ({causes})."
    )


def _caveats(results: _Results, missing: int) -> list[str]:
    caveats = []
    if missing:
        caveats.append(f"the file lacks {counted(missing, 'planned episode')}, left pending.")
    if results.partial or results.shard or getattr(results.merge_info, "shards_missing", None):
        caveats.append(
            "this is part of an evaluation, so whole tasks may be absent from the averages. "
            "Finish it and merge its shards with vla-eval."
        )
    if results.reuses_starts:
        caveats.append("throughput mode reuses start states, so the intervals may be too narrow.")
    return caveats


FORMAT = Format(read)
