"""The JSON Schema of protocol.toml, made from the tables that read it.

The package ships a copy. After a change to a table, renew it with
`robotrial schema --output src/robotrial/protocol.schema.json`.
"""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from robotrial.protocol.fields import ProtocolTable
from robotrial.protocol.schema import FORMAT, Protocol

DIALECT = "http://json-schema.org/draft-07/schema#"  # The one that editors' TOML support reads.


def schema_text() -> str:
    body = Protocol.model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_ForToml
    )
    definitions = body.pop("$defs")
    title = f"A robotrial protocol, format {FORMAT}"
    schema = {"$schema": DIALECT, **body, "title": title, "definitions": definitions}
    return json.dumps(schema, indent=2)


class _ForToml(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """TOML has no null: the key is left out."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Many defaults only mark a key that another table must set, so none is offered."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        table = super().model_schema(schema)
        for key, text in _key_docstrings(schema["cls"]).items():
            table["properties"][key] = {**table["properties"][key], "description": text}
        return table


def _key_docstrings(table: type) -> dict[str, str]:
    """The docstring under each key of a table. Pydantic could read these, but would do so at the
    start of every command."""
    found = {}
    for kind in reversed(table.__mro__):
        if issubclass(kind, ProtocolTable):
            (definition,) = ast.parse(inspect.getsource(kind)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                        found[key] = " ".join(text.split())
    return found
