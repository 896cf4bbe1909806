"""Study folders of format 1, read as today's format. Their files are never rewritten.

The values here are those of the release that wrote format 1, and must not follow today's defaults.
A ledger's entries need no change: what format 2 adds to a trial is absent from them, and the checks
that need it say "not checked".
"""

from typing import Any

from robotrial.protocol.fields import is_reference, is_server, place_named

_OWN_SOURCE = "module:robotrial/"
_METHODS = {
    "one rate": "clopper-pearson",
    "unpaired": "miettinen-nurminen",
    "paired": "tango",
    "other": "crossed-t",
}
_PARTS = {
    "envs/drawer/": "drawer-v0",
    "envs/pick_place/": "pick-place-v0",
    "envs/underwater/env.py": "underwater-v0",
    "latency/schedulers.py": "schedulers-v0",
    "learn/flow/": "flow-v0",
    "learn/networks/": "baselines-v0",
}

# What a lock means by each key that the protocol gained after it was written.
_TOP: dict[str, Any] = {"rehearsal": False, "skip": [], "outputs": []}
_TOP |= {"stages": {}, "stopping": None}
_TOP |= {"suite": None, "tasks": None}
_ANALYSIS = {"latency_metrics": True, "tasks": "fixed"}
_SETUP: dict[str, Any] = {
    "demos": None,
    "train": None,
    "out_of_range": "pass",
    "blank_frames": [],
    "acts_alike": False,
    "batch": None,
    "choose": None,
}
_LATENCY: dict[str, Any] = {"burst_ms": 0, "tail_ms": 0, "loss": 0}
_LATENCY |= dict.fromkeys(("burst_share", "burst_length", "tail_index", "timeout_ms"))
_CONTRAST: dict[str, Any] = {"first": {}, "second": {}, "each": [], "among": "all"}
_CLAIM = {**_CONTRAST, "differs_in": [], "against_all": {}}
_ASSUME = {"mean": None, "means": None, "sd": None, "task_sd": None}
_OPERATOR = {"failure_modes": [], "counters": [], "stop_wait_s": 30.0, "review_share": 1.0}
_METRIC = {"range": None}


def lock_of_format_1(lock: dict[str, Any]) -> dict[str, Any]:
    """Its hashes of robotrial's own source give way to the ids of the parts that they were of."""
    try:
        resolved = _resolved(lock["resolved"])
        own = [name for name in lock["sources"] if name.startswith(_OWN_SOURCE)]
        sources = {name: digest for name, digest in lock["sources"].items() if name not in own}
        used = [name.removeprefix(_OWN_SOURCE) for name in own]
        policy_sources = _policy_sources(resolved["conditions"])
        # Where no trial can be played again, nothing shows that another release acts the same.
        is_bound = any(map(_cannot_repeat, resolved["conditions"]))
        versions = lock["versions"] | (
            {"robotrial": lock["context"]["robotrial"]} if is_bound else {}
        )
    except (KeyError, TypeError, AttributeError):
        raise ValueError("it is not a lock of format 1") from None
    return {
        "demonstrations": {},
        "trainings": {},
        **lock,
        "resolved": resolved,
        "methods": _METHODS,
        "claim_methods": {},  # They follow from the methods.
        "parts": [id_ for home, id_ in _PARTS.items() if any(n.startswith(home) for n in used)],
        "sources": sources,
        "versions": versions,
        "policy_sources": sorted(policy_sources & sources.keys()),
        "unpublished": [],
        "arguments": {},
        "warnings": [],
    }


def _resolved(resolved: dict[str, Any]) -> dict[str, Any]:
    return (
        _TOP
        | resolved
        | {
            "analysis": _ANALYSIS | resolved["analysis"],
            "operator": resolved["operator"] and _OPERATOR | resolved["operator"],
            "conditions": [_setup(setup) for setup in resolved["conditions"]],
            "claims": [_claim(claim) for claim in resolved["claims"]],
            "contrasts": [_CONTRAST | contrast for contrast in resolved["contrasts"]],
            **{
                table: {name: _METRIC | metric for name, metric in resolved[table].items()}
                for table in ("metrics", "diagnostics")
            },
        }
    )


def _setup(setup: dict[str, Any]) -> dict[str, Any]:
    return _SETUP | setup | {"latency": _LATENCY | setup["latency"]}


def _claim(claim: dict[str, Any]) -> dict[str, Any]:
    return _CLAIM | claim | {"assume": claim["assume"] and _ASSUME | claim["assume"]}


def _cannot_repeat(setup: dict[str, Any]) -> bool:
    is_loose = setup["clock"] == "wall" or not setup["deterministic"] or is_server(setup["policy"])
    return bool(setup["env"] and is_loose)


def _policy_sources(setups: list[dict[str, Any]]) -> set[str]:
    """Only the files that the protocol itself names can be told apart."""

    def named(*keys: str) -> set[str]:
        values = (setup[key] or "" for setup in setups for key in keys)
        return {place_named(value) for value in values if is_reference(value)}

    return named("policy") - named("env", "seed_hook", "success")
