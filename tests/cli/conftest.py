import sys
from subprocess import CompletedProcess

import pytest
import typer

from robotrial.cli import app, main


@pytest.fixture(scope="session")
def command_tree():
    return typer.main.get_command(app)


@pytest.fixture
def cli(command_tree, tmp_path, monkeypatch, capsys):
    """Runs the command in this process and in `tmp_path`. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("robotrial.cli.app", command_tree)  # Typer would build it at every call.
    monkeypatch.setattr("robotrial.cli.plain_warnings", lambda: None)  # It would outlast the test.

    def run(*arguments):
        sys.stderr.reconfigure(errors="backslashreplace")  # As a real one is.
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return CompletedProcess(arguments, stopped.value.code, *capsys.readouterr())

    return run
