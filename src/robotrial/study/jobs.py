"""What the study hands to worker processes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from robotrial.audit import AuditResult, audit
from robotrial.evidence.folder import Folder
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Audit, Protocol, Setup
from robotrial.running.bench import Bench
from robotrial.running.episode import Play
from robotrial.running.recipe import Recipe, trimmed

AUDIT_FACTOR = 10  # An audit may take this many times the limit for a step.

Recipes = Mapping[tuple[int, str | None], Recipe]  # by condition and run


def recipe(
    folder: Folder,
    protocol: Protocol,
    condition: Condition,
    run: str | None,
    stand_ins: Mapping[str, str] | None = None,
) -> Recipe:
    """`stand_ins` take the place of checkpoints that are not trained yet."""
    path = condition.checkpoints[run]
    setup, measured = trimmed(condition.setup, (stand_ins or {}).get(path or "", path)), None
    if setup.latency.file is not None:
        from robotrial.importers.latencies import read_latencies

        measured = read_latencies(folder.path / setup.latency.file, setup.latency.column)
    return Recipe(
        setup, protocol.seed, protocol.all_metrics, protocol.diagnostics, measured_ms=measured
    )


def plays(trials: Iterable[Trial], recipes: Recipes) -> Iterator[tuple[Trial, Play]]:
    return ((t, Play(recipes[t.condition, t.run], t.reset)) for t in grouped(trials, recipes))


def grouped(trials: Iterable[Trial], recipes: Recipes) -> list[Trial]:
    """In the schedule's order within each group of trials that can share a process."""
    groups: dict[str, int] = {}
    ranks = {slot: groups.setdefault(r.isolation, len(groups)) for slot, r in recipes.items()}
    return sorted(trials, key=lambda trial: (ranks[trial.condition, trial.run], trial.number))


@dataclass(frozen=True)
class Inspect:
    """The job of one audit."""

    setup: Setup
    body: str | None

    @classmethod
    def of(cls, planned: Audit, protocol: Protocol) -> "Inspect":
        shared = protocol.setup
        inherited = shared.env_args if planned.env in (None, shared.env) else {}
        setup = Setup(
            env=planned.env or shared.env,
            env_args={**inherited, **planned.env_args},
            timeout_s=shared.timeout_s,
        )
        return cls(setup, planned.object)

    @property
    def isolation(self) -> str:
        return Recipe(self.setup, 0).isolation

    def __call__(self, bench: Bench) -> AuditResult:
        bench.expect_loading(AUDIT_FACTOR * self.setup.timeout_s)
        result = audit(self.setup.env, self.setup.env_args, object=self.body)
        bench.watch.update()
        return result
