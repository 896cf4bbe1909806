"""Other tools' sequential tests on given outcomes. It runs in the tool's own environment.

    python sequential.py PEER OUTCOMES.npy LEVEL

The outcomes are (truths, studies, resets, 2) successes, the baseline's first. The last line that
it prints has, for each test and truth, the share of studies that find the candidate better and
their mean resets.
"""

import json
import sys

import numpy as np


def step(outcomes: np.ndarray, level: float) -> dict:
    """The mirrored test, which also stops when the baseline is better. The package makes its policy
    on first use, and keeps it."""
    from sequentialized_barnard_tests import Decision, Hypothesis, MirroredStepTest

    test = MirroredStepTest(Hypothesis.P0LessThanP1, outcomes.shape[2], level)
    seeds = iter(range(outcomes.size))

    def end(study: list) -> tuple[bool, int]:
        test.random_seed = next(seeds)  # Its decisions are randomised.
        test.reset()
        for resets, (baseline, candidate) in enumerate(study, 1):
            if (decision := test.step(baseline, candidate).decision) != Decision.FailToDecide:
                return decision == Decision.AcceptAlternative, resets
        return False, len(study)

    return {"STEP": [np.mean(list(map(end, own.tolist())), axis=0).tolist() for own in outcomes]}


def fieldtrial(outcomes: np.ndarray, level: float) -> dict:
    """Its betting test, and its error-spending boundaries on McNemar's z at ten looks. They are
    two-sided at twice the level, so they also stop when the baseline is better."""
    from fieldtrial.stats.confseq import capital_process
    from fieldtrial.stats.sequential import spending_boundaries

    differences, cap = np.diff(outcomes)[..., 0], outcomes.shape[2]
    gains = differences.cumsum(axis=-1)
    z = gains / np.sqrt(np.maximum(np.abs(differences).cumsum(axis=-1), 1))
    capital = np.apply_along_axis(capital_process, -1, (differences + 1) / 2, 0.5, 2 * level)
    crossed = {"fieldtrial, betting": capital > 1 / (2 * level)}
    sizes = np.arange(1, 11) * cap // 10
    for name, spending in (("Pocock", "pocock"), ("O'Brien-Fleming", "obrien_fleming")):
        bounds = np.full(cap, np.inf)
        design = spending_boundaries(list(sizes / cap), alpha=2 * level, spending=spending)
        bounds[sizes - 1] = design.boundaries
        crossed[f"fieldtrial, {name}"] = np.abs(z) >= bounds
    found = {}
    for name, flags in crossed.items():
        stop = np.where(flags.any(axis=-1), flags.argmax(axis=-1), cap - 1)
        better = np.take_along_axis(flags & (gains > 0), stop[..., None], axis=-1)[..., 0]
        found[name] = np.mean([better, stop + 1], axis=-1).T.tolist()
    return found


if __name__ == "__main__":
    peer, path, level = sys.argv[1:]
    tests = fieldtrial if peer == "fieldtrial" else step
    print(json.dumps(tests(np.load(path).astype(np.int64), float(level))))
