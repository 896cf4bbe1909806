"""`policy = "lerobot"` against LeRobot's own evaluation and trainer. `.ci/interop lerobot` runs
this file in LeRobot's environment. Importing LeRobot takes seconds, so few checks start workers."""

import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import gymnasium
import lerobot_drawer  # noqa: F401 (registers --env.type=drawer)
import numpy as np
import pytest
import torch
import train_drawer
import untrained
from gymnasium.vector.utils import concatenate, create_empty_array
from huggingface_hub import HfApi, RepoFile
from lerobot.configs import FeatureType, PolicyFeature, PreTrainedConfig
from lerobot.datasets import LeRobotDataset
from lerobot.envs import PushtEnvConfig, make_env, prepare_canonical_observation
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.scripts import lerobot_eval
from safetensors.torch import load_file, save_file

from robotrial import InputError, Study
from robotrial.adapters import lerobot
from robotrial.adapters.lerobot import dataset
from robotrial.adapters.lerobot.recognising import setup_of
from robotrial.evidence.folder import Folder
from robotrial.observations import Later, LazyObservation
from robotrial.protocol.schema import Setup
from robotrial.running import environments
from robotrial.running.recipe import Recipe
from robotrial.running.scheduled import Scheduled
from robotrial.training.exporting import ExportedEpisode
from robotrial.trials.hub import fetch_checkpoints

PUSHT = "gym_pusht:gym_pusht/PushT-v0"
KEYPOINTS = "environment_state_agent_pos"
STEPS = 24
COMMIT = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    """Untrained, for Push-T: ACT on its images, and diffusion on its keypoints."""
    folder = tmp_path_factory.mktemp("checkpoints")
    unet = {**untrained.SMALL_UNET, "horizon": 16, "n_action_steps": 10}
    return {
        "act": untrained.save(folder / "act", "act", **untrained.POLICIES["small_act"][1]),
        "diffusion": untrained.save(folder / "dp", "diffusion", untrained.KEYPOINTS, **unet),
    }


@pytest.fixture
def copy(tmp_path):
    """Of the drawer's checkpoint, to spoil."""
    return Path(shutil.copytree(train_drawer.CHECKPOINT, tmp_path / "copy"))


def pusht(kind="act", **arguments):
    obs_type = KEYPOINTS if kind == "diffusion" else "pixels_agent_pos"
    return environments.make_env(PUSHT, {"obs_type": obs_type, **arguments})


def drawer():
    return environments.make_env("robotrial/Drawer-v0")


def played(policy, env, reset, seed=0):
    """The actions of an episode's first steps."""
    observation, actions = env.reset(seed=reset)[0], []
    policy.reset(seed)
    for _ in range(STEPS):
        actions.append(policy(observation))
        observation = env.step(actions[-1])[0]
    return np.array(actions)


def played_together(policy, envs, resets, seeds):
    space = envs[0].observation_space
    seen, actions = [env.reset(seed=r)[0] for env, r in zip(envs, resets, strict=True)], []
    policy.reset(seeds)
    for _ in range(STEPS):
        actions.append(policy(concatenate(space, seen, create_empty_array(space, len(seen)))))
        seen = [env.step(action)[0] for env, action in zip(envs, actions[-1], strict=True)]
    return np.stack(actions, axis=1)


def by_lerobot(checkpoint, kind, resets, seed=0):
    """The actions that the loop of lerobot-eval takes, after `torch.manual_seed(seed)`."""
    config = PreTrainedConfig.from_pretrained(checkpoint)
    model = get_policy_class(kind).from_pretrained(checkpoint, config=config)
    task = PushtEnvConfig(obs_type=KEYPOINTS if kind == "diffusion" else "pixels_agent_pos")
    ((env,),) = (suite.values() for suite in make_env(task, len(resets)).values())
    processors = *task.get_env_processors(), *make_pre_post_processors(config, checkpoint)
    torch.manual_seed(seed)
    episodes = lerobot_eval.rollout(env, model, *processors, seeds=resets, max_episode_steps=STEPS)
    return episodes["action"].numpy()


def test_a_trained_checkpoint_has_the_outcomes_of_lerobot_eval_seed_for_seed(tmp_path, monkeypatch):
    command = [
        *("lerobot-eval", f"--policy.path={train_drawer.CHECKPOINT}", "--env.type=drawer"),
        *("--eval.n_episodes=30", "--eval.batch_size=8", "--eval.use_async_envs=false"),
        *("--seed=1000", f"--output_dir={tmp_path / 'theirs'}"),
    ]
    monkeypatch.setattr(sys, "argv", command)
    lerobot_eval.main()
    (task,) = json.loads((tmp_path / "theirs/eval_info.json").read_text())["per_task"]
    theirs = task["metrics"]["per_episode"]
    assert 5 <= sum(episode["success"] for episode in theirs) <= 25

    study = Study.create(
        tmp_path / "ours",
        title="The drawer",
        setup={
            "env": "robotrial/Drawer-v0",
            "resets": "1000-1029",
            "out_of_range": "pass",
            "policy": "lerobot",
            "checkpoint": str(train_drawer.CHECKPOINT),
        },
        factors={"played": {"singly": {}, "together": {"batch": 8}}},
    )
    study.freeze()
    study.run(workers=1, progress=False)
    for ours in study.trials().sort("reset").partition_by("played"):
        assert ours["reset"].to_list() == [episode["seed"] for episode in theirs]
        assert (ours["status"] == "success").to_list() == [e["success"] for e in theirs]
        np.testing.assert_allclose(ours["return"], [e["sum_reward"] for e in theirs], atol=1e-3)


def test_a_batch_on_images_takes_the_very_actions_of_lerobot_eval(checkpoints):
    resets, envs = [1000, 1001, 1002], [pusht() for _ in range(3)]
    ours = played_together(lerobot.policy(envs[0], checkpoints["act"]), envs, resets, resets)
    np.testing.assert_array_equal(ours, by_lerobot(checkpoints["act"], "act", resets))


@pytest.mark.parametrize("seed", [0, 7])
def test_diffusion_takes_the_very_actions_of_lerobot_eval_under_equal_noise(checkpoints, seed):
    env, checkpoint = pusht("diffusion"), checkpoints["diffusion"]
    policy, (theirs,) = (
        lerobot.policy(env, checkpoint),
        by_lerobot(checkpoint, "diffusion", [3], seed),
    )
    np.testing.assert_array_equal(played(policy, env, 3, seed), theirs)
    assert not np.allclose(played(policy, env, 3, seed + 1), theirs, atol=1)


def test_a_type_that_samples_tokens_runs_as_in_lerobot_eval_and_takes_no_scheduler(tmp_path):
    small = {"gpt_n_layer": 1, "gpt_input_dim": 32, "gpt_output_dim": 32, "gpt_hidden_dim": 32}
    checkpoint, env = untrained.save(tmp_path, "vqbet", **small), pusht()
    policy, (theirs,) = lerobot.policy(env, checkpoint), by_lerobot(checkpoint, "vqbet", [3], 5)
    torch.manual_seed(5)  # As the runner does before each episode.
    np.testing.assert_array_equal(played(policy, env, 3, 5), theirs)
    with pytest.raises(InputError, match=r"cannot run the checkpoint .* by chunks"):
        played(Scheduled(policy, Recipe(Setup(scheduler="sync"), 0), env, 3), env, 3)


def test_an_episode_has_its_own_noise_in_any_batch(checkpoints):
    envs = [pusht("diffusion") for _ in range(3)]
    policy = lerobot.policy(envs[0], checkpoints["diffusion"])
    together = played_together(policy, envs, [1, 2, 3], [11, 12, 13])
    np.testing.assert_allclose(together[2, :10], played(policy, envs[0], 3, 13)[:10], atol=0.5)


@pytest.mark.parametrize("kind", ["act", "diffusion"])
def test_chunks_with_no_delay_are_the_actions_of_lerobot_eval_and_a_delay_changes_them(
    checkpoints, kind
):
    env = pusht(kind)
    policy = lerobot.policy(env, checkpoints[kind])

    def scheduled(**keys):
        return played(Scheduled(policy, Recipe(Setup(**keys), 0), env, 3), env, 3)

    (theirs,) = by_lerobot(checkpoints[kind], kind, [3])
    prompt = scheduled(scheduler="sync", scheduler_args={"execute": 10})
    np.testing.assert_allclose(prompt, theirs, atol=1e-3)
    for scheduler in ("async", "ensemble"):
        late = scheduled(scheduler=scheduler, latency={"mean_ms": 200})
        np.testing.assert_allclose(late[:5], theirs[:5], atol=1e-3)
        assert not np.allclose(late, theirs, atol=1e-3)


def test_push_t_gives_its_own_pixels_however_late_they_are_read():
    ours, theirs = pusht(), gymnasium.make(PUSHT, obs_type="pixels_agent_pos")
    seen, contacts = [], 0
    for reset in (1, 2):
        seen.append((ours.reset(seed=reset)[0], theirs.reset(seed=reset)[0]))
        for _ in range(40):
            at_block = np.array(theirs.unwrapped.block.position, np.float32)
            (late, *_), (prompt, *_, info) = ours.step(at_block), theirs.step(at_block)
            seen.append((late, prompt))
            contacts += info["n_contacts"]
    assert contacts
    assert seen[-1][0].made("pixels") is None
    for late, prompt in seen:
        np.testing.assert_equal(dict(late), prompt)


def test_an_image_is_rendered_only_for_an_inference(checkpoints):
    env, rendered = pusht(), []
    policy, (seen, _) = lerobot.policy(env, checkpoints["act"]), env.reset(seed=0)
    for step in range(25):
        pixels = Later(lambda step: rendered.append(step) or seen["pixels"], step)
        policy(LazyObservation(pixels=pixels, agent_pos=seen["agent_pos"]))
    assert rendered == [0, 10, 20]


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        ({"obs_type": "state"}, 'env_args = { obs_type = "pixels_agent_pos" }'),
        ({"observation_width": 128}, 'policy_args.allow = ["image_size"]'),
    ],
)
def test_inputs_that_the_environment_does_not_give_are_refused(checkpoints, arguments, mend):
    env = pusht(**arguments)
    with pytest.raises(InputError) as refusal:
        played(lerobot.policy(env, checkpoints["act"]), env, 0)
    assert mend in str(refusal.value)


def test_a_plain_suite_names_lerobots_variant_of_it(checkpoints):
    env = drawer()
    env.unwrapped.has_lerobot_variant = True
    with pytest.raises(InputError, match='add "-lerobot" to the name of the suite'):
        played(lerobot.policy(env, checkpoints["act"]), env, 0)


def test_the_mends_of_those_refusals_work(checkpoints):
    env, act = pusht(observation_width=128), checkpoints["act"]
    assert played(lerobot.policy(env, act, allow=["image_size"]), env, 0).shape == (STEPS, 2)
    seen = pusht().reset(seed=0)[0]
    named = {"agent_pos": seen["agent_pos"], "pixels": {"top": seen["pixels"]}}
    with pytest.raises(InputError, match=r'"observation.images.top" = "observation.image"'):
        lerobot.policy(drawer(), act)(named)
    renamed = lerobot.policy(
        drawer(), act, rename_map={"observation.images.top": "observation.image"}
    )
    np.testing.assert_array_equal(renamed(named), lerobot.policy(drawer(), act)(seen))


def without(file, unwanted):
    tensors = load_file(file)
    save_file({key: tensors[key].clone() for key in tensors if unwanted not in key}, file)


SPOILS = {
    "action_head": lambda f: without(f / "model.safetensors", "action_head"),
    "damaged": lambda f: (f / "model.safetensors").write_text("version of a git-lfs pointer"),
    "lacks policy_postprocessor.json": lambda f: (f / "policy_postprocessor.json").unlink(),
    "no statistics for action": lambda f: without(next(f.glob("*_unnormalizer_*")), "action"),
    "PEFT": lambda f: (f / "adapter_config.json").touch(),
    "Install its plugin": lambda f: (f / "config.json").write_text('{"type": "acts"}'),
}


@pytest.mark.parametrize("message", SPOILS)
def test_a_spoilt_checkpoint_is_refused(copy, message):
    lerobot.policy(drawer(), copy)
    SPOILS[message](copy)
    with pytest.raises(InputError, match=message):
        lerobot.policy(drawer(), copy)


def test_a_policy_that_swallows_the_error_of_its_load_is_refused(copy, monkeypatch):
    def as_pi0_does(kind, folder, config, strict):
        model = kind(config)
        try:
            model.load_state_dict(load_file(folder / "model.safetensors"), strict=strict)
        except RuntimeError as error:
            print(error)
        return model

    monkeypatch.setattr(ACTPolicy, "from_pretrained", classmethod(as_pi0_does))
    without(copy / "model.safetensors", "action_head")
    with pytest.raises(InputError, match="action_head"):
        lerobot.policy(drawer(), copy)


def test_a_checkpoint_saved_on_a_gpu_runs_here_with_changes_to_its_config(copy):
    for file in copy.glob("*.json"):
        if "post" not in file.name:
            file.write_text(file.read_text().replace('"cpu"', '"cuda"'))
    env = drawer()
    usual = played(lerobot.policy(env, copy), env, 0)
    longer = played(lerobot.policy(env, copy, config={"n_action_steps": 8}), env, 0)
    np.testing.assert_array_equal(longer[:4], usual[:4])
    assert not np.array_equal(longer[4], usual[4])
    with pytest.raises(InputError, match="n_action_steps"):
        lerobot.policy(env, copy, config={"n_action_step": 8})


def test_the_model_gets_the_instruction_of_the_protocol_the_task_or_lerobot(checkpoints):
    def told(of_task=None, **arguments):
        env = pusht()
        policy = lerobot.policy(env, checkpoints["act"], **arguments)
        policy.reset(0, of_task)
        with mock.patch.object(
            ACTPolicy, "select_action", return_value=torch.zeros(1, 2)
        ) as select:
            policy(env.reset(seed=0)[0])
        return select.call_args.args[0]["task"]

    assert told() == ["Push the T-shaped block onto the T-shaped target."]
    assert told("of the task") == ["of the task"]
    assert told("of the task", instruction="of the protocol") == ["of the protocol"]


def test_an_observation_of_libero_is_mapped_as_lerobot_maps_it(tmp_path, monkeypatch):
    for module in ("libero", "libero.libero", "libero.libero.envs"):  # Only its mapping is used.
        monkeypatch.setitem(sys.modules, module, mock.Mock())
    from lerobot.sim.integrations.libero import canonical_observation

    random = np.random.default_rng(0)
    seen = {
        "pixels": {"image": random.integers(0, 256, (32, 32, 3), np.uint8)},
        "robot_state": {
            "eef": {"pos": random.random(3), "quat": np.array([0.5, -0.5, 0.5, 0.5])},
            "gripper": {"qpos": random.random(2)},
        },
    }
    inputs = {
        "observation.state": PolicyFeature(FeatureType.STATE, (8,)),
        "observation.images.image": PolicyFeature(FeatureType.VISUAL, (3, 32, 32)),
    }
    checkpoint = untrained.save(tmp_path, "act", inputs, **untrained.POLICIES["small_act"][1])
    with mock.patch.object(ACTPolicy, "select_action", return_value=torch.zeros(1, 2)) as select:
        lerobot.policy(drawer(), checkpoint)(seen)
    mapped = {name: part[None] for name, part in canonical_observation(seen).items()}
    preprocess, _ = make_pre_post_processors(PreTrainedConfig.from_pretrained(tmp_path), tmp_path)
    theirs = preprocess(prepare_canonical_observation(mapped))
    for name in inputs:
        torch.testing.assert_close(select.call_args.args[0][name], theirs[name])


def test_a_checkpoint_on_the_hub_is_copied_into_the_study(tmp_path, monkeypatch):
    cached = tmp_path / "cache/models--lab--drawer/snapshots" / COMMIT
    shutil.copytree(train_drawer.CHECKPOINT, cached)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    files = [RepoFile(path=f.name, size=f.stat().st_size, oid=COMMIT) for f in cached.iterdir()]
    monkeypatch.setattr(HfApi, "list_repo_tree", lambda *_, **__: files)
    name, env = f"lab/drawer@{COMMIT}", drawer()
    assert setup_of(name, "robotrial/Drawer-v0")["policy"] == "lerobot"
    fetch_checkpoints(Folder(tmp_path / "study"), [name])
    fetched = played(lerobot.policy(env, tmp_path / "study" / name), env, 0)
    np.testing.assert_array_equal(fetched, played(lerobot.policy(env, cached), env, 0))
    with pytest.raises(InputError, match="the hub does not give it"):
        fetch_checkpoints(Folder(tmp_path / "study"), [f"lab/other@{COMMIT}"])


def test_lerobots_trainer_learns_from_demos_and_its_checkpoint_runs(tmp_path):
    checkpoint, env = train_drawer.train(tmp_path, episodes=2, steps=2), drawer()
    assert played(lerobot.policy(env, checkpoint), env, 0).shape == (STEPS, 4)
    written = LeRobotDataset("local/drawer", tmp_path / "data")
    assert (written.num_episodes, written.fps) == (2, round(1 / env.unwrapped.dt))
    np.testing.assert_array_equal(written[0]["observation.state"], env.reset(seed=40000)[0])


def test_a_data_set_holds_images_without_loss_and_the_instruction(tmp_path):
    random = np.random.default_rng(0)
    seen = {
        "image": random.integers(0, 256, (5, 16, 24, 3), np.uint8),
        "state": random.random((5, 3)),
    }
    actions = random.random((5, 2))
    dataset.write(tmp_path / "data", [ExportedEpisode(seen, actions, "press it")], 20.0)
    frame = LeRobotDataset("local/press", tmp_path / "data")[3]
    assert frame["task"] == "press it"
    np.testing.assert_allclose(frame["action"], actions[3], rtol=1e-6)
    image = (255 * frame["observation.image"]).round().permute(1, 2, 0)
    np.testing.assert_array_equal(image, seen["image"][3])
