from metaworld.policies import SawyerDrawerOpenV3Policy

scripted = SawyerDrawerOpenV3Policy().get_action


def choose_scene(env, seed):
    """Meta-World ignores the seed of a reset, and draws one of its 50 scenes with replacement."""
    env.get_wrapper_attr("toggle_sample_tasks_on_reset")(False)
    env.unwrapped.set_task(env.get_wrapper_attr("tasks")[seed])
