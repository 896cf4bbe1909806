"""What an installation gets."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_source_and_no_other(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "src/robotrial").rglob("*") if path.is_file())
    kept = (path for path in files if not {"__pycache__", ".DS_Store"} & set(path.parts))
    assert shipped == {path.relative_to(ROOT / "src").as_posix() for path in kept}
    assert {"robotrial/py.typed", "robotrial/templates/latency/flow.npz"} <= shipped
