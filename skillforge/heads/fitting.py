"""Ridge regressions on features: one for the labels, and others that tell rewrites from genuine responses.

One regression for both costs several points of accuracy, since every response then lies somewhere along the
direction of the rewrites. Apart, the others leave a genuine response alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from skillforge.heads.rewrites import RewriteKind
from skillforge.heads.scoring import Vector

Matrix = NDArray[np.float32]

# The output's gap between a good response and a bad one. Gentle enough that the logistic function keeps differences.
_GAP = 2.0
# Rewrites have exact labels, so their regression needs less shrinking.
_PENALTY_SHRINKAGE = 0.1
# On a scale from genuine (0) to rewritten (1), the penalty starts here and grows at this rate.
_TOLERATED, _STEEPNESS = 0.4, 8.0


@dataclass(frozen=True)
class CaseFeatures:
    """One case: a row for each response, how good each is from 0 to 1, and a row for each rewrite."""

    features: Matrix
    targets: Sequence[float]
    rewrites: Sequence[tuple[RewriteKind, Vector]] = ()


@dataclass(frozen=True)
class Linear:
    """With several outputs, each has a bias and a column of the weights."""

    weights: Vector
    centre: Vector
    bias: float | tuple[float, ...]

    def __call__(self, features: Matrix) -> Vector:
        return np.asarray((features - self.centre) @ self.weights + self.bias, dtype=np.float32)


def fit_preference(examples: Sequence[CaseFeatures], *, standardise: bool = True) -> Linear:
    """Responses to one prompt are compared with each other, and lone ones with their mean."""
    centre, scale, shrinkage = scaling(examples, standardise)
    rows: list[tuple[Vector, float, float]] = []
    for example in examples:
        pairs = np.argwhere(np.greater.outer(example.targets, example.targets))
        rows += [(example.features[good] - example.features[bad], 1.0, 1 / len(pairs)) for good, bad in pairs]
    middle = centre
    if lone := [example for example in examples if len(example.targets) == 1]:
        targets = np.array([example.targets[0] for example in lone])
        # The rarer side weighs as much as the commoner.
        high = targets > targets.mean()
        weights = len(lone) / 2 / np.where(high, high.sum(), (~high).sum())
        middle = np.average([example.features[0] for example in lone], axis=0, weights=weights).astype(np.float32)
        gaps = targets - np.average(targets, weights=weights)
        rows += [(example.features[0] - middle, *rest) for example, *rest in zip(lone, gaps, weights, strict=True)]
    if not rows:
        return Linear(np.zeros_like(centre), centre, 0.0)
    differences, wanted, importance = map(np.array, zip(*rows, strict=True))
    ridge = Ridge(alpha=shrinkage, fit_intercept=False).fit(differences / scale, wanted, importance)
    slopes = (_GAP * ridge.coef_ / scale).astype(np.float32)
    return Linear(slopes, centre, float((centre - middle) @ slopes))


def fit_penalty(examples: Sequence[CaseFeatures]) -> Linear:
    """An output for each kind of rewrite. They lie apart, and one boundary for all cuts off genuine responses."""
    centre, scale, shrinkage = scaling(examples, standardise=True)
    genuine = [row for example in examples for row in example.features]
    rewrites = [each for example in examples for each in example.rewrites]
    slopes, biases = [], []
    for kind in sorted({kind for kind, _ in rewrites}):
        rows = np.array(genuine + [row for its_kind, row in rewrites if its_kind == kind])
        labels = np.arange(len(rows)) >= len(genuine)
        ridge = Ridge(alpha=_PENALTY_SHRINKAGE * shrinkage).fit((rows - centre) / scale, labels)
        slopes.append(_STEEPNESS * ridge.coef_ / scale)
        biases.append(_STEEPNESS * (float(ridge.intercept_) - _TOLERATED))
    return Linear(np.column_stack(slopes).astype(np.float32), centre, tuple(biases))


def head_layers(depth: int) -> tuple[int, ...]:
    """The middle layers hold what a text means. The last are given over to the next token."""
    middle = (depth + 1) // 2
    return tuple(range(middle, max(middle, int(0.8 * depth)) + 1, 2))


def scaling(examples: Sequence[CaseFeatures], standardise: bool) -> tuple[Vector, Vector, float]:
    """The mean, the spread, and the ridge's strength: the mean squared norm of a response, so that none is tuned."""
    responses = np.vstack([example.features for example in examples])
    centre, spread = responses.mean(axis=0), responses.std(axis=0)
    scale = np.maximum(spread, 0.1 * np.median(spread) + 1e-6) if standardise else np.ones_like(spread)
    return centre, scale, float(((spread / scale) ** 2).sum()) or 1.0
