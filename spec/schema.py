"""The JSON Schema of a spec, made to take what the loader takes: pydantic's own knows only what a field holds."""

from __future__ import annotations

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from decispec.spec.fields import LARGEST

_DIGITS = r"\d+(_\d+)*"
_UNSIGNED = rf"({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][+-]?\d+)?"
_WHOLE = rf"{_DIGITS}(\.0*)?|{_DIGITS}(\.\d*)?[eE]\+?\d+"
_NOT_FINITE = r"\.?[iI][nN][fF]|[iI]nfinity|INFINITY|\.?[nN][aA][nN]"
_NULL = {"type": "null"}
_MOST_AXES = 3  # of one row: a tree with labelled arcs


def _whole_text(pattern: str) -> str:
    return rf"^\s*({pattern})\s*$"


ANY_FLOAT = {"type": ["number", "string"], "pattern": _whole_text(rf"[+-]?({_UNSIGNED}|{_NOT_FINITE})")}
NOT_A_NUMBER = {"type": "string", "minLength": 1, "not": ANY_FLOAT}


def nested(item: JsonSchemaValue) -> JsonSchemaValue:
    """An item, or lists of them, as deep as a row can be."""
    schema = item
    for _ in range(_MOST_AXES):
        schema = {"anyOf": [item, {"type": "array", "items": schema}]}
    return schema


class AsLoaded(GenerateJsonSchema):
    """A number or a flag may be text, which is how YAML 1.1 reads `1e-3`, and an optional key may be null."""

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        found = {"minimum": -LARGEST, "maximum": LARGEST} | super().float_schema(schema)
        sign = r"\+?" if "ge" in schema or "gt" in schema else "[+-]?"
        return found | {"type": ["number", "string"], "pattern": _whole_text(sign + _UNSIGNED)}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": _whole_text(rf"\+?({_WHOLE})")}

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Text that is not a name is arithmetic, which must be finite."""
        return super().str_schema(schema) | {"minLength": 1, "not": {"pattern": _whole_text(f"[+-]?({_NOT_FINITE})")}}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"type": ["boolean", "string"], "pattern": "^([tT][rR][uU][eE]|[fF][aA][lL][sS][eE])$"}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        found = super().literal_schema(schema)
        if found.get("type") != "integer":
            return found
        numbers = "|".join(map(str, schema["expected"]))
        return {"anyOf": [found, {"type": "string", "pattern": _whole_text(rf"\+?({numbers})(\.0*)?")}]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        return super().dict_schema(schema) | {"propertyNames": {"minLength": 1}}

    def model_fields_schema(self, schema: core_schema.ModelFieldsSchema) -> JsonSchemaValue:
        found = super().model_fields_schema(schema)
        properties, required = found["properties"], found.get("required", [])
        for key, stated in properties.items():
            if key not in (*required, "kind") and _NULL not in stated.get("anyOf", ()):
                notes = {note: stated.pop(note) for note in ("title", "description", "default") if note in stated}
                properties[key] = {"anyOf": [stated, _NULL], **notes}
        for name, field in schema["fields"].items():
            if isinstance(alias := field.get("validation_alias"), str):
                _allow_python_name(found, alias, name)
        return found


def _allow_python_name(model: JsonSchemaValue, key: str, name: str) -> None:
    """A key that is a word of Python, such as `if`, may be written as its attribute `if_` instead."""
    model["properties"][name] = model["properties"][key]
    rule: JsonSchemaValue = {"anyOf": [{"properties": {each: _NULL}} for each in (key, name)]}  # one is left unsaid
    if key in model.get("required", ()):
        model["required"].remove(key)
        rule = {"oneOf": [{"required": [key]}, {"required": [name]}]}
    model.setdefault("allOf", []).append(rule)
