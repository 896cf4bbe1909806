from pathlib import Path

import pytest

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError
from robotrial.importers import AmbiguousColumnError, parse_options, parse_sources, read_table


class Desk:
    """Writes files into the working folder and reads them as `score` would."""

    def write(self, content, name="trials.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def table(self, *sources, **flags):
        return read_table(parse_sources(sources), parse_options(**flags))

    def read(self, content, name="trials.csv", **flags):
        return self.table(self.write(content, name), **flags)

    def refusal(self, content, name="trials.csv", **flags):
        with pytest.raises(InputError) as caught:
            self.read(content, name, **flags)
        return str(caught.value)

    def choices(self, content, name="trials.csv", **flags):
        """The answers that a question offers, each as keywords."""
        with pytest.raises(AmbiguousColumnError) as caught:
            self.read(content, name, **flags)
        return [{choice.flag: list(choice.columns)} for choice in caught.value.choices]

    @staticmethod
    def tallies(table):
        """For each cell, each run's "successes/finished trials"."""
        return {
            ", ".join(cell.levels.values()): " ".join(
                f"{run[TrialStatus.SUCCESS]}/{run[: TrialStatus.EXCLUDED].sum()}"
                for run in cell.counts
            )
            for cell in table.cells
        }

    def scores(self, content, name="trials.csv", **flags):
        return self.tallies(self.read(content, name, **flags))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Desk()
