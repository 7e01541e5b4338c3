import copy
import json
import pickle
import re
from itertools import product
from pathlib import Path

import jsonschema
import pydantic
import pytest
from ruamel.yaml import YAML

import decispec
from decispec import spec as models
from decispec.spec.pattern import compile_pattern

YAML_SPEC = """\
decispec: 1
scores: {kind: probabilities, tolerance: 1e-3}
output:
  kind: choice
  labels: [no, 010, 1.10, null, 3]
loss: {kind: zero_one}
"""
TOML_SPEC = """\
decispec = 1
scores = {kind = "probabilities", tolerance = 1e-3}
loss.kind = "zero_one"  # a comment = [
[output]
kind = "choice"
labels = ["no", '010',
  1.10, "null", 3]
"""
JSON_SPEC = """{"decispec": 1, "scores": {"kind": "probabilities", "tolerance": 1e-3}, "loss": {"kind": "zero_one"},
\t"output": {"kind": "choice", "labels": ["no", "010", 1.10, "null", 3]}}"""
TEXTS = {"yaml": YAML_SPEC, "toml": TOML_SPEC, "json": JSON_SPEC}
BASE = {
    "decispec": 1,
    "scores": {"kind": "probabilities"},
    "output": {"kind": "choice", "labels": ["a", "b"]},
    "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 1], [1, 0]]},
}
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/*.yaml"))


def written(tmp_path, text, suffix="yaml", encoding="utf-8"):
    path = tmp_path / f"spec.{suffix}"
    path.write_bytes(text.encode(encoding))
    return path


def findings(source):
    with pytest.raises(decispec.SpecError) as caught:
        decispec.load(source)
    return caught.value.findings


def hierarchy(edges, labels):
    output = {"kind": "hierarchy", "edges": edges, "labels": labels, "predict": "node"}
    return BASE | {"output": output, "loss": {"kind": "wu_palmer"}}


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labels_stay_as_written_in_every_format(tmp_path, suffix, encoding):
    expected = models.Spec(
        decispec=1,
        scores=models.Scores(kind="probabilities", tolerance=0.001),
        output=models.Choice(kind="choice", labels=["no", "010", "1.10", "null", 3]),
        loss=models.ZeroOne(kind="zero_one"),
    )
    assert decispec.load(written(tmp_path, TEXTS[suffix].replace("\n", "\r\n"), suffix, encoding)) == expected


@pytest.mark.parametrize("suffix", TEXTS)
def test_every_fault_has_its_line_and_column(tmp_path, suffix):
    text = TEXTS[suffix].replace("tolerance", "tolerence").replace("3]", '"no"]')
    typo, repeat = findings(written(tmp_path, text, suffix))
    assert (typo.path, typo.hint, repeat.path) == ("scores.tolerence", "did you mean 'tolerance'?", "output.labels[4]")
    for finding, start in ((typo, "tolerence"), (repeat, 'no"]')):
        assert text.splitlines()[finding.line - 1][finding.column - 1 :].lstrip('"').startswith(start)


def test_a_toml_array_of_tables_has_positions(tmp_path):
    limits = (
        '[[batch]]\nkind = "capacity"\naction = "no"\nmax = 1\n[[batch]]\nkind = "capacity"\n  action = "x"\nmax = 1\n'
    )
    (finding,) = findings(written(tmp_path, TOML_SPEC + limits, "toml"))
    assert (finding.path, finding.line, finding.column) == ("batch[1].action", 14, 3)


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("yaml", YAML_SPEC + "ties: first\nties: last\n", "'ties' is repeated"),
        ("json", JSON_SPEC[:-1] + ', "decispec": 1}', "'decispec' is repeated"),
        ("toml", TOML_SPEC + 'kind = "subset"', "not TOML"),
        ("yaml", "a: [1", "not YAML"),
        ("yaml", "a: \0", "not YAML"),
        ("json", "{,}", "not JSON"),
        ("yaml", "", "a spec is a mapping"),
        ("yaml", YAML_SPEC + "---\na: 1", "one spec"),
        ("yaml", "a: !!python/object/apply:os.getcwd []", "not supported"),
        ("yaml", "a: &x [*x]", "no finished anchor"),
        ("yaml", "a: " + "[" * 5000 + "]" * 5000, "nests at most"),
        ("json", "[" * 100_000, "nests at most"),
        ("toml", "a = " + "[" * 100_000, "nests at most"),
        (
            "yaml",
            "a0: &a0 [1, 2]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "aliases expand",
        ),
        ("yaml", YAML_SPEC.replace("decispec: 1", "decispec: 2"), "reads format version 1"),
        ("yaml", YAML_SPEC + "table: {scores: {label}}", "a template"),
        ("yaml", YAML_SPEC.replace("[no, 010, 1.10, null, 3]", "{file: absent.txt}"), "cannot open"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_refused_with_its_place(tmp_path, suffix, text, message):
    (finding,) = findings(written(tmp_path, text, suffix))
    assert message in finding.message
    assert finding.line


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    assert "at most 32 MiB" in findings(written(tmp_path, " " * (33 << 20)))[0].message


def test_anchors_and_merges_work(tmp_path):
    text = YAML_SPEC + "batch:\n- &cap {kind: capacity, action: no, max: 1}\n- {<<: *cap, action: 010}\n"
    assert [(limit.action, limit.max) for limit in decispec.load(written(tmp_path, text)).batch] == [
        ("no", 1),
        ("010", 1),
    ]


@pytest.mark.parametrize(
    "cell",
    ["__import__('os').getcwd()", "amount ** 9", "amount.real", "[1][0]", "1/0", "nan", "rate", True, None, "min(1)"],
)
def test_cells_outside_the_arithmetic_are_refused(cell):
    loss = BASE["loss"] | {"values": [[0, cell], [1, 0]]}
    assert [finding.path for finding in findings(BASE | {"loss": loss, "inputs": ["amount"]})] == ["loss.values[0][1]"]


@pytest.mark.parametrize(
    ("edges", "labels", "message"),
    [
        ([["r", "a"], ["x", "y"], ["y", "x"]], ["a"], "cycle through 'y', 'x'"),
        ([["r", "a"], ["s", "b"]], ["a", "b"], "2 roots: 'r', 's'"),
        ([["r", "a"], ["r", "m"], ["m", "a"]], ["a"], "'a' has two parents, 'r' and 'm'"),
        ([["r", "a"], ["r", "b"]], ["a"], "no score column: 'b'"),
        ([["r", "a"]], ["a", "r"], "'r' is an inner node"),
        ({"r": ["a"], "s": None}, ["a"], "2 roots"),
        (["r/a", "s"], ["r/a"], "2 roots"),
    ],
)
def test_what_is_no_tree_is_named(edges, labels, message):
    assert message in findings(hierarchy(edges, labels))[0].message


def test_a_name_may_recur_in_paths():
    paths = ["all/ship/vessel", "all/body/vessel", "all/cat"]
    names = decispec.Decoder(hierarchy(paths, [*paths[:2], "cat"])).names
    assert names == [*paths[:2], "cat", "all", "all/ship", "all/body"]


def test_a_nested_mapping_may_be_deep():
    nested = "leaf"
    for depth in range(10_000):
        nested = {f"n{depth}": nested}
    assert max(decispec.load(hierarchy(nested, ["leaf"])).output.taxonomy.depth) == 10_000


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_spec_survives_every_round_trip_and_fits_the_schema(path):
    spec = decispec.load(path)
    assert decispec.load(json.loads(spec.model_dump_json())) == spec == pickle.loads(pickle.dumps(spec))
    jsonschema.validate(YAML(typ="safe").load(path), type(spec).model_json_schema())
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        spec.ties = "last"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_any_value_anywhere_gives_findings_and_no_exception(path):
    whole = json.loads(decispec.load(path).model_dump_json())

    def places(node, keys=()):
        yield keys
        for key in node if isinstance(node, dict) else range(min(len(node), 2)) if isinstance(node, list) else ():
            yield from places(node[key], (*keys, key))

    for keys in list(places(whole))[1:]:
        for junk in (None, "x", -1, [], {}, [[]], {"file": 3}, {1: 2}, float("nan"), True):
            parent = document = copy.deepcopy(whole)
            for key in keys[:-1]:
                parent = parent[key]
            parent[keys[-1]] = junk
            before = repr(document)
            try:
                decispec.load(document)
            except decispec.SpecError:
                report = decispec.check(document)
                assert not report.ok and all(finding.hint for finding in report.findings), (keys, junk)
            assert repr(document) == before


@pytest.mark.parametrize("regex", ["a b* | c", "(a | b c)+ a?", "(a? b*)* c .", "a+ (b | c?) (. .)*"])
def test_patterns_match_as_regular_expressions_do(regex):
    for word in ("".join(letters) for n in range(1, 6) for letters in product("abc", repeat=n)):
        assert compile_pattern(regex).matches(word) == bool(re.fullmatch(regex.replace(" ", ""), word))


@pytest.mark.parametrize("regex", ["(a", "a)", "* a", "a |", '"a', "(" * 99 + "a" + ")" * 99])
def test_a_malformed_pattern_is_refused(regex):
    output = {"kind": "sequence", "labels": ["a"], "constraints": [{"kind": "pattern", "regex": regex}]}
    (finding,) = findings(BASE | {"output": output, "loss": {"kind": "hamming"}})
    assert finding.path == "output.constraints[0].regex"


@pytest.mark.parametrize("padding", [0, 200_000])
@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (" [nmod:poss, why?]", ("nmod:poss", "why?")),
        ("\t[a,\tb]\t# tabs", ("a", "b")),
        (' ["\\ud83d\\ude00", b]', ("😀", "b")),
    ],
)
def test_yaml_reads_alike_at_any_size(tmp_path, written, labels, padding):
    path = tmp_path / "spec.yaml"
    path.write_text(YAML_SPEC.replace(" [no, 010, 1.10, null, 3]", written) + "#" * padding, "utf-8")
    assert decispec.load(path).output.labels == labels


def test_a_syntax_error_is_placed_past_what_only_one_parser_takes(tmp_path):
    for first in ("a: [x:y]", "a:\tx"):
        assert findings(written(tmp_path, f"{first}\nb: 1\nc: d: e\n"))[0].line == 3


@pytest.mark.parametrize("tags", ["B-X I-X B-X O B-Y", "I-X I-X B-X O I-Y", "B-X E-X S-X O S-Y", "B-X L-X U-X O U-Y"])
def test_spans_in_each_scheme(tags):
    assert decispec.spans(tags.split()) == [("X", 0, 2), ("X", 2, 3), ("Y", 4, 5)]


@pytest.mark.parametrize("tags", [[1, 2], [None], [["B-X"]], [b"O"], ["PER"]])
def test_spans_names_what_is_no_tag(tags):
    with pytest.raises(ValueError, match=r"position 1: .* is not a tag"):
        decispec.spans(["O", *tags])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_half_a_surrogate_pair_in_any_text_is_refused(tmp_path, path):
    text = decispec.load(path).model_dump_json()
    strings = {found[0]: found.end() - 1 for found in re.finditer(r'"[^"]*"', text)}
    for string, end in list(strings.items())[:60]:
        report = decispec.check(written(tmp_path, f"{text[:end]}\\ud800{text[end:]}", "json"))
        assert str(report).encode().splitlines()[-1].startswith(b"rejected"), string


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_a_whole_surrogate_pair_is_one_character(tmp_path, suffix):
    spec = BASE | {"output": {"kind": "choice", "labels": ["😀", "b"]}}
    spec["loss"] = BASE["loss"] | {"values": {"😀": [0, 1], "b": [1, 0]}}
    assert decispec.load(written(tmp_path, json.dumps(spec), suffix)) == decispec.load(spec)


def test_a_changed_copy_decides_by_its_own_costs():
    spec = decispec.Decoder(BASE).spec
    changed = spec.model_copy(update={"loss": models.Matrix(kind="matrix", rows="actions", values=[[0, 9], [1, 0]])})
    assert [decispec.Decoder(each).decode([[0.7, 0.3]]).outputs for each in (spec, changed)] == [["a"], ["b"]]


def test_a_capacity_that_contradicts_itself_is_refused():
    (finding,) = findings(BASE | {"batch": [{"kind": "capacity", "action": "a", "min": 3, "max": 2}]})
    assert finding.path == "batch[0].min"
