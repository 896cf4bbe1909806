"""`Study`: one method for each command. Each imports only what its own job needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial import arguments
from robotrial.errors import refusal

if TYPE_CHECKING:
    import polars
    from distributed import Client
    from distributed.deploy.cluster import Cluster

    from robotrial.analysis.planning import StudyPlan
    from robotrial.analysis.results import Results
    from robotrial.evidence.folder import Folder
    from robotrial.operator.attendant import Attendant
    from robotrial.operator.sheets import Imported
    from robotrial.study.amend import Amendment
    from robotrial.study.freeze import Freeze
    from robotrial.study.stamp import Stamp
    from robotrial.study.status import Status
    from robotrial.study.verify import Verification
    from robotrial.training.demos import Recordings
    from robotrial.training.train import Trainings

    Dask = str | Client | Cluster

Location = str | PathLike[str]


class Study:
    """A study folder. It holds no state of its own: every method reads the folder afresh.

    `status`, `plan`, `verdict`, `report`, `trials`, `export`, `stamp` and plain `verify` run no
    code that the study names. The other methods run it in worker processes.
    """

    def __init__(self, path: Location) -> None:
        self.path = arguments.path(path, "The study's folder")

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    @classmethod
    def new(cls, path: Location, template: str = "compare", *, quick: bool = False) -> Study:
        """Copy a commented, runnable study into a folder that has none.

        `quick` takes the template's reduced size, which is a rehearsal.
        """
        from robotrial.study.new import copy_template

        study = cls(path)
        copy_template(
            study.path, arguments.text(template, "template"), arguments.flag(quick, "quick")
        )
        return study

    @classmethod
    def create(cls, path: Location, /, **protocol: Any) -> Study:
        """Write a protocol from Python values: `title=`, `setup=`, `factors=`, `claims=` ...

        `env`, `policy`, `success`, `seed_hook` and `scheduler` may be live objects. They are stored
        under `objects/` as they are now, so that the freeze covers them and workers can load them.
        """
        from robotrial.study.new import write_protocol

        study = cls(path)
        write_protocol(study.path, protocol)
        return study

    def demos(
        self,
        *,
        workers: int | None = None,
        progress: bool = True,
        format: str | None = None,
        output: str | Path | None = None,
        instruction: str | None = None,
    ) -> Recordings:
        """Record the demonstrations that the protocol needs and lacks, and replay their gates.
        With a `format`, also write them into the new folder `output` for another trainer."""
        from robotrial.training.demos import demos
        from robotrial.training.exporting import Export

        export, shown = Export.of(format, output, instruction), arguments.flag(progress, "progress")
        return demos(self._folder, arguments.workers(workers), shown, export)

    def pilot(
        self,
        *,
        workers: int | None = None,
        progress: bool = True,
        attendant: Attendant | None = None,
    ) -> Results:
        """Try the study on its pilot resets. Never evidence."""
        from robotrial.study.pilot import pilot

        return pilot(
            self._folder,
            arguments.workers(workers),
            arguments.flag(progress, "progress"),
            _checked(attendant),
        )

    def plan(self) -> StudyPlan:
        """Each claim's power at the study's size, from its assumed rates or the last pilot."""
        from robotrial.study.plan import plan

        return plan(self._folder)

    def freeze(self, *, workers: int | None = None, progress: bool = True) -> Freeze:
        """Check the protocol, choose among candidates, try the study out, and write the lock."""
        from robotrial.study.freeze import freeze

        return freeze(
            self._folder, arguments.workers(workers), arguments.flag(progress, "progress")
        )

    def train(
        self,
        *,
        workers: int | None = None,
        cluster: Dask | None = None,
        wait_s: float | None = None,
        progress: bool = True,
    ) -> Trainings:
        """Train the checkpoints that a frozen study lacks, and put their hashes into the ledger.

        `cluster` and `wait_s` are as for `run`.
        """
        from robotrial.training.train import train

        return train(
            self._folder,
            arguments.workers(workers),
            arguments.flag(progress, "progress"),
            cluster,
            wait_s,
        )

    def run(
        self,
        *,
        workers: int | None = None,
        cluster: Dask | None = None,
        wait_s: float | None = None,
        timeout_s: float | None = None,
        progress: bool = True,
        attendant: Attendant | None = None,
    ) -> Status:
        """Run every trial that has no outcome. `timeout_s` overrides the protocol's.

        `cluster` is a Dask client, a Dask cluster or a scheduler's address, and `wait_s` is how
        long it may be without workers.
        On a real robot, `attendant` answers in place of the operator at the terminal.
        """
        from robotrial.study.run import run

        limits = arguments.workers(workers), arguments.timeout(timeout_s)
        return run(
            self._folder,
            *limits,
            arguments.flag(progress, "progress"),
            _checked(attendant),
            cluster,
            wait_s,
        )

    def status(self) -> Status:
        """Progress and errors, without any outcome."""
        from robotrial.study.status import status

        return status(self._folder)

    def verdict(self, *, allow_incomplete: bool = False) -> Results:
        """Check the evidence and apply the frozen rules.

        An incomplete study gives the verdict `incomplete` and no cells. `allow_incomplete` shows
        the cells so far, and the ledger records that early look.
        """
        from robotrial.study.verdict import verdict

        return verdict(self._folder, arguments.flag(allow_incomplete, "allow_incomplete"))

    def report(
        self,
        *,
        allow_incomplete: bool = False,
        paper: Location | None = None,
        film: bool | None = None,
    ) -> Path:
        """Write report.html and, into the folder `paper`, tables and figures for a paper.

        `film=True` runs the study's environment to film episodes for the page. By default, only
        a bundled one is run. `film=False` keeps all films and recordings out.

        A copy that lacks its traces keeps a fuller report.html, and gets another file beside it.
        """
        from robotrial.study.report import report

        early = arguments.flag(allow_incomplete, "allow_incomplete")
        filming = None if film is None else arguments.flag(film, "film")
        return report(self._folder, early, arguments.optional_path(paper, "paper"), filming)

    def trials(self) -> polars.DataFrame:
        """One row a trial. On an incomplete study the ledger records this as an early look."""
        from robotrial.study.export import trials

        return trials(self._folder)

    def export(self, output: Location) -> Path:
        """Write `trials()` as CSV or Parquet, by the file's ending."""
        from robotrial.study.export import export

        return export(self._folder, arguments.path(output, "output"))

    def verify(
        self,
        *,
        against: str | None = None,
        trust: Location | Sequence[Location] = (),
        replay: bool = False,
        workers: int | None = None,
    ) -> Verification:
        """Check all evidence. `trust` names the certificates under which the stamps must be
        signed. `replay` runs the study's code, to simulate each trace and some policies again."""
        from robotrial.study.verify import verify

        digest = None if against is None else arguments.text(against, "against")
        named = trust if isinstance(trust, list | tuple) else [trust]
        certificates = [arguments.path(file, "trust") for file in named]
        replays = arguments.flag(replay, "replay")
        return verify(self._folder, digest, certificates, replays, arguments.workers(workers))

    def stamp(self, authority: str) -> Stamp:
        """Have the RFC 3161 authority at this URL sign a time for the present digest, and keep
        its reply in the study. Only the digest is sent."""
        from robotrial.study.stamp import stamp

        return stamp(self._folder, arguments.text(authority, "authority"))

    def amend(self, reason: str, *, workers: int | None = None, progress: bool = True) -> Amendment:
        """Record in the ledger what has been edited since the freeze or the last amendment."""
        from robotrial.study.amend import amend

        working = arguments.workers(workers), arguments.flag(progress, "progress")
        return amend(self._folder, arguments.text(reason, "reason"), *working)

    def replay(
        self, trial: int, *, beside: int | None = None, output: Location | None = None
    ) -> Path:
        """Write a trial's video, or two trials side by side, as GIF or MP4."""
        from robotrial.study.replay import film

        first = arguments.trial(trial, "trial")
        trials = (first,) if beside is None else (first, arguments.trial(beside, "beside"))
        return film(self._folder, trials, arguments.optional_path(output, "output"))

    def replay_failures(
        self, *, output: Location | None = None, workers: int | None = None
    ) -> tuple[Path, ...]:
        """Write a GIF of each failed trial into a folder, which is ./failures by default."""
        from robotrial.study.replay import film_failures

        folder = arguments.optional_path(output, "output")
        return film_failures(self._folder, folder, arguments.workers(workers))

    def sheet(self, output: Location, *, key: Location | None = None) -> Path:
        """Write the open trials as CSV or xlsx, blinded, with an empty `outcome` column.

        `key` is a second file, with each code's condition, for whoever loads the policies.
        """
        from robotrial.operator.sheets import write_sheet

        files = arguments.path(output, "output"), arguments.optional_path(key, "key")
        return write_sheet(self._folder, *files)

    def import_sheet(
        self, file: Location, *, confirm: bool | Callable[[str], bool] = False
    ) -> Imported:
        """Record a filled-in sheet, all rows or none. `confirm` says, for all of the protocol's
        statements or for each in turn, that it held at every sitting."""
        from robotrial.operator.sheets import import_sheet

        answer = confirm if callable(confirm) else arguments.flag(confirm, "confirm")
        return import_sheet(self._folder, arguments.path(file, "file"), answer)

    def correct(self, code: str, reason: str) -> None:
        """Withdraw an operator's judgement, so that the trial can be judged again."""
        from robotrial.operator.desk import open_desk

        with open_desk(self._folder) as desk:
            desk.withdraw(arguments.text(code, "code"), arguments.text(reason, "reason"))

    @property
    def _folder(self) -> Folder:
        from robotrial.evidence.access import find_study

        return find_study(self.path)


def _checked(attendant: Attendant | None) -> Attendant | None:
    """Any object with an attendant's methods will do."""
    if attendant is not None and (isinstance(attendant, type) or not hasattr(attendant, "judge")):
        raise refusal("attendant", attendant, "Give an instance of an Attendant.")
    return attendant
