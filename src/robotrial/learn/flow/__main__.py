"""Record demonstrations and train the flow policy. The defaults give the bundled checkpoint."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from robotrial.errors import InputError
from robotrial.learn.flow.checkpoint import FlowSettings, write_checkpoint
from robotrial.learn.flow.demonstrations import demonstrate
from robotrial.learn.flow.training import train

UPDATES_BETWEEN_LINES = 5000


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m robotrial.learn.flow", description=__doc__)
    parser.add_argument("output", type=Path, help="the .npz file to write")
    for name, default in asdict(FlowSettings()).items():
        flag = "--" + name.replace("_", "-")
        parser.add_argument(flag, type=type(default), default=default, help=f"default: {default}")
    options = vars(parser.parse_args(arguments))
    output = options.pop("output")
    try:
        _write_policy(FlowSettings(**options), output)
    except InputError as error:
        parser.error(str(error))


def _write_policy(settings: FlowSettings, output: Path) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"{output} cannot be written. Name a file in a folder that exists.")
    print(f"Recording {settings.episodes} demonstrations.", file=sys.stderr)
    shown = demonstrate(settings)
    print(f"Training on {len(shown.chunks)} chunks.", file=sys.stderr)
    write_checkpoint(train(shown, settings, _show_progress), output)


def _show_progress(update: int, loss: float) -> None:
    if update % UPDATES_BETWEEN_LINES == 0:
        print(f"Update {update}: loss {loss:.4f}", file=sys.stderr)


if __name__ == "__main__":
    main()
