"""The JSON Schema against the loader. What lies between keys, such as an undeclared name, is beyond a schema."""

import copy
import json
import random
from pathlib import Path

import jsonschema
import pydantic
import pytest

import decispec
from decispec.spec import JointSpec, Spec
from decispec.spec.heads import json_schema

ROOT = Path(__file__).parents[2]
FILES = [*ROOT.glob("examples/*/spec.yaml"), *ROOT.glob("tests/released/specs/*.yaml")]
FILES += [*ROOT.glob("tests/released/specs/*.toml"), ROOT / "tests/released/specs/topics.json"]
SCHEMA = json_schema()
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
JUNK = [None, "", "x", "0.5", "5e-1", "true", -1, 0, 1, 0.5, 2.0, 1e13, 1e200, True, [], {}, [[]], [None], [""], ["x"]]
JUNK += [[0.5, 0.5], {"x": 1}, {"": 1}, {"0": "x", "1": "y"}, {"x": 0}, {"x": None}, {"kind": "x"}, "-inf"]
# Rules that relate one value to another, or that need a parser.
BEYOND_A_SCHEMA = ("rising scores", "roots:", "the root '", "neither a number nor arithmetic")
BASE = {
    "decispec": 1,
    "scores": {"kind": "probabilities"},
    "output": {"kind": "choice", "labels": ["a", "b"]},
    "loss": {"kind": "zero_one"},
}


def keys_of(node):
    """Those that the schema lists for a section of this kind, so that keys which no sample states are tried too."""
    for model in SCHEMA["$defs"].values():
        if node and set(node) <= set(model["properties"]):
            kinds = model["properties"].get("kind", {})
            if node.get("kind") in kinds.get("enum", [kinds.get("const")]):
                return list(model["properties"])
    return []


def places(node, keys=()):
    if isinstance(node, dict):
        for key in dict.fromkeys([*list(node)[:6], *(keys_of(node) if keys else SCHEMA["properties"]), "typo"]):
            yield (*keys, key)
            yield from places(node.get(key), (*keys, key))
    elif isinstance(node, list) and node:
        yield (*keys, 0)
        yield from places(node[0], (*keys, 0))


def shortened(node):
    """Validation takes as long as the lists are."""
    if isinstance(node, dict):
        return {key: shortened(value) for key, value in node.items()}
    return [shortened(item) for item in node[:3]] if isinstance(node, list) else node


def changed(whole, keys, value):
    parent = document = copy.deepcopy(whole)
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    return document


def refusal(document):
    try:
        (JointSpec if "heads" in document else Spec).model_validate(document)
    except pydantic.ValidationError as error:
        return str(error)
    return None


@pytest.mark.parametrize("path", sorted(FILES), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_schema_and_the_loader_agree_on_any_value_anywhere(path, draws=40):
    whole = shortened(json.loads(decispec.load(path).model_dump_json(exclude_unset=True)))
    assert VALIDATOR.is_valid(whole)
    cases = [(keys, junk) for keys in places(whole) for junk in JUNK]
    differences = []
    for keys, junk in random.Random(0).sample(cases, min(draws, len(cases))):
        document = changed(whole, keys, junk)
        cause = refusal(document)
        is_excused = any(rule in (cause or "") for rule in BEYOND_A_SCHEMA)
        if not is_excused and VALIDATOR.is_valid(document) != (cause is None):
            differences.append((keys, junk, cause))
    assert not differences


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [
        ({"batch": {"kind": "capacity", "action": "a", "max": 1}}, True),
        ({"batch": {"kind": "capacity", "action": "a", "most": 1}}, False),
        ({"scores": {"kind": "probabilities", "tolerance": "1e-3"}}, True),
        ({"ties": None, "table": None, "decispec": "1"}, True),
        ({"output": {"kind": "choice", "labels": ["a", "a"]}}, False),
        ({"output": {"kind": "choice", "labels": ["a", ""]}}, False),
        ({"output": {"kind": "choice", "labels": {"0": "a", "1": "a"}, "ordinal": "true"}}, True),
        ({"scoring": {"rule": "brier", "penalty": -1}}, False),
        ({"expect": [{"scores": ["high", "low"], "decision": "a"}]}, False),
    ],
)
def test_known_specs(change, is_valid):
    try:
        is_loaded = bool(decispec.load(BASE | change))
    except decispec.SpecError:
        is_loaded = False
    assert VALIDATOR.is_valid(BASE | change) == is_loaded == is_valid


def test_the_schema_is_one():
    assert jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA).is_valid(SCHEMA)
