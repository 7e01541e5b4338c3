"""Score files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import decispec

CLEAN = "id,p_good,p_bad\n007,0.875,0.125\nNA,0.25,0.75\nZoë,0.75,0.25\n"
DECIDED = (
    "id,decision,expected_loss,status\n007,approve,0.625,optimal\nNA,decline,0.25,optimal\nZoë,decline,0.75,optimal\n"
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [["007", 0.875, 0.125], ["NA", 0.25, 0.75], ["Zoë", 0.75, 0.25]]
OBJECTS = [dict(zip(["id", "p_good", "p_bad"], row, strict=True)) for row in ROWS]


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


FORMS = {
    "clean.csv": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "decimal_commas.csv": GERMAN,
    "quoted_decimal_commas.csv": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "percentages.csv": "id,p_good,p_bad\n007,87.5%,12.5%\nNA,25%,75%\nZoë,75 %,25 %\n",
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf16_without_bom.csv": CLEAN.encode("utf-16-le"),
    "windows.csv": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "sep_line.csv": "sep=;\n" + GERMAN,
    "title.csv": "Scores, third run\n\n" + CLEAN,
    "padded_title.csv": "Scores;;\n;;\n" + GERMAN,
    "empty_rows.csv": "\n" + CLEAN.replace("\nNA", "\n\n,,\n  \nNA") + ",,\n",
    "index.csv": pd.DataFrame(OBJECTS).to_csv(),
    "header_case.csv": CLEAN.replace("id,p_good,p_bad", "ID, P Good ,p_BAD"),
    "spaces.csv": CLEAN.replace(",", ", "),
    "extra_columns.csv": pd.DataFrame(OBJECTS).assign(note='a, "b"\nc, d').iloc[:, ::-1].to_csv(index=False),
    "zipped.csv.gz": gzip.compress(GERMAN.encode()),
    "lines.jsonl": "\n".join(map(json.dumps, OBJECTS)),
    "zipped.jsonl.gz": gzip.compress("\n".join(map(json.dumps, OBJECTS)).encode()),
    "array.json": json.dumps(OBJECTS),
    "array.jsonl": json.dumps(OBJECTS, indent=2),
    "one_line_array.jsonl": json.dumps(OBJECTS),
    "book.xlsx": workbook([["Notes"]], [["Scores"], [], ["id", "p_good", "p_bad"], *ROWS]),
    "table.parquet": pd.DataFrame(OBJECTS).to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_decisions(cli, write, loans, name):
    assert cli("decode", "loans.json", write(name, FORMS[name])).out == DECIDED


FAULTS = {
    "empty": ("", "bad.csv: the file is empty"),
    "word": (CLEAN.replace("0.25,0.75", "n/a,0.75"), "bad.csv:3: column 'p_good': 'n/a' is not a number"),
    "blank": (CLEAN.replace("0.25,0.75", ",0.75"), "bad.csv:3: column 'p_good': the cell is empty"),
    "line_after_title": ("Title\n\n" + CLEAN + "\nx,0.5,0.9\n", "bad.csv:8: "),
    "short_row": (CLEAN + "x,0.5\n", "bad.csv:5: this row has 2 cells and the header has 3"),
    "bare_decimal_commas": (CLEAN.replace(".", ","), "decimal comma"),
    "mixed_marks": (GERMAN + "x;0.5;0.5\n", "bad.csv:5: column 'p_good': '0.5' does not use the decimal mark ','"),
    "ambiguous": ("id;p_good;p_bad\nx;1,000;0\n", "'1,000' is ambiguous"),
    "open_quote": (CLEAN + '"x,0.5,0.5\ny,0.5,0.5\n', "bad.csv:5: not a table"),
    "stray_quotes": (CLEAN + '",0.5,0.5\ny,0.5,0.5\n",0.5,0.5\n', "bad.csv:5: a quotation mark joins this row"),
    "totals": (CLEAN + "Total,1.875,1.125\n", "bad.csv:5: this row holds the totals"),
    "missing_column": (CLEAN.replace("p_", "q_"), "bad.csv: no column 'p_good', 'p_bad'"),
    "one_column": ("id,p_bad\nx,0.5\n", "add `positive: bad`"),
    "column_twice": ("p_good,p_bad,p_bad\n0.5,0.5,0.1\n", "2 columns could be 'p_bad'"),
    "cut_gzip": (gzip.compress(CLEAN.encode())[:-12], "damaged"),
    "old_excel": (b"\xd0\xcf\x11\xe0" + bytes(60), "old Excel workbook"),
    "cut_workbook": (FORMS["book.xlsx"][:200], "not a readable .xlsx"),
    "cut_parquet": (FORMS["table.parquet"][:200], "not a readable Parquet"),
    "cut_json": (FORMS["lines.jsonl"][:-4], "bad.csv:3: not JSON"),
    "surrogate": (json.dumps(OBJECTS[0] | {"id": "\ud800"}), "half of a surrogate pair"),
    "lists_as_ids": (pd.DataFrame([OBJECTS[0] | {"id": [1]}]).to_parquet(), "not text or numbers"),
    "noise": (np.random.default_rng(0).bytes(500), "bad.csv"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_is_rejected_with_its_place_and_cause(cli, write, loans, fault):
    content, message = FAULTS[fault]
    outcome = cli("decode", "loans.json", write("bad.csv", content))
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_an_id_that_only_reads_total_is_a_row(cli, write, loans):
    assert cli("decode", "loans.json", write("s.csv", CLEAN + "total,0.5,0.5\n")).column("id")[-1] == "total"


def test_a_header_alone_gives_a_header_alone(cli, write, loans):
    assert cli("decode", "loans.json", write("s.csv", "id,p_good,p_bad\n")).out == "id,decision,expected_loss,status\n"


def test_an_irregular_row_far_down_loses_and_doubles_nothing(cli, write, loans):
    lines = [f"{i:0200},0.5,0.5" for i in range(12_000)]
    lines[11_000] += ","
    outcome = cli("decode", "loans.json", write("s.csv", "id,p_good,p_bad\n" + "\n".join(lines)))
    assert list(map(int, outcome.column("id"))) == list(range(12_000))


def one_hot_choice(write, labels):
    spec = {"decispec": 1, "scores": {"kind": "probabilities"}, "output": {"kind": "choice", "labels": labels}}
    write("spec.json", spec | {"loss": {"kind": "zero_one"}})
    table = pd.DataFrame(np.eye(len(labels)), columns=labels).assign(id=labels, truth=labels)
    return write("s.csv", table.to_csv(index=False))


def test_ids_and_labels_stay_as_typed(cli, write):
    labels = ["NA", "null", "007", "7", "1.10", "1.1", "no", "-1", "+2", "1e3", 'a,"b"']
    outcome = cli("decode", "spec.json", one_hot_choice(write, labels))
    assert outcome.column("id") == outcome.column("decision") == labels
    assert cli("evaluate", "spec.json", "s.csv", "--format", "json").json["rules"][0]["realised"] == 0


def test_formulas_are_guarded_in_csv_only(cli, write):
    labels = ["=1+1", "@SUM(A1)", "+cmd", "-x"]
    outcome = cli("decode", "spec.json", one_hot_choice(write, labels))
    assert outcome.column("id") == outcome.column("decision") == ["'" + label for label in labels]
    cli("decode", "spec.json", "s.csv", "-o", "out.jsonl")
    assert [json.loads(line)["decision"] for line in Path("out.jsonl").read_text().splitlines()] == labels


def test_a_truth_with_separate_accents_is_its_label(cli, write):
    one_hot_choice(write, ["café", "tea"])
    write("s.csv", "café,tea,truth\n0.9,0.1,cafe\u0301\n0.9,0.1, tea\n")
    assert cli("evaluate", "spec.json", "s.csv", "--format", "json").json["rules"][0]["realised"] == 0.5


def test_inputs_are_read_with_grouped_digits(cli, write, loans):
    loss = loans["loss"] | {"values": [[0, "amount"], [1e9, 1e9]]}
    write("spec.json", loans | {"inputs": ["amount"], "loss": loss})
    write("s.csv", "p_good;p_bad;amount\n0,5;0,5;1.500\n0,5;0,5;2.000,50 €\n")
    assert cli("decode", "spec.json", "s.csv").column("expected_loss") == ["750", "1000.25"]


def test_npy_and_npz(cli, write, loans):
    scores = np.array([[0.875, 0.125], [0.25, 0.75]], np.float32)
    np.save("s.npy", np.asfortranarray(scores))
    np.savez("s.npz", scores=scores, id=["x", "y"], truth=["bad", "bad"])
    assert cli("decode", "loans.json", "s.npy", "--chunk-rows", 1).column("id") == ["0", "1"]
    assert cli("decode", "loans.json", "s.npy").column("decision") == ["approve", "decline"]
    assert cli("decode", "loans.json", "s.npz").column("id") == ["x", "y"]
    for arguments in (["s.npz"], ["s.npy", "--truth", write("truth.txt", "bad\nbad\n")]):
        assert cli("evaluate", "loans.json", *arguments, "--format", "json").json["rules"][0]["realised"] == 2.5


def test_padding_in_an_npz_is_not_read(cli, tagger):
    scores = np.array([[[0, 9, 0], [0, 0, 9]], [[9, 0, 0], [np.nan] * 3]])
    np.savez("s.npz", scores=scores, lengths=[2, 1])
    assert cli("decode", "tagger.json", "s.npz").column("decision") == ['["B-X", "I-X"]', '["O"]']


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"scores": np.array([{}], object)}, "Python objects"),
        ({"scores": np.ones((2, 3))}, "(2, 3)"),
        ({"scores": np.float64(1)}, "one number"),
        ({"a": np.eye(2), "b": np.eye(2)}, "no key 'scores'"),
        ({"scores": np.eye(2), "id": np.arange(3)}, "the id has shape (3,)"),
        ({"scores": np.eye(2), "id": np.zeros(2, complex)}, "not text or numbers"),
        ({"scores": np.array([[1, 0], [1, 1]])}, "s.npz, row 1"),
    ],
)
def test_bad_arrays(cli, loans, arrays, message):
    np.savez("s.npz", **arrays)
    outcome = cli("decode", "loans.json", "s.npz", "--chunk-rows", 1)
    assert outcome.status == 1
    assert message in outcome.err


def test_a_folder_of_parquet_is_read_in_natural_order(cli, write, loans):
    Path("parts").mkdir()
    for number, row in zip((1, 2, 10), OBJECTS, strict=True):
        pd.DataFrame([row]).to_parquet(f"parts/part.{number}.parquet")
    write("parts/_SUCCESS", "")
    assert cli("decode", "loans.json", "parts").out == DECIDED
    assert cli("decode", "loans.json", "parts", "-o", "parts/out.parquet").status == 2


def test_one_cell_may_hold_a_large_tree(cli, write):
    spec = {"decispec": 1, "scores": {"kind": "utilities"}, "output": {"kind": "tree", "roots": "many"}}
    scores = np.random.default_rng(0).normal(size=(1, 100, 100))
    write("s.csv", f'id,scores\nx,"{scores[0].tolist()}"\n')
    (decision,) = cli("decode", write("spec.json", spec), "s.csv").column("decision")
    assert json.loads(decision) == decispec.Decoder(spec).decode(scores).outputs[0]


@pytest.mark.parametrize("chunk_rows", [1, 5, 1000])
@pytest.mark.parametrize("is_scattered", [False, True])
def test_a_long_table_gives_whole_sequences(cli, tagger, words, chunk_rows, is_scattered):
    sentences = {name: rows[["O", "B-X", "I-X"]].to_numpy() for name, rows in words.groupby("id")}
    expected = dict(zip(sentences, decispec.Decoder(tagger).decode(list(sentences.values())).outputs, strict=True))
    table = words.sample(frac=1, random_state=0) if is_scattered else words
    table.to_csv("words.csv")
    outcome = cli("decode", "tagger.json", "words.csv", "--chunk-rows", chunk_rows)
    assert [(row["id"], json.loads(row["decision"])) for row in outcome.rows] == [
        (name, expected[name]) for name in table["id"].unique()
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,0,1,0,0\na,2,1,0,0", "words.csv:3: position 2 of 'a' follows a gap"),
        ("a,0,1,0,0\nb,0,1,0,0\na,0,1,0,0", "words.csv:4: position 0 of 'a' is given twice"),
        ("a,0,1,0,0\na,x,1,0,0", "words.csv:3: column 'position': 'x' is not a number"),
        ("a,0,1,0,0\n,1,1,0,0", "words.csv:3: the id is empty"),
        ("a,0,1,0,0\na,1,1,?,0", "words.csv:3 (id a): column 'B-X': '?' is not a number"),
    ],
)
def test_faults_in_a_long_table(cli, write, tagger, rows, message):
    outcome = cli("decode", "tagger.json", write("words.csv", "id,position,O,B-X,I-X\n" + rows))
    assert outcome.status == 1
    assert message in outcome.err


def test_bare_quotation_marks_among_words_do_not_swallow_rows(cli, write, tagger):
    rows = "".join(f"a\t{word}\t1.5\t0.5\t0.5\n" for word in ["He", '"', "ran", '"'])
    outcome = cli("decode", "tagger.json", write("words.tsv", "id\tword\tO\tB-X\tI-X\n" + rows))
    assert outcome.status == 1
    assert "words.tsv:3: a quotation mark" in outcome.err


@pytest.mark.parametrize(("delimiter", "mark", "quote"), [(",", ".", ""), (";", ",", ""), (",", ",", '"')])
def test_a_table_with_more_columns_than_rows(cli, write, delimiter, mark, quote):
    labels = [f"c{i}" for i in range(600)]
    output = {"kind": "choice", "labels": labels}
    spec = {"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": "zero_one"}}
    logits = np.random.default_rng(0).normal(size=(3, 600))
    rows = [labels[::-1], *([str(cell).replace(".", mark) for cell in row[::-1]] for row in logits)]

    def decoded():
        Path("wide.csv").write_text("".join(delimiter.join(quote + x + quote for x in row) + "\n" for row in rows))
        return cli("decode", write("wide.json", spec), "wide.csv", "-o", "out.csv")

    decoded()
    assert pd.read_csv("out.csv")["decision"].tolist() == [labels[at] for at in logits.argmax(1)]
    rows[2][0] = "oops"
    assert "wide.csv:3: column 'c599': 'oops' is not a number" in decoded().err
