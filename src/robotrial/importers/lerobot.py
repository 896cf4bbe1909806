"""LeRobot's eval_info.json: the `per_episode` layout, and the `per_task` one that followed it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from robotrial.errors import InputError
from robotrial.importers.documents import Part, Tally, Whole, parse, sheet_of_episodes
from robotrial.importers.sheet import Sheet

PERCENT = 100


class _Summary(Part):
    pc_success: float | None = None
    n_episodes: Whole | None = None
    n_success: Whole | None = None

    def check(self, where: str, successes: Sequence[bool | None]) -> None:
        tally = Tally(where, successes.count(True), len(successes))
        tally.check_count("n_episodes", self.n_episodes, tally.episodes)
        tally.check_count("n_success", self.n_success, tally.successes)
        tally.check_rate("pc_success", self.pc_success, PERCENT)


class _Episode(Part):
    success: bool | None
    seed: int | None = None
    sum_reward: Any = None
    max_reward: Any = None


class _PerEpisode(Part):
    per_episode: list[_Episode]
    aggregated: _Summary = Field(default_factory=_Summary)


class _Metrics(Part):
    successes: list[bool | None]
    sum_rewards: list[Any] = Field(default_factory=list)
    max_rewards: list[Any] = Field(default_factory=list)


class _Task(_Summary):
    task_group: str
    task_id: int
    metrics: _Metrics


class _PerTask(Part):
    per_task: list[_Task]
    per_group: dict[str, _Summary] = Field(default_factory=dict)
    overall: _Summary = Field(default_factory=_Summary)


def read_per_episode(origin: str, document: object) -> Sheet:
    info = parse(_PerEpisode, document, origin, "LeRobot")
    episodes = [
        (f"per_episode[{index}]", {"reset": episode.seed, **episode.model_dump(exclude={"seed"})})
        for index, episode in enumerate(info.per_episode)
    ]
    sheet = sheet_of_episodes(origin, episodes)
    info.aggregated.check(f"{origin}, aggregated", [e.success for e in info.per_episode])
    return sheet


def read_per_task(origin: str, document: object) -> Sheet:
    info = parse(_PerTask, document, origin, "LeRobot")
    _refuse_repeated_tasks(origin, info.per_task)
    episodes = []
    groups: dict[str, list[bool | None]] = defaultdict(list)
    for index, task in enumerate(info.per_task):
        task.check(f"{origin}, per_task[{index}]", task.metrics.successes)
        groups[task.task_group] += task.metrics.successes
        episodes += _episodes(origin, f"per_task[{index}]", task)
    for name, summary in info.per_group.items():
        summary.check(f"{origin}, per_group.{name}", groups[name])
    info.overall.check(f"{origin}, overall", [s for group in groups.values() for s in group])
    # Tasks that are evaluated in parallel are written as they finish.
    episodes.sort(key=lambda episode: (episode[1]["task_group"], episode[1]["task_id"]))
    return sheet_of_episodes(origin, episodes)


def _refuse_repeated_tasks(origin: str, tasks: Sequence[_Task]) -> None:
    seen: dict[tuple[str, int], int] = {}
    for index, task in enumerate(tasks):
        first = seen.setdefault((task.task_group, task.task_id), index)
        if first != index:
            raise InputError(
                f"{origin}: per_task[{first}] and per_task[{index}] are both task {task.task_id} "
                f"of {task.task_group}. Keep one, or put each evaluation in a file of its own."
            )


def _episodes(origin: str, path: str, task: _Task) -> list[tuple[str, dict[str, Any]]]:
    # A task without episodes stays, as one pending trial, so that no average passes it over.
    successes = task.metrics.successes or [None]
    rewards = {"sum_reward": task.metrics.sum_rewards, "max_reward": task.metrics.max_rewards}
    for name, values in rewards.items():
        if values and len(values) != len(task.metrics.successes):
            raise InputError(
                f"{origin}, {path}: {len(values)} {name}s stand beside "
                f"{len(task.metrics.successes)} successes. Use the file as LeRobot wrote it."
            )
    keys = {"task": f"{task.task_group} {task.task_id}"}
    keys |= task.model_dump(include={"task_group", "task_id"})
    return [
        (
            f"{path}.metrics.successes[{index}]",
            keys | {"success": success} | {n: v[index] for n, v in rewards.items() if v},
        )
        for index, success in enumerate(successes)
    ]
