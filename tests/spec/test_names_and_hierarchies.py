"""Labels by id, and hierarchies as they are published."""

import json
import pickle
import random

import pytest

import decispec

TREE = {("life", "plant"), ("life", "bird"), ("plant", "fern"), ("bird", "wren"), ("bird", "owl")}
LEAVES = ["fern", "wren", "owl"]


def load(**output):
    return decispec.load({"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": "zero_one"}})


def hierarchy(edges, labels, **more):
    return load(kind="hierarchy", edges=edges, labels=labels, predict="leaf", **more)


@pytest.fixture
def file(tmp_path):
    def write(content, name="file.txt"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return {"file": str(tmp_path / name)}

    return write


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ({"1": ["n02", "owl"], "0": ["n01", "wren"]}, ("wren", "owl")),
        ({"1": "owl", "0": "wren"}, ("wren", "owl")),
        ({"owl": 1, "wren": 0}, ("wren", "owl")),
        ({"0": 1, "1": 2, "2": 0}, ("2", "0", "1")),
        ({"0": "1", "1": "2", "2": "0"}, ("1", "2", "0")),
        ({"id2label": {"0": "crane", "1": "owl", "2": "crane"}}, ("crane (0)", "owl", "crane (2)")),
        (["crane", "owl", "crane"], ("crane (0)", "owl", "crane (2)")),
    ],
)
def test_labels_from_json(file, content, labels):
    assert load(kind="choice", labels=file(content, "classes.json")).output.labels == labels


def test_notes_above_a_label_list(file):
    assert load(kind="choice", labels=file("# Version: 3\n\n#\n#tag\n# of rooms\n")).output.labels == (
        "#",
        "#tag",
        "# of rooms",
    )
    for first in ("# my labels", "```text"):
        with pytest.raises(decispec.SpecError, match=r"txt:1: .* may be a remark or a label"):
            load(kind="choice", labels=file(f"{first}\na\nb\n"))


def test_labels_by_id_in_a_spec():
    spec = hierarchy(["all/owl", "all/wren"], {1: "owl", 0: "wren"})
    assert spec.output.labels == ("wren", "owl")
    assert load(kind="tree", roots="one", labels={"obj": 1, "nsubj": 0}).output.labels == ("nsubj", "obj")


@pytest.mark.parametrize(
    ("labels", "message"),
    [({1: "a", 2: "b"}, "ids 0, 1, 2"), ({0: 1, 1: 2, 2: 0}, "either side"), (["a", "a"], "twice")],
)
def test_labels_that_leave_a_doubt(labels, message):
    with pytest.raises(decispec.SpecError, match=message):
        load(kind="choice", labels=labels)


def test_actions_of_one_name_are_still_refused(file):
    with pytest.raises(decispec.SpecError, match="twice"):
        load(kind="choice", labels=["a", "b"], actions=file("a\nb\na\n"))


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " ", "   "])
@pytest.mark.parametrize("header", [None, "{}", "#{}", "# {}", "other names"])
@pytest.mark.parametrize("step", [1, -1])
def test_edge_lists(file, delimiter, header, step):
    rows = [delimiter.join(edge[::step]) for edge in sorted(TREE)]
    random.Random(0).shuffle(rows)
    if header == "other names":
        rows.insert(0, delimiter.join(["from", "to"]))
    elif header:
        rows.insert(0, header.format(delimiter.join(["parent", "child"][::step])))
    for comments in ([], ["# Each line has a parent and a child", ""]):
        assert set(hierarchy(file("\n".join([*comments, *rows, *comments])), LEAVES).output.edges) == TREE


@pytest.mark.parametrize(
    ("text", "labels", "edges"),
    [
        ("/m/0 /m/1\n/m/0 /m/2\n", ["/m/1", "/m/2"], [("/m/0", "/m/1"), ("/m/0", "/m/2")]),
        ("all,A/V\nall,sea lion\n", ["A/V", "sea lion"], [("all", "A/V"), ("all", "sea lion")]),
        ("all/sea lion\nall/lion\n", ["sea lion", "lion"], [("all", "sea lion"), ("all", "lion")]),
        (
            '"parent" "child"\n"1" "all" "sea lion"\n"2" "all" "b"',
            ["sea lion", "b"],
            [("all", "sea lion"), ("all", "b")],
        ),
        ("parent,child\n#all,#a\n#all,b\n", ["#a", "b"], [("#all", "#a"), ("#all", "b")]),
        ("#,parent,child\n1,all,a\n2,all,b\n", ["a", "b"], [("all", "a"), ("all", "b")]),
        ("all > parent > child\n", ["child"], [("all", "all > parent"), ("all > parent", "child")]),
        ("top all\n# parent child\nall a\n", ["a"], [("top", "all"), ("all", "a")]),
        ("0 1\n0 2\n", ["1", "2"], [("0", "1"), ("0", "2")]),
        ('all > "12 inch\nall > a, b\n', ['"12 inch', "a, b"], [("all", '"12 inch'), ("all", "a, b")]),
        ("all/age > 60\nall/young\n", ["age > 60", "young"], [("all", "age > 60"), ("all", "young")]),
    ],
)
def test_names_that_look_like_syntax(file, text, labels, edges):
    assert list(hierarchy(file(text), labels).output.edges) == edges


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fern bird\nbird wren\nbird owl\n", "both columns hold some"),
        ("a b\na c\n", "no cell is a label"),
        ("life fern\nlife sea wren\nlife owl\n", "file.txt:2: a table of more than two columns"),
        ("parent child\nlife fern\nlife sea wren\n", "file.txt:3: expected 2 cells"),
        ("", "found nothing"),
    ],
)
def test_an_edge_list_in_doubt_is_refused(file, text, message):
    with pytest.raises(decispec.SpecError, match=message):
        hierarchy(file(text), LEAVES)


def test_paths_with_arrows_comments_and_several_tops(file):
    edges = file("# Version 3\nHome\nHome > A/V\nHome  >  Pots, Pans\n# more\nToys > Home\nGifts\n")
    labels = ["Home > A/V", "Pots, Pans", "Toys > Home", "Gifts"]
    tops = {("All", top) for top in ("Home", "Toys", "Gifts")}
    below = {("Home", "Home > A/V"), ("Home", "Pots, Pans"), ("Toys", "Toys > Home")}
    assert set(hierarchy(edges, labels, root="All").output.edges) == tops | below
    with pytest.raises(decispec.SpecError, match=r"3 roots.*add `root: NAME`"):
        hierarchy(edges, labels)


@pytest.mark.parametrize(
    "edges",
    [
        [["plant", "fern"], ["bird", "wren"], ["bird", "owl"]],
        {"plant": ["fern"], "bird": ["wren", "owl"]},
        ["plant/fern", "bird/wren", "bird/owl"],
        "plant fern\nbird wren\nbird owl",
    ],
)
def test_a_root_goes_above_any_form_and_is_added_once(file, edges):
    edges = file(edges) if isinstance(edges, str) else edges
    spec = hierarchy(edges, LEAVES, root="life")
    assert set(spec.output.edges) == TREE
    assert decispec.load(json.loads(spec.model_dump_json())) == spec == pickle.loads(pickle.dumps(spec))
    with pytest.raises(decispec.SpecError, match="'bird' is a node of the hierarchy already"):
        hierarchy(edges, LEAVES, root="bird")


def test_a_top_may_be_a_leaf(file):
    for edges in ({"bird": ["owl"], "fern": None}, file("parent,child\n,bird\nbird,owl\n,fern\n")):
        found = hierarchy(edges, ["owl", "fern"], root="life").output.edges
        assert set(found) == {("life", "bird"), ("life", "fern"), ("bird", "owl")}
