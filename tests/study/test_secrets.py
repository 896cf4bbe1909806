"""No secret reaches a file of the study."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

import toy_study
from robotrial import Study
from robotrial.errors import InputError
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.ignored import ignored
from robotrial.evidence.lock import read_lock
from robotrial.protocol.reading import parse_protocol
from robotrial.study import amend as amending
from robotrial.trials import cluster as clustering
from robotrial.trials import inventory
from toy_study import edit, entries

# Only the first looks like a key. The others are known by where they come from.
SCANNED = "hf_" + "q7Zx2Lm9Vb4Kc8Rt1Yw6Pn3Hd5Gs0JfAeU"
OLD, NEW, PASSED, AMBIENT = "old-plain-one", "new-plain-two", "passed/plain three", "ambient-four"
HEX = "3f9a1c7e5b2d4f60" + "a8c1e3b5d7f90a2c4e6b8d01"

SERVED = """
import os, warnings
import numpy as np
import credentials

def act(observation, badge):
    assert badge == os.environ["LAB_BADGE"]
    said = f"{credentials.API_KEY} {badge} {os.environ['OTHER_TOKEN']} {os.environ['REPLY']}"
    warnings.warn(f"{'.' * 150} {said} {'.' * 400}")
    if os.environ.get("FAIL") == os.environ.get("SEED", ""):
        raise RuntimeError(f"refused {said} {'.' * 900} {said * 50}")
    return np.array([0.6])
"""
AUDITED = """
class Seeded(Line):
    def reset(self, *, seed=None, options=None):
        os.environ["SEED"] = str(seed)
        return super().reset(seed=seed)

class Telling(Line):
    def __init__(self, badge):
        self.offset, self.badge = 0.0, badge

    def step(self, action):
        *rest, info = super().step(action)
        return *rest, info | {"request": f"GET /?badge={self.badge}"}

class Loud(Telling):
    def trouble(self):
        import credentials
        raise RuntimeError(f"no camera for {credentials.API_KEY} {self.badge}")
"""
PROTOCOL = """\
format = 1
title = "Secrets"

[setup]
env = "line.py:Seeded"
resets = "1000-1003"
pilot_resets = "0-1"
max_steps = 10
success = "info.x >= 0.5"
policy = "served.py:act"
policy_args = { badge = { from_env = "LAB_BADGE" } }
"""


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def leaked(folder, *secrets):
    """The files that hold the head or the tail of one, as text or in an array."""
    parts = [part for secret in secrets for part in (secret[:9], secret[-9:])]
    spelt = [part.encode(kind) for part in parts for kind in ("utf-8", "utf-32-le")]
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file.name for file in files if any(s in file.read_bytes() for s in spelt))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, value in {"LAB_BADGE": PASSED, "OTHER_TOKEN": AMBIENT, "REPLY": SCANNED}.items():
        monkeypatch.setenv(name, value)
    return toy_study.write(
        tmp_path / "study",
        protocol_toml=PROTOCOL,
        line_py=toy_study.ENVIRONMENT + AUDITED,
        served_py=SERVED,
        credentials_py=f'API_KEY = "{OLD}"\n',
        _gitignore="credentials.py\n",
    )


def test_a_finished_and_amended_study_holds_no_secret(folder, tmp_path, monkeypatch):
    with (folder / "protocol.toml").open("a") as file:
        file.write('\n[[audits]]\nname = "loud"\nenv = "line.py:Loud"\n')
        file.write('env_args.badge.from_env = "LAB_BADGE"\n')
    study = Study(folder)
    study.pilot(progress=False)
    assert study.freeze().unpublished == ("credentials.py",)
    assert clustering._key_variables(History(Folder(folder))) == ["LAB_BADGE"]
    with monkeypatch.context() as patch:
        patch.delenv("LAB_BADGE")
        with pytest.raises(InputError, match=r'"badge" comes from .* LAB_BADGE, which is not set'):
            study.run(progress=False)
    assert not any("trial" in entry for entry in entries(folder))
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "1002")
        study.run(progress=False)
    edit(folder / "credentials.py", OLD, NEW)
    changed = study.amend(f"Rotated the key to {NEW}, and kept {PASSED}.")
    assert "credentials.py: " in changed.diff
    assert "API_KEY" not in changed.diff
    study.run(progress=False)
    study.report()
    study.export(folder / "trials.csv")

    ledger = (folder / "trials.jsonl").read_text()
    assert "no camera for <key> <key>" in ledger
    assert "Rotated the key to <key>" in ledger
    assert "RuntimeError: refused <key> <key> <key> <key> ..." in ledger
    assert "... <key>" in (folder / "lock.json").read_text()
    assert leaked(folder, SCANNED, OLD, NEW, PASSED, AMBIENT) == ["credentials.py"]
    published = shutil.copytree(folder, tmp_path / "copy", ignore=lambda *_: ["credentials.py"])
    assert Study(published).verify().passed


def test_a_secret_in_info_is_refused(folder):
    given = 'env = "line.py:Telling"\nenv_args.badge.from_env = "LAB_BADGE"'
    edit(folder / "protocol.toml", 'env = "line.py:Seeded"', given)
    with pytest.raises(InputError, match="a secret is in the environment's info"):
        Study(folder).freeze()
    assert leaked(folder, PASSED) == []


def test_the_key_among_the_arguments_is_refused_before_anything_is_written(tmp_path):
    case = Path(__file__).parents[1] / "checks/cases/key-in-arguments.toml"
    shutil.copy(case, tmp_path / "protocol.toml")
    with pytest.raises(InputError, match=r"line 15: .*api_key = \{ from_env") as refused:
        Study(tmp_path).freeze()
    assert "made-up" not in str(refused.value)
    assert leaked(tmp_path, "sk-made-up-0123456789abcdefghij") == ["protocol.toml"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("credentials.py", f'\nAPI_KEY = "{OLD}"'),
        ("client.py", f'\nconnect("{SCANNED}")'),
        (".env", "DEBUG=1\nWANDB_API_KEY=0f3a9c1d\n"),
        ("settings.json", json.dumps({"password": OLD}, indent=1)),
    ],
)
def test_a_source_with_a_key_is_refused_unless_git_ignores_it(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f'{name}, line 2: .*"{name}" to .gitignore') as refused:
        inventory.source_texts(Folder(tmp_path), [name])
    assert OLD not in str(refused.value)
    assert SCANNED not in str(refused.value)
    (tmp_path / ".gitignore").write_text(name)
    assert inventory.unpublished(Folder(tmp_path), [name, "a.py", "../b.py"]) == (name,)


@pytest.mark.parametrize(
    ("name", "text"), [("scene.json", '{"password": "sesame"}'), ("api_key.txt", f"{HEX}\n")]
)
def test_the_protocol_declares_a_false_alarm_in_a_data_file(tmp_path, name, text):
    files = {name: text, "honest.json": '{"secret": "drawer_2"}', "revision.txt": HEX}
    for file, content in files.items():
        (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=f"^{name}.* add the line `.*` to protocol") as refused:
        inventory.source_texts(Folder(tmp_path), files)
    declared = f"{PROTOCOL}{str(refused.value).split('`')[1]}\n"
    (tmp_path / "protocol.toml").write_text(declared)
    assert parse_protocol(declared) == parse_protocol(PROTOCOL)
    assert inventory.source_texts(Folder(tmp_path), files) == {}


WORDS = {"api_key.txt": HEX, "lab": "Tr0ub4dor3xx", "pw": "hunter22", "../token": HEX[::-1]}
READING = """
import os, warnings
from pathlib import Path

WORDS = [Path(name).read_text().strip() for name in ("api_key.txt", "pw", "../token", "task")]

def act(observation, login):
    said = " ".join([Path(login).read_text().strip(), *WORDS])
    warnings.warn(said)
    if os.environ.get("FAIL") == os.environ.get("SEED", ""):
        raise RuntimeError(f"401: {said}")
    return [0.6]
"""


def test_a_private_file_of_one_word_holds_a_secret(folder, monkeypatch):
    for name, word in (WORDS | {"task": "pick_place_2"}).items():
        (folder / name).write_text(f"{word}\n")
    (folder / ".gitignore").write_text("credentials.py\napi_key.txt\nlab\npw\n")
    (folder / "served.py").write_text(READING)
    edit(folder / "protocol.toml", 'badge = { from_env = "LAB_BADGE" }', 'login = "lab"')
    study = Study(folder)
    study.freeze()
    monkeypatch.setenv("FAIL", "1002")
    study.run(progress=False)
    assert "401: <key> <key> <key> <key> pick_place_2" in (folder / "trials.jsonl").read_text()
    assert leaked(folder, *WORDS.values()) == ["api_key.txt", "lab", "pw"]


def test_git_is_asked_what_it_ignores_wherever_the_study_is(tmp_path, monkeypatch):
    names = ["a.py", "credentials.py", "own/b.py", "link/c.py", "tracked.py"]
    (tmp_path / ".gitignore").write_text("credentials.py\ntracked.py\n/demo/\nlink\n")
    git(tmp_path, "init")
    for study in (tmp_path / "kept", tmp_path / "demo"):
        study.mkdir()
        (study / ".gitignore").write_text("own/\n")
        (study / "tracked.py").touch()
        (study / "link").symlink_to(tmp_path)
    git(tmp_path, "add", "-f", "kept/tracked.py")
    assert ignored(tmp_path / "kept", names) == set(names[1:4])
    assert ignored(tmp_path / "demo", names) == set(names[1:])
    (tmp_path / ".git").rename(tmp_path / "no-repository")
    assert ignored(tmp_path / "kept", names) == {"own/b.py"}
    monkeypatch.setenv("PATH", "")
    assert ignored(tmp_path / "kept", names) == set(names)
    (tmp_path / "kept/.gitignore").unlink()
    assert ignored(tmp_path / "kept", names[:2]) == set()


@pytest.mark.parametrize("is_still_used", [True, False])
def test_a_diff_shows_no_key_of_an_older_lock(frozen, is_still_used):
    (frozen.path / ".gitignore").write_text("credentials.py\n")
    lock, _ = read_lock(frozen.path / "lock.json")
    texts = {"credentials.py": f"WORD = '{OLD}'", "gains.py": f"SLOW = 0.5\nconnect('{SCANNED}')"}
    old = {
        "protocol": f'{lock.protocol}# password = "{AMBIENT}"\n',
        "sources": lock.sources | dict.fromkeys(texts, "0"),
        "source_text": lock.source_text | texts,
    }
    new = {"sources": lock.sources | {"credentials.py": "1"}, "unpublished": ("credentials.py",)}
    locks = lock.model_copy(update=old), lock.model_copy(update=new if is_still_used else {})
    shown = "\n".join(amending._changes(Folder(frozen.path), *locks, set()))
    assert "credentials.py: 0 -> " in shown
    assert "-connect('<key>')\n+SLOW = 0.6" in shown
    assert not any(key in shown for key in (OLD, SCANNED, AMBIENT))


def act(observation, **arguments):
    return [0.0]


def declared(observation):
    return [len("Zq7x2Lm9Vb4Kc8Rt1Yw6Pn3Hd5Gs0JfA")]  # pragma: allowlist secret


def test_values_from_python_are_searched_before_they_are_stored(tmp_path):
    def create(**setup):
        setup = {"env": "e.py:E", "resets": range(1000, 1010), "policy": act} | setup
        return Study.create(tmp_path / "study", title="t", setup=setup)

    for setup in (
        {"policy": partial(act, api_key="hunter22")},
        {"policy": lambda observation, key=SCANNED: [len(key)]},
        {"policy_args": {"name": SCANNED}},
    ):
        with pytest.raises(InputError, match=r'looks like a key.*"from_env"') as refused:
            create(**setup)
        assert SCANNED not in str(refused.value)
        assert not (tmp_path / "study").exists()
    study = create(policy=declared, policy_args={"id": {"not_a_key": SCANNED}})
    written = parse_protocol((study.path / "protocol.toml").read_text())
    assert written.setup.policy_args == {"id": SCANNED}
