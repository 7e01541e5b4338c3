"""No row of scores is taken for a header, and no header for a row."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import decispec


def choice(labels, table=None, kind="probabilities", **scores):
    output = {"kind": "choice", "labels": list(labels)}
    spec = {"decispec": 1, "scores": {"kind": kind, **scores}, "output": output, "loss": {"kind": "zero_one"}}
    return spec | {"table": table or {}}


@pytest.fixture
def decode(cli, write):
    return lambda spec, content, *options: cli("decode", write("spec.json", spec), write("s.csv", content), *options)


AB, ONE = choice("ab"), choice("ab", positive="b")
READ = {
    "no_header": (AB, "0.9,0.1\n0.2,0.8\n", "ab"),
    "one_row": (AB, "0.1,0.9", "b"),
    "one_column": (ONE, "0.9\n0.2\n1\n0\n", "baba"),
    "decimal_commas": (ONE, "0,9\n0,2\n", "ba"),
    "named_decimal_commas": (ONE, "risk\n0,9\n0,2\n", "ba"),
    "percentages": (ONE, "risk\n90 %\n20 %\n", "ba"),
    "semicolons": (AB, "0,9;0,1\n0,2;0,8\n", "ab"),
    "later_names": (choice("01"), "0.9,0.1\n0.3,0.7\n1,0\n0,1\n", "0101"),
    "labels_in_the_body": (choice("01", {"scores": ["p", "q"]}), "p,q\n1,0\n0,1\n", "01"),
    "title": (AB, "Third run\n\n0.9,0.1\n0.2,0.8\n", "ab"),
    "year_as_title": (AB, "2031,\na,b\n0.9,0.1\n0.2,0.8\n", "ab"),
    "numbers_under_a_title": (choice("01"), "Run 3, May\n\n1,0\n0.9,0.1\n0.2,0.8\n", "10"),
    "numbers_under_a_wide_title": (choice("01"), "Run,May\nCut,0.5\n\n1,0\n0.9,0.1\n", "1"),
    "numbers_under_a_year": (choice("01", positive="1"), "2031\n\n1\n0.2\n", "0"),
    "numbers_right_under_a_title": (choice("01", kind="logits"), "Third run\n1,0\n8,0\n", "1"),
    "aligned": (AB, "  9.0e-01   1.0e-01 \n  2.0e-01   8.0e-01\n", "ab"),
    "comment": (AB, "# b a\n0.9 0.1\n0.2 0.8\n", "ba"),
    "comment_with_commas": (AB, "# run 3\n# b,a\n0.9,0.1\n0.2,0.8\n", "ba"),
    "comment_in_another_dialect": (AB, "# b,a\n0.9 0.1\n0.2 0.8\n", "ba"),
    "comment_with_spaces_over_commas": (AB, "# b a\n0.9,0.1\n0.2,0.8\n", "ba"),
    "comment_with_spaces_over_tabs": (AB, "# b a\n0.9\t0.1\n0.2\t0.8\n", "ba"),
    "comment_with_semicolons_over_commas": (AB, "# b;a\n0.9,0.1\n0.2,0.8\n", "ba"),
    "comment_with_padded_commas_over_spaces": (AB, "# b, a\n0.9 0.1\n0.2 0.8\n", "ba"),
    "r_with_no_header": (AB, '"1" 0.9 0.1\n"2" 0.2 0.8\n"3" 0.2 0.8\n', "abb"),
    "index_and_one_row": (AB, "0,0.1,0.9\n", "b"),
    "lists": (AB, '"[0.9, 0.1]"\n"[0.2, 0.8]"\n', "ab"),
    "default_names_and_one_label": (ONE, ",0,1\n0,0.9,0.1\n1,0.2,0.8\n", "ab"),
    "remark": (AB, "# scores of run 3\n0.9 0.1\n0.2 0.8\n", "ab"),
    "libsvm": (choice("01"), "labels 1 0\n1 0.9 0.1\n0 0.2 0.8\n", "10"),
    "r": (AB, '"b" "a"\n"1" 0.9 0.1\n"2" 0.2 0.8\n', "ba"),
    "r_with_commas": (AB, "b,a\n1,0.9,0.1\n2,0.2,0.8\n", "ba"),
    "r_one_column": (ONE, '"x"\n"1" 0.9\n"2" 0.2\n', "ba"),
    "trailing_delimiter": (AB, "a,b\n1,0,\n0,1,\n", "ab"),
    "trailing_delimiter_and_no_header": (AB, "0.9,0.1,\n0.2,0.8,\n", "ab"),
    "default_names": (choice("abc", kind="logits"), "0,1,2\n5,1,1\n", "a"),
    "default_names_and_more": (choice("123"), ",0,1,2,truth\n0,0.8,0.1,0.1,1\n1,0,0,1,3\n", "13"),
    "series": (choice("01", kind="log_odds", positive="1"), ",0\n0,2.5\n1,-1\n2,-3\n", "100"),
    "series_of_whole_numbers": (choice("01", kind="log_odds", positive="1"), ",0\n0,2\n1,5\n", "11"),
    "named_series": (ONE, ",risk\n0,0.9\n1,0.2\n", "ba"),
    "series_with_no_header": (ONE, "0,0.9\n1,0.2\n2,0.3\n", "baa"),
    "said_to_have_none": (choice("01", {"header": False}), "0,1\n0.8,0.2\n", "10"),
    "said_to_have_one": (choice("ab", {"header": True}, positive="b"), "2031\n0.8\n", "b"),
}


@pytest.mark.parametrize("name", READ)
def test_forms_that_are_read(decode, name):
    spec, content, decisions = READ[name]
    assert decode(spec, content).column("decision") == list(decisions)


REFUSED = {
    "too_wide": (AB, "0.5,0.2,0.3\n", "s.csv:1: there is no header, and 3 columns; expected one for each of 'a', 'b'"),
    "index": (choice("ab", kind="logits"), "0,2.5\n1,-1\n2,3\n", "1 column after an index"),
    "index_of_two_rows": (choice("ab", kind="logits"), "0,2.5\n1,-1.0\n", "1 column after an index"),
    "index_from_one": (choice("ab", kind="logits"), "1,2.5\n2,-1\n3,3\n", "1 column after an index"),
    "comment_with_too_few_names": (choice("abc"), "# b a\n0.5,0.25,0.25\n", "'c'"),
    "totals_with_no_ids": (
        choice("ab", kind="logits"),
        "who,a,b\nx,1,2\ny,3,1\nTotal,4,3\n",
        "s.csv:4: this row holds",
    ),
    "feather": (AB, b"ARROW1\0\0\xff", "this is a Feather file; save it as Parquet"),
    "missing_first_score": (ONE, "NA\n0.9\n", "s.csv:1: column 'b': 'NA' is not a number"),
    "spreadsheet_error": (ONE, "#DIV/0!\n0.9\n", "s.csv:1: column 'b': '#DIV/0!' is not a number"),
    "no_name_and_no_number": (ONE, "0.9-\n0.9\n", "s.csv:1: found '0.9-'"),
    "empty_first_cell": (ONE, '""\n0.9\n', "s.csv:1: the cell is empty"),
    "other_names": (choice("01"), "p,q\n1,0\n0.5,0.5\n", "no column '0', '1' among 'p', 'q'"),
    "later_row_with_a_name": (choice("01"), "who,p,q\nx,0.5,0.5\ny,1,0\nz,0,1\n", "among 'who', 'p', 'q'"),
    "short_first_row": (AB, "0.9\n0.9,0.1\n0.2,0.8\n", "s.csv:1: this row has 1 cell and most have 2"),
    "short_whole_first_row": (AB, "1\n0.9,0.1\n0.2,0.8\n", "s.csv:1: this row has 1 cell"),
    "decimal_commas_like_r": (choice("ab", kind="log_odds", positive="b"), "id,b\n1,0,875\n2,3,25\n", "decimal comma"),
    "fasttext": (AB, "__label__a 0.9 __label__b 0.1\n" * 2, "found '__label__a 0.9 __label__b 0.1'; expected a header"),
    "fasttext_one": (ONE, "__label__b 0.9\n__label__a 0.8\n", "found '__label__b 0.9'"),
    "weka": (
        AB,
        "=== Predictions on test data ===\n\n inst# actual predicted error distribution\n"
        " 1 1:a 1:a   *0.9,0.1\n 2 1:a 2:b + 0.2,*0.8\n 3 2:b 2:b   0.3,*0.7\n",
        "*0.9,0.1'; expected a header that names 'a', 'b'",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_forms_that_are_refused(decode, name):
    spec, content, message = REFUSED[name]
    outcome = decode(spec, content)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_a_first_row_that_could_be_either_gets_a_note(decode):
    outcome = decode(choice("01"), "1,0\n0.8,0.2\n")
    assert outcome.column("decision") == ["1"]
    assert outcome.err.count("note: s.csv:1: this row could be scores") == 1
    assert "note" not in decode(choice("01", {"header": True}), "1,0\n0.8,0.2\n").err


def test_no_row_of_one_column_is_lost_in_silence(decode):
    saved = pd.Series([0.9, None, 0.1]).to_csv(index=False)
    assert decode(ONE, saved, "--on-error", "mark").column("decision") == ["b", "", "a"]
    assert decode(ONE, "0.9\n\n0.1\n").err.count("note: s.csv:2: empty lines are skipped") == 1


def test_a_row_with_no_id_and_no_scores_is_not_lost_in_silence(decode):
    frame = pd.DataFrame({"a": [1, None, 0], "b": [0, None, 1]})
    assert decode(AB, frame.to_csv(index=False)).err.count("note: s.csv:3: empty lines are skipped") == 1
    assert "note" not in decode(AB, "id,a,b\nx,1,0\n,,\ny,0,1\n").err + decode(AB, "a,b\n1,0\n,\n\n").err


def test_classes_that_are_floats_get_a_note(decode):
    assert "s.csv:1: this row could name the columns" in decode(choice("01"), "0.0,1.0\n0.8,0.2\n").err


def test_a_second_sheet_of_scores_gets_a_note(decode):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as book:
        for name, columns in {"About": ["x", "y"], "May": ["a", "b"], "June": ["b", "a"]}.items():
            pd.DataFrame([[1, 0]], columns=columns).to_excel(book, sheet_name=name)
    outcome = decode(AB, file.getvalue())
    assert outcome.column("decision") == ["a"]
    assert outcome.err.count("only the sheet 'May' is read, and not 'June'") == 1


def test_default_names_in_a_frame():
    assert decispec.Decoder(AB).decode(pd.DataFrame(np.eye(2)[::-1])).outputs == ["b", "a"]


@pytest.mark.parametrize("chunk_rows", [1, 100])
def test_a_row_of_the_wrong_shape_is_one_more_bad_row(decode, chunk_rows):
    content = "id,a,b\nw,1,0\nx,1\n\ny,1,0,7\nz,0,1\n"
    outcome = decode(AB, content, "--on-error", "mark", "--details", "--chunk-rows", chunk_rows)
    assert outcome.column("id") == list("wxyz")
    assert outcome.column("decision") == ["a", "", "", "b"]
    assert "this row has 4 cells and the header has 3" in outcome.column("error")[2]


def test_rows_that_a_quotation_swallows_are_never_one_bad_row(decode):
    outcome = decode(AB, 'id,a,b\n"x,1,0\ny,1,0\nz,1",0\nw,1,0\n', "--on-error", "mark")
    assert "s.csv:2: a quotation mark joins" in outcome.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_padded_ids_come_out_as_they_went_in(decode, encoding):
    ids = [f" é{i} " for i in range(1500)]
    rows = [f"1,{name},0" + "," * (i % 700 == 5) for i, name in enumerate(ids)]
    assert decode(AB, "\n".join(["a,id,b", *rows]).encode(encoding)).column("id") == ids


def test_a_workbooks_numbers_are_numbers_and_its_hidden_sheets_unread(decode):
    book, file = openpyxl.Workbook(), io.BytesIO()
    shown = book.create_sheet()
    for row in (["id", "a", "b"], [1.125, 1.125, "2,5"], ["x", "0,5", 0.25]):
        shown.append(row)
        book.active.append(row[::-1] if row[0] == "id" else [0, 0, 0])
    book.active.sheet_state, book.active = "hidden", 1
    book.save(file)
    outcome = decode(choice("ab", kind="logits"), file.getvalue())
    assert (outcome.column("id"), outcome.column("decision")) == (["1.125", "x"], ["b", "a"])


@pytest.mark.parametrize("chunk_rows", [1, 100])
@pytest.mark.parametrize("first", ["word", "id"])
def test_empty_lines_part_sentences(decode, tagger, chunk_rows, first):
    content = f"{first} O B-X I-X\n\n1 0 9 0\n2 0 0 9\n\n\n1 9 0 0\n\n1 0 9 0\n"
    outcome = decode(tagger, content, "--chunk-rows", chunk_rows)
    assert outcome.column("id") == ["0", "1", "2"]
    assert outcome.column("decision") == ['["B-X", "I-X"]', '["O"]', '["B-X"]']


def test_empty_lines_do_not_part_what_ids_join_nor_every_word(decode, tagger):
    assert decode(tagger, "id,O,B-X,I-X\n1,0,9,0\n1,0,9,0\n\n1,0,0,9\n2,9,0,0\n").column("id") == ["1", "2"]
    assert "tells them apart" in decode(tagger, "O,B-X,I-X\r\r\n0,9,0\r\r\n0,0,9\r\r\n").err
