import compileall
import gc
import os
import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

import robotrial
import toy_study
from robotrial import Study
from robotrial.freezing import lock as freezing
from robotrial.freezing.tryout import try_out

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


# These run whole studies and take minutes. Name one to run it, or pass --slow for all of them.
SLOW = {
    Path(__file__).parent / name
    for name in (
        *("checks", "cluster", "extensions", "more_faults", "slow", "tutorials"),
        *("operating/test_console_browser.py", "study/test_extracts.py", "study/test_meaning.py"),
        *("study/test_secrets.py", "study/test_training.py", "study/test_amending.py"),
        *("study/test_running.py", "study/test_demos.py", "study/test_episodes.py"),
        "study/test_templates.py",
    )
}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the slow tests, and no others")


def pytest_ignore_collect(collection_path, config):
    if collection_path == Path(__file__).parent / "suites":  # Each needs its own simulator.
        return True
    if config.getoption("slow"):
        is_slow = not SLOW.isdisjoint((collection_path, *collection_path.parents))
        return (collection_path.is_file() and not is_slow) or None
    return collection_path in SLOW or None


def pytest_configure(config):
    """The tests start hundreds of processes, which should not each compile the package."""
    if not hasattr(config, "workerinput"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        compileall.compile_dir(Path(robotrial.__file__).parent, quiet=1)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Importing every test and library makes a million objects, none of them garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def one_worker_unless_asked():
    """The tests themselves fill the cores, so more workers would only take longer to start."""
    with mock.patch("robotrial.running.pool.available_cores", return_value=1):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every extra and a renderer, so a skipped test there hides a broken install."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def toy_freeze(tmp_path_factory):
    """The folder of the frozen toy study, and what its tryout found."""
    folder, found = toy_study.write(tmp_path_factory.mktemp("toy") / "frozen"), []

    def try_and_keep(*arguments):
        found.append(try_out(*arguments))
        return found[0]

    with mock.patch.object(freezing, "try_out", try_and_keep):
        Study(folder).freeze()
    return folder, *found


@pytest.fixture
def same_tryout(toy_freeze, monkeypatch):
    """For a test that keeps the toy's code and two conditions. A tryout starts four processes."""
    origin, found = toy_freeze

    def tried_before(folder, *_):
        def moved(path):
            is_own = path.is_relative_to(origin)
            return folder.path.resolve() / path.relative_to(origin) if is_own else path

        modules = frozenset((name, moved(path)) for name, path in found.used.modules)
        used = replace(found.used, modules=modules, read=frozenset(map(moved, found.used.read)))
        return replace(found, used=used)

    monkeypatch.setattr(freezing, "try_out", tried_before)


@pytest.fixture(scope="session")
def toy_stages(toy_freeze):
    root = toy_freeze[0].parent
    finished = Study(shutil.copytree(root / "frozen", root / "finished"))
    finished.run(workers=1, progress=False)
    finished.report()
    return root


@pytest.fixture
def frozen(toy_stages, tmp_path):
    """A copy of the toy study, frozen and not yet run."""
    return Study(shutil.copytree(toy_stages / "frozen", tmp_path / "frozen"))


@pytest.fixture
def finished(toy_stages, tmp_path):
    """A copy of the toy study, run without a break on one worker, with its report."""
    return Study(shutil.copytree(toy_stages / "finished", tmp_path / "finished"))
