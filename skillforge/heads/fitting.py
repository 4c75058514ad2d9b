"""What fitting any head takes, and the preference head: a ridge regression of the labels on features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from skillforge.heads.rewrites import Rewrite
from skillforge.heads.scoring import Vector

Matrix = NDArray[np.float32]

# The output's gap between a good response and a bad one. Gentle enough that the logistic function keeps differences.
_GAP = 2.0


@dataclass(frozen=True)
class CaseFeatures:
    """One case: a row for each response, how good each is from 0 to 1, and a row for each rewrite."""

    features: Matrix
    targets: Sequence[float]
    responses: Sequence[str] = ()
    rewrites: Mapping[Rewrite, Vector] = field(default_factory=dict)


@dataclass(frozen=True)
class Linear:
    """With several outputs, each has a bias and a column of the weights."""

    weights: Vector
    centre: Vector
    bias: float | tuple[float, ...]

    def __call__(self, features: Matrix) -> Vector:
        return np.asarray((features - self.centre) @ self.weights + self.bias, dtype=np.float32)


class FittedRegression(NamedTuple):
    linear: Linear
    # For each case, the assessments of a head that was fitted without its fold.
    out_of_fold: list[list[float]]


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
