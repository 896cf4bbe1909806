"""Save untrained policies for Push-T, with both processors: `untrained.py FOLDER NAME...`."""

import sys
from pathlib import Path

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

SMALL_ACT = {"dim_model": 32, "n_heads": 2, "dim_feedforward": 64, "n_encoder_layers": 1}
SMALL_UNET = {"down_dims": (32, 64), "diffusion_step_embed_dim": 32, "num_inference_steps": 10}
POLICIES = {
    "act": ("act", {}),
    "diffusion": ("diffusion", {"num_inference_steps": 10}),
    "small_act": ("act", {**SMALL_ACT, "use_vae": False, "chunk_size": 20, "n_action_steps": 10}),
    "small_diffusion": ("diffusion", SMALL_UNET),
}
"""By name: the type, and what differs from LeRobot's defaults."""

PIXELS = {"observation.image": PolicyFeature(FeatureType.VISUAL, (3, 96, 96))}
KEYPOINTS = {"observation.environment_state": PolicyFeature(FeatureType.ENV, (16,))}


def save(folder, kind, inputs=PIXELS, **settings):
    inputs = {"observation.state": PolicyFeature(FeatureType.STATE, (2,)), **inputs}
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (2,))}
    config = make_policy_config(
        kind,
        input_features=inputs,
        output_features=outputs,
        device="cpu",
        pretrained_backbone_weights=None,
        **settings,
    )
    statistics = {name: _statistics(feature) for name, feature in (inputs | outputs).items()}
    torch.manual_seed(0)
    model = get_policy_class(kind)(config)
    for part in (model, *make_pre_post_processors(config, dataset_stats=statistics)):
        part.save_pretrained(folder)
    return folder


def _statistics(feature):
    """Of values spread evenly over their range: the board's 512 pixels, or a colour's 0 to 1."""
    is_image = feature.type is FeatureType.VISUAL
    most = torch.ones(3, 1, 1) if is_image else torch.full(feature.shape, 512.0)
    return {"min": 0 * most, "max": most, "mean": most / 2, "std": most / 12**0.5}


if __name__ == "__main__":
    for name in sys.argv[2:]:
        kind, settings = POLICIES[name]
        save(Path(sys.argv[1], name), kind, **settings)
