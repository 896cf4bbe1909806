import subprocess
import sys

import pytest

from robotrial.errors import InputError
from robotrial.learn import Policy, Settings, train


@pytest.mark.parametrize(
    ("family", "keywords", "message"),
    [
        ("difusion", {}, 'Did you mean "diffusion"'),
        ("bc", {"windows": 0}, "train.windows is 0"),
        ("bc", {"seed": -1}, "training seed is -1"),
        ("bc", {"args": {"latent": 4}}, '"latent", which is no setting of bc'),
        ("bc", {"args": {"family": "act"}}, '"family", which is no setting of bc'),
        ("act", {"args": {"learnig_rate": 0.1}}, 'Did you mean "learning_rate"'),
        ("act", {"args": {"batch": "64"}}, "train.args.batch is '64'"),
        ("bc", {"args": {"state_dropout": 1}}, "state_dropout is 1, so a network never learns"),
        ("act", {"args": {"batch": True}}, "train.args.batch is True"),
        ("act", {"args": {"learning_rate": float("nan")}}, "train.args.learning_rate is nan"),
        ("diffusion", {"args": {"image_size": 50}}, "multiple of 16"),
        ("diffusion", {"args": {"width": 10**6}}, "less than or equal to 1024"),
    ],
)
def test_bad_settings_are_named(family, keywords, message):
    with pytest.raises(InputError, match=message):
        Settings.of(family, **keywords)


def test_the_digest_follows_every_value_and_not_how_it_was_written():
    plain = Settings.of("bc")
    others = [
        Settings.of("act"),
        Settings.of("bc", seed=1),
        Settings.of("bc", windows=10),
        Settings.of("bc", interface="ee"),
        Settings.of("bc", args={"state_noise": 1}),
    ]
    assert len({settings.digest for settings in [plain, *others]}) == 6
    assert Settings.of("bc", args={"batch": plain.args.batch}).digest == plain.digest
    assert Settings.of("bc", args={"state_noise": 1.0}).digest == others[-1].digest


def test_importing_learn_does_not_import_torch():
    code = "import sys, robotrial.learn; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_torch_the_install_command_is_given(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install "\.\[learn\]"'):
        train(tmp_path, Settings.of("bc"), tmp_path / "checkpoint")
    with pytest.raises(InputError, match=r'pip install "\.\[learn\]"'):
        Policy(tmp_path / "checkpoint")
