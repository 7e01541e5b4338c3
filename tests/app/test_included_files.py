"""Cost tables, label lists, hierarchies and specs as people save them."""

import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pytest

import decispec

COSTS = [["", "good", "bad"], ["approve", 0, 1500.5], ["révise", 0.25, 0]]
LABELS = [["NA"], ["007"], ["café, noir"]]
EDGES = [["parent", "child"], ["all", "NA"], ["all", "café"], ["NA", "007"], ["NA", "null"]]


def text(rows, delimiter=",", end="\n"):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator=end).writerows(rows)
    return file.getvalue()


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


FORMS = {
    "clean.csv": text,
    "bom.csv": lambda rows: text(rows).encode("utf-8-sig"),
    "utf16.csv": lambda rows: text(rows, "\t").encode("utf-16"),
    "windows.csv": lambda rows: text(rows, ";", "\r\n").replace(".", ",").encode("cp1252"),
    "cr.csv": lambda rows: text(rows, end="\r"),
    "sep.csv": lambda rows: "sep=;\n" + text(rows, ";"),
    "empty_rows.csv": lambda rows: text([[], rows[0], ["", ""], *rows[1:], []]),
    "zipped.csv.gz": lambda rows: gzip.compress(text(rows).encode()),
    "book.xlsx": workbook,
}
TABLE_FORMS = FORMS | {
    "title.csv": lambda rows: text([["Agreed in May"], [], *rows]),
    "index.csv": lambda rows: text([[i - 1 if i else "", *row] for i, row in enumerate(rows)]),
    "header_case.csv": lambda rows: text([[f" {name.upper()} " for name in rows[0]], *rows[1:]]),
    "remarks.csv": lambda rows: text([[*row, "see above" if i else "remark"] for i, row in enumerate(rows)]),
    "reversed.csv": lambda rows: text([row[::-1] for row in rows]),
    "separate_accents.csv": lambda rows: text(rows).replace("é", "e\u0301"),
}


def load(output, loss=None):
    loss = loss or {"kind": "zero_one"}
    return decispec.load({"decispec": 1, "scores": {"kind": "probabilities"}, "output": output, "loss": loss})


def costs(path, labels=("good", "bad"), actions=("approve", "révise")):
    output = {"kind": "choice", "labels": list(labels), "actions": list(actions)}
    return load(output, {"kind": "matrix", "rows": "actions", "values": {"file": path}}).cells


def labels(path):
    return load({"kind": "choice", "labels": {"file": path}}).output.labels


def edges(path):
    output = {"kind": "hierarchy", "edges": {"file": path}, "labels": ["007", "null", "café"], "predict": "node"}
    return [list(edge) for edge in load(output).output.edges]


@pytest.mark.parametrize("name", TABLE_FORMS)
def test_cost_tables(write, name):
    assert costs(write(name, TABLE_FORMS[name](COSTS))) == [[0, 1500.5], [0.25, 0]]


@pytest.mark.parametrize("name", TABLE_FORMS)
def test_hierarchies(write, name):
    assert edges(write(name, TABLE_FORMS[name](EDGES))) == EDGES[1:]


@pytest.mark.parametrize("name", FORMS)
def test_label_lists(write, name):
    assert labels(write(name, FORMS[name](LABELS))) == ("NA", "007", "café, noir")


def test_a_label_that_may_be_a_title_is_noted(write, caplog):
    assert labels(write("l.txt", "Trees\n\nash\nelm\n")) == ("Trees", "ash", "elm")
    assert "'Trees' is set off like a title" in caplog.text


def test_a_text_file_has_a_whole_label_on_each_line(write):
    assert labels(write("labels.txt", 'tench, Tinca\r\n\r\n"\r\n1.10'.encode("utf-16"))) == (
        "tench, Tinca",
        '"',
        "1.10",
    )


def test_labels_from_a_hugging_face_config_are_in_the_order_of_their_ids(write):
    id2label = {str(i): f"L{i}" for i in sorted(range(12), key=str)}
    assert labels(write("config.json", {"id2label": id2label})) == tuple(f"L{i}" for i in range(12))


def test_costs_in_a_spreadsheets_dress(write):
    table = ',good,bad\napprove,(2.50),"$1,500.50"\nrévise,25%,\u22121\n'
    assert costs(write("costs.csv", table)) == [[-2.5, 1500.5], [0.25, -1]]


@pytest.mark.parametrize("corner", ["", "action"])
def test_names_that_are_numbers(write, corner):
    assert costs(write("costs.csv", f"{corner},0,1\n1,1,0\n0,0,5\n"), "01", "01") == [[0, 5], [1, 0]]


@pytest.mark.parametrize(
    ("reader", "name", "content", "message"),
    [
        (costs, "c.csv", ";good;bad\napprove;0;1.500\nrévise;1;0", "c.csv:2: '1.500' is ambiguous"),
        (costs, "c.csv", ";good;bad\napprove;0;1,500\nrévise;1;0", "c.csv:2: '1,500' is ambiguous"),
        (costs, "c.csv", ",good,bad\napprove,0,1\napprove,1,0", "'approve' is given twice"),
        (costs, "c.csv", ",good,bad\n,EUR,EUR\napprove,0,1\nrévise,1,0", "c.csv:2: this row has no name"),
        (costs, "c.csv", ",good,bad\napprove,0,\nrévise,1,0", "no entry for the label 'bad'"),
        (labels, "l.csv", "0,a\n1,b\n", "l.csv:1: expected one label a line"),
        (labels, "config.json", '{"id2label": {"0": "a", "2": "b"}}', "ids 0, 1, 2"),
        (edges, "e.csv", "from,to\na,b\n", "needs the header `parent,child`"),
        (edges, "e.csv", "parent,child\na,\n", "e.csv:2: the child is missing"),
    ],
)
def test_faults_are_named(write, reader, name, content, message):
    with pytest.raises(decispec.SpecError) as caught:
        reader(write(name, content))
    assert message in str(caught.value)


def test_paths_are_relative_to_the_spec(write, loans):
    Path("specs").mkdir()
    write("specs/spec.json", loans | {"output": loans["output"] | {"labels": {"file": "labels.txt"}}})
    write("labels.txt", "good\nbad\n")
    with pytest.raises(decispec.SpecError, match="cannot open"):
        decispec.load("specs/spec.json")
    Path("labels.txt").rename("specs/labels.txt")
    assert decispec.load("specs/spec.json").output.labels == ("good", "bad")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["spec.yaml", "spec.json"])
def test_specs_saved_on_windows(write, loans, name, encoding):
    content = json.dumps(loans | {"name": "crédit"}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert decispec.load(write(name, content.encode(encoding))).name == "crédit"


def test_paths_with_accents_stored_apart(write):
    edges = {"file": write("paths.txt", "all > a\nall > the\u0301\n")}
    output = {"kind": "hierarchy", "predict": "leaf", "labels": ["a", "th\u00e9"], "edges": edges}
    spec = {"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": "tree_distance"}}
    assert decispec.Decoder(decispec.load(write("spec.json", spec))).decode([[0, 1]]).outputs == ["th\u00e9"]


@pytest.mark.parametrize(
    "content",
    [
        "- no\n- 1.10\n",
        "1: 1.10\n0: no\n",
        "nc: 2\nnames:\n  0: no\n  1: 1.10\n",
        "{0: 'no',\n 1: '1.10'}",
        "no\n1.10\n",
    ],
)
def test_labels_in_yaml(write, loans, content):
    output = {"kind": "choice", "labels": {"file": write("labels.yaml", content)}}
    assert decispec.Decoder(loans | {"output": output, "loss": {"kind": "zero_one"}}).names == ["no", "1.10"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("labels.json", '{"0": "good", "1": "fair", "1": "bad"}', "the key '1' is repeated"),
        ("labels.yaml", "0: good\n1: fair\n1: bad\n", "the key '1' is repeated"),
        ("labels.txt", "1: bad\n0: good\n", "numbered, and not in that order"),
        ("labels.tsv", "bad\t1\ngood\t0\n", "numbered, and not in that order"),
        ("labels.txt", "{0: 'good',\n 1: 'bad'}\n", "a printed list or mapping"),
        ("labels.txt", '["good",\n"bad"]\n', "a printed list or mapping"),
    ],
)
def test_labels_that_would_be_misread_are_refused(write, loans, name, content, cause):
    with pytest.raises(decispec.SpecError, match=cause):
        decispec.load(loans | {"output": loans["output"] | {"labels": {"file": write(name, content)}}})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tree.yaml", "A:\n  - x\n  - y\n"),
        ("tree.json", '{"A": {"x": null, "y": null}}'),
        ("tree.json", '["A > x", "A > y"]'),
    ],
)
def test_a_hierarchy_in_yaml_or_json(write, loans, name, content):
    output = {"kind": "hierarchy", "predict": "node", "labels": ["x", "y"], "edges": {"file": write(name, content)}}
    assert decispec.Decoder(loans | {"output": output, "loss": {"kind": "zero_one"}}).names == ["x", "y", "A"]


def test_a_hierarchy_that_cannot_be_read_is_one_fault(loans):
    output = {"kind": "hierarchy", "predict": "node", "labels": ["x", "y"], "edges": {"file": "absent.txt"}}
    with pytest.raises(decispec.SpecError, match="cannot open") as raised:
        decispec.load(loans | {"output": output, "loss": {"kind": "zero_one"}})
    assert len(raised.value.findings) == 1
