"""Make the two tiny ACT checkpoints in examples/lerobot, which open the drawer from some starts:

    $(.ci/install-lerobot) tests/interop/with_lerobot/train_drawer.py

`robotrial demos` writes the scripted expert's episodes, and `lerobot-train` learns from them.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from robotrial import Study

EXAMPLES = Path(__file__).parents[3] / "examples/lerobot"
STEPS = {"short": 300, "long": 1200}
CHECKPOINT = EXAMPLES / "short"
ACT = {
    "type": "act",
    "device": "cpu",
    "push_to_hub": "false",
    "use_vae": "false",
    "dropout": 0,
    "chunk_size": 8,
    "n_action_steps": 4,
    "optimizer_lr": 0.002,
    "dim_model": 32,
    "n_heads": 2,
    "dim_feedforward": 64,
    "n_encoder_layers": 1,
}


def train(scratch: Path, episodes: int, steps: int) -> Path:
    """Record and train in an empty folder. Gives the checkpoint."""
    demos = {"folder": "demos", "resets": "40000-40199", "episodes": episodes}
    setup = {"env": "robotrial/Drawer-v0", "policy": "expert", "resets": "1000-1019"}
    learned = {**setup, "policy": "lerobot", "checkpoint": "act", "demos": demos}
    study = Study.create(scratch / "study", title="Demonstrations", setup=learned)
    study.demos(workers=1, progress=False, format="lerobot", output=scratch / "data")
    subprocess.run(
        [
            *(sys.executable, "-m", "lerobot.scripts.lerobot_train"),
            *("--dataset.repo_id=local/drawer", f"--dataset.root={scratch / 'data'}"),
            *(f"--policy.{key}={value}" for key, value in ACT.items()),
            *(f"--steps={steps}", "--batch_size=16", "--num_workers=0", "--seed=1"),
            *("--trackio.enable=false", f"--output_dir={scratch / 'training'}"),
        ],
        check=True,
    )
    return scratch / "training/checkpoints/last/pretrained_model"


if __name__ == "__main__":
    for name, steps in STEPS.items():
        with tempfile.TemporaryDirectory() as folder:
            trained = train(Path(folder), episodes=10, steps=steps)
            shutil.rmtree(EXAMPLES / name, ignore_errors=True)
            without_paths = shutil.ignore_patterns("train_config.json")
            shutil.copytree(trained, EXAMPLES / name, ignore=without_paths)
