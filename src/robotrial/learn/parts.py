"""The ids of behaviour of the learned policies, by module. `robotrial.parts` explains them."""

PARTS = {
    "robotrial.learn.flow": "flow-v0",
    # Training imports the first. A freeze for an operator names a policy, and does not build it.
    "robotrial.learn.networks": "baselines-v0",
    "robotrial.learn.policy": "baselines-v0",
}
