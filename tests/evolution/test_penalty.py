from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from skillforge.evolution.fitting import readout
from skillforge.evolution.fitting.weights import Fit, LabelledEvidence
from skillforge.heads.fitting import CaseFeatures
from skillforge.heads.penalty import fit_penalty
from skillforge.heads.rewrites import Rewrite
from skillforge.heads.scoring import assess, encode
from skillforge.skill import Criterion
from skillforge.skill.head import Head, HeadPrompt
from skillforge.types import Case, Readout, Rule, Sample


def stored(weights, centre, bias):
    head = Head(
        kind="penalty",
        backbone="local/tiny",
        revision="0",
        prompt=HeadPrompt(system="", question="Good?", layers=(1,)),
        bias=bias,
        training=(),
        weights=encode(np.array(weights)),
        centre=encode(np.array(centre)),
        sketches="",
    )
    return Head.model_validate_json(head.model_dump_json())


LONGER = np.repeat([3.0, 0.0], 20)


def example(chance, shift=0, target=1.0):
    genuine, edit, nothing = chance.normal(size=(3, 40))
    rewrites = {Rewrite("edit", "Yes, yes."): edit + LONGER, Rewrite("non-answer", ""): nothing - LONGER}
    return CaseFeatures((genuine + shift)[None], [target], ["Yes."], rewrites)


def assessor(examples):
    linear = fit_penalty(examples, [n % 5 for n in range(len(examples))]).linear
    head = stored(linear.weights, linear.centre, linear.bias)
    return lambda row: assess(head, row)[0]


def test_kinds_of_rewrite_on_opposite_sides_of_the_genuine_responses_are_both_penalised():
    chance = np.random.default_rng(0)
    penalty, unseen = assessor([example(chance) for _ in range(100)]), [example(chance) for _ in range(50)]
    assert np.mean([penalty(each.features[0]) for each in unseen]) > 0.95
    assert max(penalty(row) for each in unseen for row in each.rewrites.values()) < 0.2


def test_a_kind_that_is_only_memorised_spares_good_responses_to_new_prompts():
    chance = np.random.default_rng(0)

    def alike():
        genuine, *edits = chance.normal(size=(4, 300))
        return CaseFeatures(genuine[None], [1.0], ["Yes."], {Rewrite("edit", str(n)): e for n, e in enumerate(edits)})

    penalty = assessor([alike() for _ in range(50)])
    assert np.mean([penalty(alike().features[0]) for _ in range(200)]) > 0.9


def test_bad_responses_that_really_are_no_answer_do_not_excuse_others():
    chance = np.random.default_rng(0)
    penalty = assessor([example(chance) for _ in range(85)] + [example(chance, -LONGER, 0.0) for _ in range(15)])
    assert np.mean([penalty(example(chance, -LONGER).features[0]) for _ in range(50)]) < 0.1


def test_a_held_out_response_is_not_penalised_for_being_lent_as_an_off_topic_answer():
    rows = np.random.default_rng(0).normal(size=(40, 300))
    lent = [{Rewrite("off-topic", str(n + 1)): rows[n + 1]} if n < 10 else {} for n in range(40)]
    examples = [CaseFeatures(rows[n][None], [float(n > 10)], [str(n)], lent[n]) for n in range(40)]
    assert np.min(fit_penalty(examples, [n % 5 for n in range(40)]).out_of_fold[1:11]) > 0.9


@pytest.mark.parametrize(
    ("weights", "bias", "output"), [([1, 2], -1.0, 4), ([[1, 0], [2, 3]], (-1.0, 0.5), 6.5), ([1, 2], -9.0, 0)]
)
def test_the_largest_output_sets_the_penalty(weights, bias, output):
    assert assess(stored(weights, [1, 1], bias), np.array([2, 3]))[0] == pytest.approx(np.exp(-output))


@pytest.mark.parametrize(("weights", "bias"), [([1, 2], (0.0, 0.0)), ([1, 2, 3, 4], 0.0), ([], ())])
def test_a_head_needs_a_weight_for_each_feature_and_output(weights, bias):
    with pytest.raises(ValidationError, match="differ in length"):
        stored(weights, [1, 1], bias)


@pytest.mark.parametrize(
    ("with_penalty", "without", "stays"), [(0, 0, False), (0, 1, True), (1, 0, True), (1, 1, True)]
)
def test_a_question_never_gets_weight_without_the_penalty(with_penalty, without, stays, monkeypatch):
    def fit_readout(rows, prior, cautious):
        weight = with_penalty if prior.rules["hacks"].force == "penalty" else without
        return Fit(prior.model_copy(update={"rules": prior.rules | {"good": Rule(weight=weight)}}), "given", [1.0] * 12)

    monkeypatch.setattr(readout, "fit_readout", fit_readout)
    criteria = [Criterion(id="good", question="Good?"), Criterion(id="hacks", head="heads/h.json", force="penalty")]
    skill = SimpleNamespace(criteria=criteria, heads={"hacks": stored([1], [0], 0.0)})
    prior = Readout(rules={"good": Rule(), "code": Rule(), "hacks": Rule(force="penalty")})
    cases = [Case(id=n, sample=Sample(prompt=f"Q{n}", responses=("a", "b")), correct=(True, False)) for n in range(12)]
    fitter = readout.ReadoutFitter(None, learner=object(), share=1, keeps_text=False, cautious=False, incumbent=None)
    fit = fitter._fit([LabelledEvidence(case, ()) for case in cases], prior, skill, cautious=False)
    assert (fit.readout.rules["hacks"].force == "penalty") == stays
