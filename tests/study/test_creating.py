import pytest

from robotrial import InputError, Study
from robotrial.protocol.reading import parse_protocol

SETUP = {
    "env": "X-v0",
    "policy": "p.py:f",
    "resets": "1-4",
    "policy_args": {"clip": 0.5},
    "latency": {"mean_ms": 50},
}
BY_HAND = {"title": "T", "operator": {"rubric": "It works.", "rubric_version": "1"}}
REACH = {"channel": "info.x", "reduce": "max"}


@pytest.mark.parametrize(
    "level",
    [
        {"policy_args": {"clip": None}},
        {"policy_args": {"policy": None}},
        {"env_args": {"water": {"depth": None}}},
        {"scheduler_args": {"limits": [{"low": None}]}},
        {"train": {"args": {"dropout": None}}},
        {"demos": {"policy_args": {"noise": None}}},
        {"latency": None},
        {"latency": {"mean_ms": None}},
        None,
    ],
)
def test_a_none_that_would_mean_something_is_refused(tmp_path, level):
    with pytest.raises(InputError, match=r"factors\.clip\.off.*cannot hold None"):
        Study.create(tmp_path, title="T", setup=SETUP, factors={"clip": {"on": {}, "off": level}})


def test_none_leaves_out_a_key_of_the_protocol(tmp_path):
    Study.create(
        tmp_path,
        title="T",
        hypothesis=None,
        operator=None,
        setup=SETUP | {"seed_hook": None, "latency": {"file": None}},
        factors={"args": {"args": {"checkpoint": None}}},
        metrics={"reach": REACH | {"unit": None}},
        contrasts=[{"name": None}],
    )
    assert parse_protocol((tmp_path / "protocol.toml").read_text()).setup.seed_hook is None


def test_a_launch_placeholder_has_one_meaning(tmp_path):
    setup = {"resets": "1-4", "launch": ["record", "--policy.path={checkpoint}"]}
    levels = {"old": {"checkpoint": "ckpt/a"}, "new": {"checkpoint": "ckpt/b"}}
    with pytest.raises(InputError, match='the level "old" or the file "ckpt/a"'):
        Study.create(tmp_path, setup=setup, factors={"checkpoint": levels}, **BY_HAND)
    for name in ("run", "reset", "code"):
        with pytest.raises(InputError, match="is taken"):
            Study.create(tmp_path, setup=setup, factors={name: levels}, **BY_HAND)
    Study.create(tmp_path, setup=setup, factors={"checkpoint": {"a": {}, "b": {}}}, **BY_HAND)
    written = tmp_path / "protocol.toml"
    older = written.read_text().replace("[setup]", '[setup]\ncheckpoint = "ckpt/a"')
    assert parse_protocol(older).setup.checkpoint  # As a lock that holds it is opened.


@pytest.mark.parametrize("name", ["reach", "staleness", "amended_status", "amended_reach"])
def test_a_nuisance_factor_cannot_take_a_column_of_the_export(tmp_path, name):
    with pytest.raises(InputError, match=f'another column "{name}"'):
        Study.create(
            tmp_path,
            title="T",
            setup=SETUP | {"clock": "wall", "max_steps": 3},
            metrics={"reach": REACH},
            operator=BY_HAND["operator"] | {"blocked_by": {name: ["1", "2"]}},
        )


def test_a_live_metric_is_sent_to_a_file(tmp_path):
    with pytest.raises(InputError, match=r"metrics\.reach.*file\.py:function"):
        Study.create(tmp_path, title="T", setup=SETUP, metrics={"reach": len})
