"""Small studies of a slider, each with one fault in its measurement, or none."""

import shutil
from pathlib import Path

from robotrial import Study
from toy_study import entries, forge

CASES = Path(__file__).parent / "checks" / "cases"
RULES = {
    "supported_if": "lower > 0 and estimate >= 0.10",
    "refuted_if": "lower <= 0 or estimate < 0.05",
}


def with_toys(folder):
    return shutil.copytree(CASES, folder, ignore=shutil.ignore_patterns("*.toml", "__pycache__"))


def case(name, folder, *edits):
    """The study of that file, with each pair of `edits` replaced in its protocol."""
    text = (CASES / f"{name}.toml").read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    (with_toys(folder / "study") / "protocol.toml").write_text(text)
    return Study(folder / "study")


def pull(gain, **more):
    return {"policy": "toys.py:pull", "policy_args": {"gain": gain, **more}}


def study(folder, env="toys.py:Slider", sides=None, claim=None, factors=None, top=None, **setup):
    """The honest study, which gives 50 and 71 of 100, with these changes."""
    baseline, candidate = sides or (pull(8), pull(14))
    compare = {"name": "better", "compare": {"policy": ["candidate", "baseline"]}}
    return Study.create(
        with_toys(folder / "study"),
        title="A faulty study",
        setup={"env": env, "resets": "1000-1099", "max_steps": 60} | setup,
        factors={"policy": {"baseline": baseline, "candidate": candidate}} | (factors or {}),
        claims=[compare | RULES | (claim or {})],
        **(top or {}),
    )


def decided(made):
    made.freeze()
    assert made.run(workers=1, progress=False).complete
    return made.verdict()


def counts(results):
    return [cell.successes for cell in results.cells]


def interval(results):
    return results.claims[0].lower, results.claims[0].upper


def failed(results):
    """The failed checks, by name."""
    return {check.name: check.detail for check in results.checks if check.status == "fail"}


def keep_trials(made, count):
    """Leave the study as if its run had been stopped."""
    ledger = entries(made.path)
    kept = [entry for entry in ledger if entry["kind"] == "trial"][:count]
    forge(made.path, [*ledger[:2], *kept])
    for path in made.path.glob("traces/*.npy"):
        if int(path.stem) not in {entry["trial"] for entry in kept}:
            path.unlink()
    return made
