"""Play a suite as a user would, to set each trial beside the benchmark's own loop."""

import shutil
from pathlib import Path

import numpy as np

from robotrial import Study


def played(folder, suite, policy, *, tasks=None, **setup):
    """Freeze, run and verify a study of one policy in policies.py. Gives each trial's success,
    steps and return, by task and reset."""
    narrowed = {"tasks": list(tasks)} if tasks else {}
    setup["policy"] = policy if policy.islower() else f"policies.py:{policy}"
    study = Study.create(folder / "study", title=suite, suite=suite, setup=setup, **narrowed)
    for name in ("policies.py", "no_visuals.py"):
        shutil.copy(Path(__file__).with_name(name), study.path)
    study.freeze()
    study.run(workers=1, progress=False)
    assert study.verify().passed
    assert not [check for check in study.verdict().checks if check.status == "fail"]
    rows = study.trials().iter_rows(named=True)
    return {
        (r["task"], r["reset"]): (r["status"] == "success", r["steps"], r["return"]) for r in rows
    }


def assert_same(ours, theirs):
    """Start for start, and the policy must both succeed and fail."""
    assert {key: row[:2] for key, row in ours.items()} == {k: r[:2] for k, r in theirs.items()}
    for key, row in ours.items():
        assert abs(row[2] - theirs[key][2]) <= 1e-5 * max(1, abs(row[2])), key
    assert {bool(row[0]) for row in ours.values()} == {True, False}


def assert_same_views(make, theirs, seeds):
    """Their first observations and ours are equal, pictures included, though two of ours take
    turns in one process as they do in a batch."""
    action, expected = np.full(theirs.action_space.shape, 0.5), []
    for seed in seeds:
        expected.append((theirs.reset(seed=seed)[0], theirs.step(action)[0]))
    theirs.close()
    ours = [make() for _ in seeds]
    first = [env.reset(seed=seed)[0] for env, seed in zip(ours, seeds, strict=True)]
    second = [env.step(action)[0] for env in ours]
    np.testing.assert_equal(list(zip(first, second, strict=True)), expected)
    assert all(env.observation_space.contains(seen) for env, seen in zip(ours, first, strict=True))
    for env in ours:
        env.close()
