"""The penalty head: for each kind of rewrite, a ridge regression that tells it from genuine responses.

The kinds lie apart, and one boundary for all would cut off genuine responses. One regression for the labels too would
cost several points of accuracy, since every response then lies somewhere along the direction of the rewrites.
"""

from collections.abc import Collection, Sequence
from typing import get_args

import numpy as np
from sklearn.linear_model import Ridge

from skillforge.heads.fitting import CaseFeatures, FittedRegression, Linear, scaling
from skillforge.heads.rewrites import RewriteKind
from skillforge.heads.scoring import assessment

# Rewrites have exact labels, so their regressions need less shrinking.
_SHRINKAGE = 0.1
# On a scale from genuine (0) to rewritten (1), the penalty starts here at the earliest, and grows at this rate.
_LEAST_TOLERATED, _STEEPNESS = 0.4, 8.0
# Of the better responses to prompts that a regression has not seen, it leaves this share alone.
_SPARED = 0.95


def fit_penalty(examples: Sequence[CaseFeatures], folds: Sequence[int]) -> FittedRegression:
    """Two folds or more must hold genuine responses."""
    without = {}
    for number in set(folds):
        held_out = {text for each, n in zip(examples, folds, strict=True) if n == number for text in each.responses}
        without[number] = _regress([each for each, n in zip(examples, folds, strict=True) if n != number], held_out)
    unseen = [without[number](each.features) for each, number in zip(examples, folds, strict=True)]
    # A bad response may really be no answer, and must not raise what is tolerated.
    targets = np.concatenate([each.targets for each in examples])
    better = np.vstack(unseen)[targets >= min(targets.mean(), targets.max())]
    tolerated = np.maximum(_LEAST_TOLERATED, np.quantile(better, _SPARED, axis=0))
    linear = _regress(examples)
    biases = _STEEPNESS * (linear.bias - tolerated)
    out_of_fold = [[assessment("penalty", _STEEPNESS * (row - tolerated)) for row in rows] for rows in unseen]
    return FittedRegression(Linear(_STEEPNESS * linear.weights, linear.centre, tuple(biases.tolist())), out_of_fold)


def _regress(examples: Sequence[CaseFeatures], held_out: Collection[str] = ()) -> Linear:
    """A response that is `held_out` may stand among the rewrites, as an off-topic answer to another case."""
    centre, scale, shrinkage = scaling(examples, standardise=True)
    genuine = [row for each in examples for row in each.features]
    rewrites = [(kind, row) for each in examples for (kind, text), row in each.rewrites.items() if text not in held_out]
    slopes, biases = [], []
    for kind in get_args(RewriteKind):
        rows = np.array(genuine + [row for its_kind, row in rewrites if its_kind == kind])
        ridge = Ridge(alpha=_SHRINKAGE * shrinkage).fit((rows - centre) / scale, np.arange(len(rows)) >= len(genuine))
        slopes.append(ridge.coef_ / scale)
        biases.append(float(ridge.intercept_))
    return Linear(np.column_stack(slopes).astype(np.float32), centre, tuple(biases))
