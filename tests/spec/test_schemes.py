"""Each scheme allows exactly the sequences that are written for some spans."""

from itertools import product

import pytest

import decispec
from decispec.spec.definitions import violations

# The tags of a span of one position; and the first, inner and last tags of a longer one.
WRITTEN = {"iob2": "BBII", "ioe2": "EIIE", "bioes": "SBIE", "bilou": "UBIL", "bmes": "SBME"}


def spec_of(labels, scheme=None):
    output = {"kind": "sequence", "labels": labels, "scheme": scheme}
    return {"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": "hamming"}}


def taggings(scheme, length, start=0):
    """Every set of spans, with its tags."""
    if start == length:
        yield (), []
        return
    alone, first, inner, last = WRITTEN[scheme]
    yield from ((("O", *tags), spans) for tags, spans in taggings(scheme, length, start + 1))
    for kind, end in product("XY", range(start + 1, length + 1)):
        prefixes = alone if end == start + 1 else first + inner * (end - start - 2) + last
        for tags, spans in taggings(scheme, length, end):
            yield (*(f"{prefix}-{kind}" for prefix in prefixes), *tags), [(kind, start, end), *spans]


def tags_of(scheme):
    return ["O", *(f"{prefix}-{kind}" for prefix in sorted(set(WRITTEN[scheme])) for kind in "XY")]


@pytest.mark.parametrize("scheme", WRITTEN)
def test_what_is_allowed_is_what_spans_give(scheme):
    spec, written = decispec.load(spec_of(tags_of(scheme), scheme)), dict(taggings(scheme, 4))
    assert {tags for tags in product(tags_of(scheme), repeat=4) if not violations(spec, tags)} == set(written)
    assert all(decispec.spans(tags) == spans for tags, spans in written.items())


@pytest.mark.parametrize(("labels", "scheme"), [*((tags_of(each), each) for each in WRITTEN), (list("BMES"), "bmes")])
def test_a_missing_scheme_is_named(labels, scheme):
    (finding,) = decispec.check(spec_of(labels)).findings
    assert (finding.code, finding.hint) == ("scheme-missing", f"add `scheme: {scheme}` under `output`")


@pytest.mark.parametrize("labels", ["B-cell E-cadherin M-phase", "S M L", "A B C D E", "B M", "O I-X I-Y"])
def test_other_labels_need_no_scheme(labels):
    assert not decispec.check(spec_of(labels.split())).findings


def test_costs_of_spans_that_rounding_would_drown_are_refused():
    output = {"kind": "sequence", "labels": ["O", "B-X", "I-X"], "scheme": "iob2"}
    spec = {"decispec": 1, "scores": {"kind": "logits", "assume": "independent"}, "output": output}
    for missed, is_sound in ((0, True), (1e9, True), ({"X": 1e18}, False)):
        assert decispec.check(spec | {"loss": {"kind": "spans", "false_negative": missed}}).ok == is_sound
