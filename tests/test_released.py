"""What users stored with an earlier release opens whole, and decides as it did. The samples are in released/."""

import json
import pickle
from pathlib import Path

import pytest
from sklearn.base import clone

import decispec
from decispec.spec import Spec

SAMPLES = Path(__file__).parent / "released"
NAMES = [
    "animals", "answers", "desks", "entities", "grades", "parses", "plants",
    "refunds", "spam", "symptoms", "things", "topics", "tracks",
]  # fmt: skip

every_spec = pytest.mark.parametrize("name", NAMES)
# A decoder was made from the spec's file, from that file and then used, or from a dict.
every_origin = pytest.mark.parametrize("origin", ["file", "used", "dict"])
every_classifier = pytest.mark.parametrize("given", ["path", "model", "dict", "none"])


@pytest.fixture(autouse=True)
def _away_from_the_files(tmp_path, monkeypatch):
    """A pickle must not need the files that its spec came from."""
    monkeypatch.chdir(tmp_path)


def recorded(name):
    return json.loads((SAMPLES / "decisions" / f"{name}.json").read_text())


def unpickled(name):
    return pickle.loads((SAMPLES / "pickles" / f"{name}.pickle").read_bytes())


def pickled_again(stored):
    return pickle.loads(pickle.dumps(stored))


def assert_decides_as_recorded(decoder, record):
    result = decoder.decode(record["scores"], **record["keywords"])
    assert result.outputs == record["outputs"]
    assert set(result.status) == {"optimal"}
    totals = result.expected_loss if result.value is None else result.value
    if record["totals"] is None:
        assert totals is None
    else:
        assert totals.tolist() == pytest.approx(record["totals"], rel=1e-9)


def assert_is_judged_as_recorded(spec, record):
    report = decispec.check(spec, record["scores"], record["truth"], **record["keywords"])
    errors = {finding.code for finding in report.findings if finding.severity == "error"}
    assert sorted(errors) == record["errors"]
    evaluation = decispec.evaluate(spec, record["scores"], record["truth"], **record["keywords"])
    assert evaluation["optimal"].realised == pytest.approx(record["realised"], rel=1e-9)


@every_spec
def test_a_spec_file_means_what_it_did(name):
    record = recorded(name)
    path = SAMPLES / record["file"]
    assert decispec.load(path) == decispec.load(record["document"])
    assert_decides_as_recorded(decispec.Decoder(path), record)
    assert_is_judged_as_recorded(path, record)


@pytest.mark.parametrize(("kind", "name"), [("temperature", "grades"), ("platt", "refunds"), ("isotonic", "topics")])
def test_a_calibration_opens_whole(kind, name):
    written = json.loads((SAMPLES / "specs" / f"{kind}.json").read_text())
    calibration = decispec.load(SAMPLES / recorded(name)["file"]).scores.calibration
    assert (calibration.kind, calibration.version) == (kind, 1)
    assert calibration.model_dump(mode="json", include=set(written)) == written


@every_spec
@every_origin
def test_a_pickled_decoder_opens_whole_and_decides_as_it_did(name, origin):
    record, stored = recorded(name), unpickled(name)[origin]
    fresh = decispec.Decoder(SAMPLES / record["file"], "cpsat" if origin == "dict" else "auto")
    for decoder in (stored, pickled_again(stored)):
        assert decoder.spec == fresh.spec
        assert decoder.spec.model_dump() == fresh.spec.model_dump()
        assert (repr(decoder), decoder.names) == (repr(fresh), fresh.names)
        assert_decides_as_recorded(decoder, record)


@every_spec
@every_origin
def test_the_spec_of_a_pickled_decoder_can_be_checked_and_evaluated(name, origin):
    assert_is_judged_as_recorded(unpickled(name)[origin].spec, recorded(name))


@every_classifier
def test_a_pickled_classifier_predicts_as_it_did(given):
    record, stored = recorded("sklearn"), unpickled("classifiers")[given]
    for classifier in (stored, pickled_again(stored)):
        assert classifier.predict(record["X"]).tolist() == record["predictions"][given]


@every_classifier
def test_a_pickled_classifier_can_be_fitted_again(given, monkeypatch):
    if given == "path":
        monkeypatch.chdir(SAMPLES)  # fitting reads the file anew
    record, stored = recorded("sklearn"), unpickled("classifiers")[given]
    refitted = clone(stored).fit(record["X"], record["y"])
    assert refitted.decoder_.spec == stored.decoder_.spec
    assert refitted.predict(record["X"]).tolist() == record["predictions"][given]


def test_a_spec_that_was_a_parameter_opens_whole():
    spec = unpickled("classifiers")["model"].spec
    assert isinstance(spec, Spec)
    assert spec == decispec.load(SAMPLES / "specs" / "grades.toml")
    assert_is_judged_as_recorded(spec, recorded("grades"))


@every_classifier
def test_a_pickled_scorer_scores_as_it_did(given):
    record, stored = recorded("sklearn"), unpickled("scorer")
    classifier = unpickled("classifiers")[given]
    for scorer in (stored, pickled_again(stored)):
        assert scorer(classifier, record["X"], record["y"]) == pytest.approx(record["scores"][given])


@pytest.mark.parametrize("name", ["loans", "clinic", "birds"])
def test_a_policy_opens_whole_is_not_stale_and_decides_as_it_did(name):
    folder = SAMPLES / "policies"
    stored, record = (json.loads((folder / f"{name}{end}").read_text()) for end in (".json", ".decisions.json"))
    decoder = decispec.Decoder(folder / f"{name}.yaml")
    assert decoder.spec.policy.model_dump(mode="json", exclude_unset=True) == stored
    assert decoder.decode(**record["rows"]).outputs == record["outputs"]
    assert pickled_again(decoder).decode(**record["rows"]).outputs == record["outputs"]


def test_the_order_of_a_rates_actions_does_not_make_a_policy_stale():
    given = decispec.load(SAMPLES / "policies/clinic.yaml").model_dump(exclude_unset=True)
    given["guarantee"]["rates"][0]["of"]["action"] = ["scan", "treat"]
    assert decispec.check(given).ok
