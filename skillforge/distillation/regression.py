"""One criterion's head: a ridge regression of the teacher's assessments on the student's features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import Ridge

from skillforge.heads.fitting import CaseFeatures, FittedRegression, Linear, scaling
from skillforge.readout import VETO_BELOW

Numbers = NDArray[np.float64]

# Times the mean squared norm of a response. A teacher is less noisy than people, and often wants less than 1.
_SHRINKAGES = np.array([0.02, 0.1, 0.5, 2.5])
# How much a case's mean counts beside the differences within it, which are what a trainer learns from.
_MEAN_SHARE, _RELATIVE_MEAN_SHARE = 0.7, 0.3
_SLOPES = (0.1, 4.0)


def fit_assessments(
    examples: Sequence[CaseFeatures], folds: Sequence[int], *, relative: bool = False, veto: bool = False
) -> FittedRegression:
    """The sigmoid of the output is on the teacher's scale, so the teacher's weights keep their meaning."""
    centre, scale, shrinkage = scaling(examples, standardise=True)
    sizes = [len(example.targets) for example in examples]
    features = (np.vstack([example.features for example in examples]) - centre) / scale
    targets, fold = np.concatenate([example.targets for example in examples]), np.repeat(folds, sizes)
    logits = _logits(targets)
    share = _RELATIVE_MEAN_SHARE if relative else _MEAN_SHARE
    rows, wanted = _within_cases(features, sizes, share), _within_cases(logits - logits.mean(), sizes, share)

    def slopes(kept: NDArray[np.bool_], strengths: Numbers) -> Numbers:
        ridge = Ridge(alpha=shrinkage * strengths, fit_intercept=False)
        ridge.fit(rows[kept], np.tile(wanted[kept, None], len(strengths)))
        return np.reshape(ridge.coef_, (len(strengths), -1))

    unseen = np.zeros((len(targets), len(_SHRINKAGES)))
    for number in set(folds):
        unseen[fold == number] = features[fold == number] @ slopes(fold != number, _SHRINKAGES).T
    best = int(((_within_cases(unseen, sizes, share) - wanted[:, None]) ** 2).sum(axis=0).argmin())
    gain, bias = _calibration(unseen[:, best], expit(logits))
    outputs = gain * unseen[:, best]
    if veto:
        bias = -_cut(outputs, int((targets < VETO_BELOW).sum()))
    weights = gain * slopes(np.ones(len(rows), bool), _SHRINKAGES[best : best + 1])[0] / scale
    out_of_fold = np.split(expit(outputs + bias), np.cumsum(sizes)[:-1])
    return FittedRegression(Linear(weights.astype(np.float32), centre, bias), [each.tolist() for each in out_of_fold])


def _logits(targets: Numbers) -> Numbers:
    """A grade of 0 or 1 is put just past the nearest other, and is no outlier."""
    gaps = np.minimum(targets, 1 - targets)
    edge = np.clip(gaps[gaps > 0].min(initial=1.0) / 2, 1e-3, 0.02)
    return np.asarray(logit(np.clip(targets, edge, 1 - edge)))


def _within_cases(values: NDArray[np.floating], sizes: Sequence[int], share: float) -> NDArray[np.floating]:
    """With each case's mean reduced to this share."""
    return np.concatenate([part - (1 - share) * part.mean(axis=0) for part in np.split(values, np.cumsum(sizes)[:-1])])


def _calibration(outputs: Numbers, targets: Numbers) -> tuple[float, float]:
    """Platt scaling. The slope stays positive, so a weak head is flattened and never reversed."""

    def loss(line: Numbers) -> float:
        logits = line[0] * outputs + line[1]
        return float(np.mean(np.logaddexp(0, logits) - targets * logits))

    gain, bias = minimize(loss, np.array([1.0, logit(targets.mean())]), bounds=[_SLOPES, (None, None)]).x
    return float(gain), float(bias)


def _cut(outputs: Numbers, below: int) -> float:
    """A regression pulls rare failures towards the mean, so a veto is set to fire as often as the teacher's."""
    return float(np.sort(outputs)[below - 1 : below + 1].mean())
