import numpy as np
import pytest
from pydantic import ValidationError

from skillforge.heads.fitting import CaseFeatures, fit_penalty
from skillforge.heads.scoring import assess, encode
from skillforge.skill.head import Head, HeadPrompt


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


def test_kinds_of_rewrite_on_opposite_sides_of_the_genuine_responses_are_both_penalised():
    chance, longer = np.random.default_rng(0), np.repeat([3.0, 0.0], 20)

    def example():
        genuine, edit, nothing = chance.normal(size=(3, 40))
        return CaseFeatures(genuine[None], (), [("edit", edit + longer), ("non-answer", nothing - longer)])

    linear = fit_penalty([example() for _ in range(100)])
    head, unseen = stored(linear.weights, linear.centre, linear.bias), [example() for _ in range(50)]
    assert np.mean([assess(head, each.features[0])[0] for each in unseen]) > 0.95
    assert max(assess(head, row)[0] for each in unseen for _, row in each.rewrites) < 0.2


@pytest.mark.parametrize(
    ("weights", "bias", "output"), [([1, 2], -1.0, 4), ([[1, 0], [2, 3]], (-1.0, 0.5), 6.5), ([1, 2], -9.0, 0)]
)
def test_the_largest_output_sets_the_penalty(weights, bias, output):
    assert assess(stored(weights, [1, 1], bias), np.array([2, 3]))[0] == pytest.approx(np.exp(-output))


@pytest.mark.parametrize(("weights", "bias"), [([1, 2], (0.0, 0.0)), ([1, 2, 3, 4], 0.0), ([], ())])
def test_a_head_needs_a_weight_for_each_feature_and_output(weights, bias):
    with pytest.raises(ValidationError, match="differ in length"):
        stored(weights, [1, 1], bias)
