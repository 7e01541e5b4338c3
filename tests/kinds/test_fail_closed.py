"""Every kind answers every question put to it, and a kind that nothing answers for decides and proves nothing."""

from dataclasses import replace
from itertools import product
from typing import Literal, get_args

import numpy as np
import pytest
from window_output import Window

import decispec
from decispec.solver.answer import Control
from decispec.solver.baselines import applies, baseline_of, usual_shortcuts
from decispec.solver.constraints import lowering
from decispec.solver.head import Head
from decispec.solver.outputs import SPACES, Space
from decispec.solver.rows import Rows
from decispec.solver.truth import Truth
from decispec.spec import constraints, losses, outputs
from decispec.spec.definitions import loss_of
from decispec.spec.kinds import UnknownKindError
from decispec.spec.sections.deployed import DEPLOYED
from decispec.spec.supply import SCORE_KINDS, ScoreName, Supply

LABELS = ["a", "b", "c"]
EDGES = [["top", "a"], ["top", "n"], ["n", "b"], ["n", "c"]]
OUTPUTS = {
    "choice": {"kind": "choice", "labels": LABELS, "ordinal": True},
    "subset": {"kind": "subset", "labels": LABELS},
    "shortlist": {"kind": "shortlist", "labels": LABELS},
    "sequence": {"kind": "sequence", "labels": LABELS},
    "tags": {"kind": "sequence", "labels": ["O", "B-a", "I-a"], "scheme": "iob2"},
    "spans": {"kind": "spans", "labels": LABELS},
    "matching": {"kind": "matching", "cover": "none", "rows": ["x", "y"], "columns": LABELS},
    "tree": {"kind": "tree", "roots": "one", "labels": LABELS},
    **{
        form: {"kind": "hierarchy", "labels": LABELS, "edges": EDGES, "predict": form}
        for form in get_args(outputs.Hierarchy.model_fields["predict"].annotation)
    },
}
DEPLOYED_KEYS = {
    "threshold": {"at": 0.4},
    "information_threshold": {"at": 0.4},
    "bands": {"label": "a", "bands": [{"below": 0.4, "action": "b"}, {"action": "a"}]},
    "nearest_code": {"codes": {"a": 0, "b": 1, "c": 2}},
}


def document(output, scores="marginals", loss=None):
    return {"decispec": 1, "scores": {"kind": scores}, "output": output, "loss": loss}


def sound_specs(form):
    """Each kind of score with each kind of loss that the output says it takes."""
    output = decispec.load(document(OUTPUTS[form], "costs")).output
    settings = {"matrix": {"rows": "actions", "values": np.eye(len(output.decidable), 3)}, "f_beta": {"empty": 1}}
    for name, kind in SCORE_KINDS.items():
        if kind.supply is Supply.VALUES:
            yield document(OUTPUTS[form], name)
        elif kind.supply is Supply.ORDER and output.traits.order_suffices:
            yield document(OUTPUTS[form], name, {"kind": "zero_one"})
        for loss in output.traits.losses if kind.supply in output.traits.supplies else ():
            if loss == "spans" and output.scheme is None:
                continue
            given = document(OUTPUTS[form], name, {"kind": loss, **settings.get(loss, {})})
            if kind.supply is Supply.CHAIN:
                given["scores"]["transitions"] = np.eye(3)
            elif not kind.supply.is_joint:
                given["scores"]["assume"] = "independent"
            yield given


def test_the_cases_here_cover_every_kind():
    traits = [decispec.load(document(output, "costs")).traits for output in OUTPUTS.values()]
    assert {output["kind"] for output in OUTPUTS.values()} == set(outputs.OUTPUTS.kinds)
    assert {loss for each in traits for loss in each.losses} == set(losses.LOSSES.kinds)
    assert {kind for each in traits for kind in each.deployable} | {"logged"} == set(DEPLOYED.kinds)
    assert set(SCORE_KINDS) == set(get_args(ScoreName))


@pytest.mark.parametrize("form", OUTPUTS)
def test_every_kind_answers_every_question(form):
    rng, specs = np.random.default_rng(0), list(sound_specs(form))
    assert specs
    for given in specs:
        head = Head(spec := decispec.Decoder(given).spec)
        space, shape = head.space, head.space.probing.shapes(2)[-1]
        drawn = [space.probing.flat(shape), space.probing.draw(shape, rng)]
        scores = [head.scores_for(p) for p in drawn]
        (block,) = head.screen.passed(head.blocks(Rows(scores)))
        picks = head.solve(block, Control())[0].picks
        decisions = space.outputs(picks, shape)
        assert head.shape(block) == shape and space.method
        assert space.feasible(picks, shape).all() and not any(spec.output.violations(each) for each in decisions)
        assert [space.picks_of(each, shape) for each in decisions] == picks.tolist()
        assert space.indices(picks, shape).shape == space.blank_for(2, 0, [shape]).shape
        assert len(space.to_arrow(lambda: decisions, lambda: space.indices(picks, shape))) == 2  # noqa: B023

        truths = ["b", "c"] if spec.traits.has_one_true_label else decisions[::-1]
        truth = Truth(head, truths, 2).picks(block)
        confusion = space.confusion(picks, truth, shape)
        assert confusion.decided.shape == confusion.true.shape
        if spec.loss:
            plain = [loss_of(spec, *pair) for pair in zip(decisions, truths, strict=True)]
            assert head.realised(block, truth, picks) == pytest.approx(plain)
        if head.has_probabilities:
            expected = head.expected(head.objective(block), picks)
            assert (head.loss.variances(head.belief(block), {}, picks, expected) >= -1e-12).all()
        assert_baselines_decide(given, head, block)


def assert_baselines_decide(given, head, block):
    rules = list(usual_shortcuts(head).values())
    for kind in head.spec.traits.deployable if head.has_probabilities else ():
        label = {"label": "a"} if kind == "threshold" and head.spec.traits.has_actions else {}
        rules.append(
            decispec.load(given | {"deployed": {"kind": kind, **DEPLOYED_KEYS.get(kind, {}), **label}}).deployed
        )
    baselines = [baseline_of(head, rule) for rule in rules if applies(head, rule)]
    assert baselines
    for baseline in baselines:
        picks = baseline.decide(block)
        assert picks.shape == (2, head.shape(block)[0])
        assert head.space.feasible(picks, head.shape(block)).all() or not baseline.is_always_feasible


CONSTRAINED = [
    {"kind": "count", "of": ["a", "b"], "min": 1, "max": 2},
    {"kind": "count", "per": "label", "max": 2},
    {"kind": "implies", "if": "a", "then": ["b", "a"]},
    {"kind": "excludes", "of": ["a", "c"]},
    {"kind": "any_of", "present": ["a"], "absent": ["b"]},
    {"kind": "linear", "terms": {"a": 0.1, "b": -1e-30}, "max": 0.2, "min": 0},
    {"kind": "transitions", "allow": [["a", "b"], ["b", "a"], ["b", "b"]], "end": ["b"]},
    {"kind": "transitions", "forbid": [["a", "b"]], "start": ["a", "c"]},
    {"kind": "pattern", "regex": "a* b .*"},
]


def test_every_constraint_is_rechecked_as_it_is_defined():
    assert {each["kind"] for each in CONSTRAINED} == set(constraints.CONSTRAINTS.kinds)
    picks = np.array(list(product(range(3), repeat=4)))
    for constraint in CONSTRAINED:
        spec = decispec.load(document(OUTPUTS["sequence"] | {"constraints": [constraint]}, "costs"))
        space = Head(spec).space
        holds = [not spec.output.violations(each) for each in space.outputs(picks, (4, 3))]
        assert space.feasible(picks, (4, 3)).tolist() == holds
        assert any(holds) and not all(holds)


def test_a_lowering_that_forgets_a_constraint_is_caught(monkeypatch):
    monkeypatch.setitem(lowering.LOWERINGS._answers, ("excludes", object), lambda *_: iter(()))
    output = OUTPUTS["subset"] | {"constraints": [{"kind": "excludes", "of": ["a", "b"]}]}
    with pytest.raises(RuntimeError, match="fails the check for feasibility"):
        decispec.Decoder(document(output, "utilities")).decode([[1.0, 1.0, 1.0]])


class Stranger(Window):
    kind: Literal["stranger"] = "stranger"


class StrangeConstraint(constraints.Excludes):
    kind: Literal["strange"] = "strange"


def assert_refused(given, cause):
    with pytest.raises(UnknownKindError, match=cause):
        decispec.Decoder(given)
    report = decispec.check(given)
    assert not report.ok and not any(note.startswith("Proved") for note in report.notes)


def test_an_output_with_no_space_is_not_proved_feasible(add_kind):
    add_kind(outputs.OUTPUTS, Stranger)
    assert_refused(document({"kind": "stranger", "labels": LABELS}, "costs"), "no space is registered for 'stranger'")


def test_a_constraint_with_no_lowering_is_not_skipped(add_kind):
    add_kind(constraints.CONSTRAINTS, StrangeConstraint)
    output = OUTPUTS["subset"] | {"constraints": [{"kind": "strange", "of": LABELS}]}
    assert_refused(document(output, "costs"), "is registered for 'strange'")


def test_a_constraint_with_no_check_is_refused_before_any_row(add_kind, monkeypatch):
    add_kind(constraints.CONSTRAINTS, StrangeConstraint)
    find = lowering.LOWERINGS.find
    monkeypatch.setattr(lowering.LOWERINGS, "find", lambda kind: find("excludes"))
    output = OUTPUTS["subset"] | {"constraints": [{"kind": "strange", "of": LABELS}]}
    with pytest.raises(UnknownKindError, match="no check is registered for 'strange'"):
        decispec.Decoder(document(output, "costs"))
    assert not decispec.check(document(output, "costs")).ok


def test_a_theorem_about_a_loss_is_not_lent_to_its_subclass():
    class Weighted(losses.Hamming):
        """Another loss, with the same keys."""

    spec = decispec.load(
        document(OUTPUTS["sequence"], "logits", {"kind": "hamming"}) | {"deployed": {"kind": "argmax"}}
    )
    assert baseline_of(Head(spec), spec.deployed).is_optimal_where_feasible
    other = spec.model_copy(update={"loss": Weighted()})
    assert not baseline_of(Head(other), other.deployed).is_optimal_where_feasible


def test_a_loss_with_no_answer_on_this_space_is_not_taken_for_another(monkeypatch):
    takes_more = replace(outputs.Sequence.traits, losses=("zhao",))
    monkeypatch.setattr(outputs.Sequence, "traits", takes_more)
    given = document(OUTPUTS["sequence"], "logits", {"kind": "zhao"})
    given["scores"]["assume"] = "independent"
    assert_refused(given, "no loss is registered for 'zhao' on a SequenceSpace")


def test_a_kind_that_leaves_a_question_open_cannot_be_registered():
    with pytest.raises(TypeError, match=r"does not answer: .*encode.*well_formed"):
        SPACES.register("half")(type("HalfSpace", (Space,), {}))
    with pytest.raises(TypeError, match=r"does not answer: .*holds"):
        constraints.CONSTRAINTS.add(constraints.OrderConstraint)
