"""LeRobot's eval_info.json: the `per_episode` layout, and the `per_task` one that followed it."""

from collections import defaultdict
from typing import Any

from pydantic import Field

from robotrial.errors import InputError
from robotrial.importers.formats.documents import Part, parse
from robotrial.importers.formats.file import File, Format
from robotrial.importers.formats.records import sheet_of_episodes
from robotrial.importers.sheet import Sheet


class _Episode(Part, extra="ignore"):
    success: bool | None
    reset: int | None = Field(None, alias="seed")
    sum_reward: Any = None
    max_reward: Any = None


class _PerEpisode(Part):
    per_episode: list[_Episode]
    aggregated: Part = Field(default_factory=Part)


class _Metrics(Part):
    successes: list[bool | None]
    sum_rewards: list[Any] = Field(default_factory=list)
    max_rewards: list[Any] = Field(default_factory=list)
    per_episode: list[_Episode] = Field(default_factory=list)
    """With the seeds, from LeRobot 0.7.1 on."""


class _Task(Part):
    task_group: str
    task_id: int
    metrics: _Metrics

    @property
    def ignores_seeds(self) -> bool:
        return "libero" in self.task_group.casefold()


class _PerTask(Part):
    per_task: list[_Task]
    per_group: dict[str, Part] = Field(default_factory=dict)
    overall: Part = Field(default_factory=Part)


def read(file: File) -> Sheet | None:
    match file.json:
        case {"per_task": _}:
            return _per_task(file.origin, parse(_PerTask, file, "LeRobot"))
        case {"per_episode": _}:
            info = parse(_PerEpisode, file, "LeRobot")
            info.aggregated.check(
                f"{file.origin}, aggregated", [e.success for e in info.per_episode]
            )
            episodes = [(f"per_episode[{i}]", dict(e)) for i, e in enumerate(info.per_episode)]
            return sheet_of_episodes(file.origin, episodes, "success")
    return None


def _per_task(origin: str, info: _PerTask) -> Sheet:
    episodes = []
    groups: dict[str, list[bool | None]] = defaultdict(list)
    seen: dict[tuple[str, int], int] = {}
    for index, task in enumerate(info.per_task):
        if (first := seen.setdefault((task.task_group, task.task_id), index)) != index:
            raise InputError(
                f"{origin}: per_task[{first}] and per_task[{index}] are both task {task.task_id} "
                f"of {task.task_group}. Keep one, or put each evaluation in a file of its own."
            )
        task.check(f"{origin}, per_task[{index}]", task.metrics.successes)
        groups[task.task_group] += task.metrics.successes
        episodes += _episodes(origin, f"per_task[{index}].metrics", task)
    for name, summary in info.per_group.items():
        summary.check(f"{origin}, per_group.{name}", groups[name])
    info.overall.check(f"{origin}, overall", [s for group in groups.values() for s in group])
    # Tasks that are evaluated in parallel are written as they finish.
    episodes.sort(key=lambda episode: (episode[1]["task_group"], episode[1]["task_id"]))
    sheet = sheet_of_episodes(origin, episodes, "success")
    if any(task.ignores_seeds and task.metrics.per_episode for task in info.per_task):
        return sheet.noting(
            "LeRobot's LIBERO picks each start by a counter and not by the seed, so equal seeds do "
            "not show equal starts, and its episodes are not paired."
        )
    return sheet


def _episodes(origin: str, path: str, task: _Task) -> list[tuple[str, dict[str, Any]]]:
    metrics = task.metrics
    flags = [episode.success for episode in metrics.per_episode] or metrics.successes
    sizes = {len(flags), len(metrics.sum_rewards or flags), len(metrics.max_rewards or flags)}
    if flags != metrics.successes or len(sizes) > 1:
        raise InputError(
            f"{origin}, {path}: its per_episode or its rewards do not match its "
            f"{len(metrics.successes)} successes. Use the file as LeRobot wrote it."
        )
    # A task without episodes stays, as one pending trial, so that no average passes it over.
    columns: dict[str, list[Any]] = {
        "success": flags or [None],
        "reset": [] if task.ignores_seeds else [episode.reset for episode in metrics.per_episode],
        "sum_reward": metrics.sum_rewards,
        "max_reward": metrics.max_rewards,
    }
    keys = {"task": f"{task.task_group} {task.task_id}"}
    keys |= task.model_dump(include={"task_group", "task_id"})
    return [
        (f"{path}.successes[{index}]", keys | {n: v[index] for n, v in columns.items() if v})
        for index in range(len(columns["success"]))
    ]


FORMAT = Format(read)
