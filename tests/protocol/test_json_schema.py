"""The JSON Schema that editors check a protocol against."""

import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

import robotrial
from robotrial.protocol.json_schema import schema_text
from robotrial.protocol.reading import parse_protocol

PACKAGE = Path(robotrial.__file__).parent
SHIPPED = (PACKAGE / "protocol.schema.json").read_text(encoding="utf-8")
VALIDATOR = Draft7Validator(json.loads(SHIPPED))
PROTOCOLS = [
    *PACKAGE.glob("templates/*/*.toml"),
    *Path(__file__).parents[2].glob("studies/*/protocol.toml"),
]
COMPARE = (PACKAGE / "templates/compare/protocol.toml").read_text(encoding="utf-8")


def faults(text):
    return [error.message for error in VALIDATOR.iter_errors(tomllib.loads(text))]


def test_the_shipped_schema_is_current():
    Draft7Validator.check_schema(VALIDATOR.schema)
    renew = "Run: robotrial schema --output src/robotrial/protocol.schema.json"
    assert f"{schema_text()}\n" == SHIPPED, renew


@pytest.mark.parametrize("path", PROTOCOLS, ids=lambda path: "/".join(path.parts[-3:]))
def test_it_accepts_every_template_and_published_protocol(path):
    assert faults(path.read_text(encoding="utf-8")) == []


def test_it_accepts_the_short_forms_that_a_protocol_may_use():
    text = COMPARE.replace("policy.nothing]", "policy.0]").replace('"nothing"', "0")
    text = text.replace("max_steps = 60", 'start_ignores = "current"\nhold = [0, "last"]')
    text = text.replace('"0-29"', '[3, "5-9"]')
    assert parse_protocol(text).claims[1].where == {"policy": ("0",)}
    assert faults(text) == []


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("hypothesis =", "hypotesis =", "hypotesis"),
        ("max_steps =", "max_step =", "max_step"),
        ("policy_args = { gain", "policy_arg = { gain", "policy_arg"),
        ("pivot =", "pivott =", "pivott"),
        ('refuted_if = "lower > 0.25"', "", "refuted_if"),
        ('= "last_step"', '= "last"', "last"),
        ("max_steps = 60", 'max_steps = "60"', "integer"),
    ],
)
def test_it_rejects_a_misspelt_key_a_missing_one_and_a_wrong_value(right, wrong, named):
    (fault,) = faults(COMPARE.replace(right, wrong))
    assert f"'{named}'" in fault
