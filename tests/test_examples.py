"""The examples stay valid. tutorials/ runs the gate; the others need packages of their own."""

import ast
from pathlib import Path

import pytest

from robotrial.protocol.conditions import conditions
from robotrial.protocol.reading import parse_protocol

EXAMPLES = Path(__file__).parents[1] / "examples"


def defined_in(path):
    body = ast.parse(path.read_text("utf-8")).body
    targets = (target for node in body for target in getattr(node, "targets", [node]))
    return {getattr(target, "name", None) or getattr(target, "id", None) for target in targets}


@pytest.mark.parametrize("name", ["ci-gate", "metaworld", "pusht", "sb3"])
def test_a_protocol_is_valid_and_names_code_that_exists(name):
    protocol = parse_protocol((EXAMPLES / name / "protocol.toml").read_text("utf-8"))
    code = {text for c in conditions(protocol) for text in c.setup.code if ".py:" in text}
    assert protocol.claims
    assert code or protocol.suite
    for file, _, attribute in (text.partition(":") for text in code):
        assert attribute in defined_in(EXAMPLES / name / file)
