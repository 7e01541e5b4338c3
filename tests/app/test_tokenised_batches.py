"""A tokeniser's batch gives what its words give alone, wherever scores are taken."""

import json
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import decispec

TAGS = ["O", "B-X", "I-X"]
SPEC = {
    "decispec": 1,
    "scores": {"kind": "logits", "assume": "independent"},
    "output": {"kind": "sequence", "labels": TAGS, "scheme": "iob2"},
    "loss": {"kind": "spans"},
}
PROMISED = SPEC | {"guarantee": {"confidence": 0.5, "rates": [{"of": "covered", "min": 0.8}]}}
SCORER = {"decispec": 1, "scores": {"kind": "utilities"}, "output": {"kind": "spans", "labels": ["X"]}}
ROWS, ROOM = 60, 16


@dataclass
class Batch:
    """`words`, `truth` and `characters` are by word. The arrays are by piece, with NaN where nothing may be read."""

    words: list
    truth: list
    characters: list
    logits: np.ndarray
    word_ids: np.ndarray
    offsets: np.ndarray
    labels: np.ndarray

    @property
    def columns(self):
        scores = np.nan_to_num(self.logits)
        return {"scores": scores, "word_ids": self.word_ids, "offsets": self.offsets, "truth": self.labels}


@pytest.fixture(scope="module")
def batch():
    """Words of one to three pieces, each piece two characters long, with padding on both sides."""
    rng = np.random.default_rng(0)
    words = [rng.normal(0, 2, (rng.integers(0, 5), 3)).round(2) for _ in range(ROWS)]
    true = [(row + rng.gumbel(size=row.shape)).argmax(1) for row in words]
    logits, offsets = np.full((ROWS, ROOM, 3), np.nan), np.zeros((ROWS, ROOM, 2), int)
    word_ids, labels, characters = np.full((ROWS, ROOM), -1), np.full((ROWS, ROOM), -100), []
    for row, own in enumerate(words):
        at, character = rng.integers(1, 4), 0
        characters.append([])
        for word, pieces in enumerate(rng.integers(1, 4, len(own)).tolist()):
            logits[row, at], labels[row, at], word_ids[row, at : at + pieces] = own[word], true[row][word], word
            offsets[row, at : at + pieces] = character + 2 * np.arange(pieces)[:, None] + [0, 2]
            characters[row].append((character, character + 2 * pieces))
            at, character = at + pieces, character + 2 * pieces + 1
    return Batch(words, [[TAGS[y] for y in row] for row in true], characters, logits, word_ids, offsets, labels)


@pytest.fixture(params=["word_ids", "word_ids with None", "mask", "both"])
def tokens(request, batch):
    return {
        "word_ids": {"word_ids": batch.word_ids},
        "word_ids with None": {"word_ids": np.where(batch.word_ids < 0, None, batch.word_ids).tolist()},
        "mask": {"mask": batch.labels != -100},
        "both": {"word_ids": batch.word_ids, "mask": 1 * (batch.word_ids >= 0)},
    }[request.param]


def test_decisions_are_those_of_the_words_alone(batch, tokens):
    decoder, allowed = decispec.Decoder(SPEC), np.broadcast_to([True, True, False], batch.logits.shape)
    ours, plain = decoder.decode(batch.logits, **tokens), decoder.decode(batch.words)
    assert (ours.outputs, ours.spans) == (plain.outputs, plain.spans)
    np.testing.assert_equal(ours.marginals, plain.marginals)
    np.testing.assert_equal(decoder.probabilities(batch.logits, **tokens), plain.marginals)
    second = decoder.top(list(batch.logits), 2, allowed=allowed, **tokens)[1]
    narrowed = [allowed[0, : len(row)] for row in batch.words]
    assert second.outputs == decoder.top(batch.words, 2, allowed=narrowed)[1].outputs


def test_characters_are_those_of_whole_words(batch):
    result = decispec.Decoder(SPEC).decode(batch.logits, word_ids=batch.word_ids, offsets=batch.offsets)
    found = [(span, words) for row, words in zip(result.spans, batch.characters, strict=True) for span in row]
    assert any(span.end - span.start > 1 for span, _ in found)
    for span, words in found:
        assert (span.start_char, span.end_char) == (words[span.start][0], words[span.end - 1][1])
    assert pickle.loads(pickle.dumps(result)).spans == result.spans


def test_a_second_text_numbers_its_words_again():
    word_ids, offsets = [[None, 0, 0, None, 0, 1]], [[(0, 0), (0, 2), (2, 4), (0, 0), (0, 9), (10, 11)]]
    (spans,) = decispec.Decoder(SPEC).decode([[[0, 9, 0]] * 6], word_ids=word_ids, offsets=offsets).spans
    assert [(span.start_char, span.end_char) for span in spans] == [(0, 4), (0, 9), (10, 11)]


def test_the_truth_may_be_by_word_or_by_piece(batch, tokens):
    plain = decispec.evaluate(SPEC, batch.words, batch.truth).to_dict()
    names = np.array(TAGS)[batch.labels.clip(0)]
    for truth, keys in ((batch.truth, {}), (names, {}), (batch.labels, {"ignore_index": -100}), (batch.labels, {})):
        assert decispec.evaluate(SPEC, batch.logits, truth, **tokens, **keys).to_dict() == plain


def test_ignored_positions_need_no_mask(batch):
    labels = np.where(batch.labels < 0, 255, batch.labels)
    ours = decispec.evaluate(SPEC, batch.logits, labels, ignore_index=255)
    assert ours.to_dict() == decispec.evaluate(SPEC, batch.words, batch.truth).to_dict()


@pytest.mark.parametrize(
    "call",
    [
        lambda scores, truth, **keys: [f.message for f in decispec.check(SPEC, scores, truth, **keys).findings],
        lambda scores, truth, **keys: (
            f"{decispec.calibrate(SPEC, scores, truth, **keys).scores.calibration.temperature:.6g}"
        ),
        lambda scores, truth, **keys: decispec.fit(PROMISED, scores, truth, **keys),
        lambda scores, truth, **keys: decispec.compare(SPEC, {"a": scores, "b": scores}, truth, **keys).to_dict(),
    ],
    ids=["check", "calibrate", "fit", "compare"],
)
def test_every_function_takes_a_batch(batch, call):
    keys = {"word_ids": batch.word_ids, "offsets": batch.offsets, "ignore_index": -100}
    assert call(batch.logits, batch.labels, **keys) == call(batch.words, batch.truth)


def test_models_with_their_own_tokenisers_are_compared(batch):
    pieces = pd.DataFrame({name: values.tolist() for name, values in batch.columns.items()})
    words = pd.DataFrame({"scores": [row.tolist() for row in batch.words], "truth": batch.truth})
    evaluation = decispec.compare(SPEC, {"pieces": pieces, "words": words})
    assert evaluation["words"].excess_interval == (0, 0)


@pytest.mark.parametrize("name", ["batch.npz", "batch.parquet", "batch.jsonl", "batch.csv"])
def test_files_hold_a_batch_under_the_same_names(cli, write, batch, name):
    np.savez("batch.npz", **batch.columns)
    table = pd.DataFrame({name: values.tolist() for name, values in batch.columns.items()})
    table.to_parquet("batch.parquet")
    table.to_json("batch.jsonl", orient="records", lines=True)
    table.to_csv("batch.csv", index=False)
    write("spec.json", SPEC)

    wanted = decispec.Decoder(SPEC).decode(batch.logits, word_ids=batch.word_ids, offsets=batch.offsets)
    written = cli("decode", "spec.json", name, "--details", "--chunk-rows", 25).column("spans")
    assert list(map(json.loads, written)) == [[span._asdict() for span in row] for row in wanted.spans]
    rule = cli("evaluate", "spec.json", name, "--format", "json").json["rules"][0]
    assert rule["metrics"] == decispec.evaluate(SPEC, batch.words, batch.truth)["optimal"].metrics


@pytest.mark.parametrize("name", ["padded.npz", "padded.parquet"])
def test_an_attention_mask_that_is_not_read_is_pointed_out(cli, write, name):
    columns = {"scores": [[[1.0, 0, 0], [0, 1, 0]]], "attention_mask": [[1, 0]]}
    np.savez("padded.npz", **columns)
    pd.DataFrame(columns).to_parquet("padded.parquet")
    assert "'attention_mask' is not read" in cli("decode", write("spec.json", SPEC), name).err


def test_a_bad_row_has_no_spans(batch):
    logits = batch.logits.copy()
    logits[0] = np.nan
    result = decispec.Decoder(SPEC).decode(logits, word_ids=batch.word_ids, on_error="mark")
    assert (result.status[0], result.spans[0], result.marginals[0]) == ("invalid", None, None)
    assert result.spans[1:] == decispec.Decoder(SPEC).decode(batch.words).spans[1:]


def test_a_span_scorer_takes_padding_on_the_left():
    scores = np.full((1, 4, 2, 1), -1.0)
    scores[0, 0], scores[0, 1, 1], scores[0, 2, 1] = np.nan, 1, 9  # the last reaches into the padding
    offsets = [[(0, 0), (0, 3), (4, 6), (0, 0)]]
    result = decispec.Decoder(SCORER).decode(scores, mask=[[0, 1, 1, 0]], offsets=offsets)
    assert result.spans == [[("X", 0, 2, None, 0, 6)]]
    with pytest.raises(decispec.ScoreError, match="row 0: position 2 does not count, between two that do"):
        decispec.Decoder(SCORER).decode(scores, mask=[[0, 1, 0, 1]])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mask": [1, 1, 0]}, "a row for each of the 2 rows"),
        ({"mask": [[1, 1, 0], [1, 1]]}, r"row 1: expected `mask` of shape \(3,\)"),
        ({"mask": [[0, 0, -1e4]] * 2}, "only true and false; found -10000 at position 2"),
        ({"word_ids": [[0, 1, 2], [0, 0.5, 1]]}, "row 1: `word_ids` must hold whole numbers"),
        ({"word_ids": [[0, 1, 2], None]}, "row 1: `word_ids` is missing"),
        ({"offsets": [[(0, 1), (3, 2), (4, 5)]] * 2}, "found 3, 2 at position 1"),
        ({"ignore_index": -100}, "give `mask` or `word_ids`"),
    ],
)
def test_what_does_not_fit_the_scores_is_refused(keys, message):
    with pytest.raises(decispec.ScoreError, match=message):
        decispec.Decoder(SPEC).decode(np.zeros((2, 3, 3)), **keys)


def test_a_choice_has_no_tokens_and_no_spans(loans):
    decoder, scores = decispec.Decoder(loans), np.array([[0.25, 0.75]])
    with pytest.raises(decispec.ScoreError, match="`mask` is for sequences"):
        decoder.decode(scores, mask=[[1, 0]])
    assert not hasattr(decoder.decode(scores), "spans")
    assert decoder.decode(scores).marginals[0].tolist() == [0.25, 0.75]


@pytest.mark.parametrize("column", ["lengths", "words"])
def test_a_table_may_hold_the_lengths_of_padded_rows(cli, write, column):
    spec = SPEC | ({"table": {"lengths": column}} if column == "words" else {})
    table = pd.DataFrame({"scores": [[[9.0, 0, 0], [0, 9, 0]]] * 2, column: [1, 2]})
    table.to_parquet("padded.parquet")
    table.to_csv("padded.csv", index=False)
    wanted = [["O"], ["O", "B-X"]]
    assert decispec.Decoder(spec).decode(table).outputs == wanted
    assert decispec.Decoder(spec).decode(table, lengths=[2, 1]).outputs == wanted[::-1]
    for name in ("padded.parquet", "padded.csv"):
        assert list(map(json.loads, cli("decode", write("spec.json", spec), name).column("decision"))) == wanted


@pytest.mark.parametrize("most", [30, ROWS])
def test_the_sample_and_its_folds_do_not_depend_on_the_file(cli, write, batch, monkeypatch, most):
    monkeypatch.setattr("decispec.fitting.calibration.MOST_ROWS", most)
    np.savez("batch.npz", **batch.columns)
    pd.DataFrame({name: values.tolist() for name, values in batch.columns.items()}).to_parquet("batch.parquet")
    spec = write("spec.json", SPEC)
    first, second = (cli("calibrate", spec, name, "-o", "map.json") for name in ("batch.npz", "batch.parquet"))
    assert "log loss" in first.out + first.err
    assert (first.out, first.err) == (second.out, second.err)


def test_empty_rows_do_not_make_the_audits_a_sample(batch):
    notes = decispec.check(SPEC, batch.words).notes
    assert any(f"the audits used {sum(len(row) > 0 for row in batch.words)} of them" in note for note in notes)


TREE = {"kind": "hierarchy", "edges": ["r/u/a", "r/u/b", "r/c"], "labels": ["a", "b", "c"], "predict": "node"}


@pytest.mark.parametrize(
    ("output", "loss", "shape", "attribute"),
    [
        (SPEC["output"], "hamming", (9, 4, 3), "spans"),
        (SPEC["output"], "hamming", (9, 4, 3), "marginals"),
        (TREE, "tree_distance", (9, 3), "probability"),
        ({"kind": "choice", "labels": TAGS}, "zero_one", (9, 3), "marginals"),
        ({"kind": "choice", "labels": TAGS}, "zero_one", (9, 3), "margin"),
    ],
)
def test_scores_that_were_overwritten_give_no_figures(output, loss, shape, attribute):
    decoder = decispec.Decoder({"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": loss}})
    scores = np.random.default_rng(0).normal(size=shape)
    for factor in (2, np.nan):
        buffer = scores.copy()
        result = decoder.decode(buffer)
        buffer[-1] *= factor
        with pytest.raises(decispec.DecispecError, match="changed after they were decoded"):
            getattr(result, attribute)


def test_marginals_do_not_follow_the_scores_once_they_are_read():
    subset = {
        "scores": {"kind": "marginals"},
        "output": {"kind": "subset", "labels": TAGS},
        "loss": {"kind": "hamming"},
    }
    scores = np.full((1, 3), 0.25)
    marginals = decispec.Decoder(SPEC | subset).decode(scores).marginals
    scores[:] = 1
    assert marginals[0].tolist() == [0.25] * 3


@pytest.mark.parametrize(("shape", "kind"), [((3, 5, 2, 4), "spans"), ((3, 5, 5, 4), "tree")])
def test_the_draft_for_four_axes_decodes_them(cli, write, shape, kind):
    np.save("scores.npy", np.random.default_rng(0).normal(size=shape))
    draft = cli("init", "scores.npy").out
    scores = "log_odds" if kind == "spans" else "logits"
    assert f"kind: {kind}" in draft and f"They may be {scores}" in draft
    spec = write("spec.yaml", draft.replace("kind: FILL_IN", f"kind: {scores}"))
    assert cli("decode", spec, "scores.npy").column("status") == ["optimal"] * 3


def test_a_word_starts_at_its_first_piece_whichever_piece_scores_it():
    tokens = {"word_ids": [[None, 0, 0]], "mask": [[0, 0, 1]], "offsets": [[(0, 0), (4, 7), (7, 10)]]}
    ((span,),) = decispec.Decoder(SPEC).decode([[[0, 9, 0]] * 3], **tokens).spans
    assert (span.start_char, span.end_char) == (4, 10)


def test_logged_decisions_may_be_by_piece(batch):
    table = pd.DataFrame({name: values.tolist() for name, values in batch.columns.items()})
    table["done"] = np.array(TAGS)[batch.labels.clip(0)].tolist()
    assert decispec.evaluate(SPEC | {"deployed": {"kind": "logged", "column": "done"}}, table)["deployed"].realised == 0


def test_a_mask_in_a_long_table_is_pointed_out(cli, write):
    done = cli("decode", write("spec.json", SPEC), write("long.csv", "id,O,B-X,I-X,mask\ns,9,0,0,1\ns,9,0,0,0\n"))
    assert "'mask' is not read" in done.err


@pytest.mark.parametrize("as_head", [False, True])
def test_true_spans_that_are_too_wide_raise_no_alarm(as_head):
    """Half the answers are the first word, as the scores say, and the others are wider than the scores go."""
    one = {"kind": "count", "min": 1, "of": ["a.X" if as_head else "X"]}
    spec = {"scores": {"kind": "marginals"}, "output": SCORER["output"], "loss": {"kind": "hamming"}}
    scores, truth = np.tile([[[0.5]], [[0.0]]], (400, 1, 1, 1)), [[[0, 1, "X"]], [[0, 2, "X"]]] * 200
    if as_head:
        spec = {"decispec": 1, "heads": {"a": spec, "b": spec}, "constraints": [one]}
        scores, truth = dict.fromkeys("ab", scores), dict.fromkeys("ab", truth)
    else:
        spec |= {"decispec": 1, "output": spec["output"] | {"constraints": [one]}}
    report = decispec.check(spec, scores, truth)
    assert report.findings == []
    assert any("In 200 of 400 rows a true part has no score" in note for note in report.notes)
