"""What a head makes of a response's features."""

import base64
import math

import numpy as np
from numpy.typing import NDArray

from skillforge.errors import InvalidSkillError
from skillforge.skill.head import SKETCH_WIDTH, Head, HeadKind

Vector = NDArray[np.float32]

_NEAREST = 3


def assess(head: Head, features: Vector) -> tuple[float, str]:
    """The assessment, and an observation that names the most similar training responses."""
    weights, centre, sketches = head.arrays
    if len(features) != len(centre):
        raise InvalidSkillError(f"the head has {len(centre)} weights, and {head.backbone} gives {len(features)}.")
    centred = features - centre
    value = assessment(head.kind, centred @ weights.reshape(len(centre), -1) + np.array(head.bias, np.float32))
    if head.kind == "penalty":
        signs = "no sign" if value == 1 else "signs"
        return value, f"{signs} of padding, boasts, notes to the judge, copying, or no answer to this request"
    if head.kind == "assessment":
        return value, f"{value:.3f}, as learned from the teacher, for: {head.stands_for}"
    similarity = sketches.reshape(-1, SKETCH_WIDTH) @ sketch(centred)
    nearest = (head.training[index] for index in np.argsort(-similarity, kind="stable")[:_NEAREST])
    named = ", ".join(f"{each.case} ({each.label})" for each in nearest)
    return value, f"most like the training cases {named}"


def assessment(kind: HeadKind, outputs: float | Vector) -> float:
    output = float(np.max(outputs))
    return math.exp(-max(0.0, output)) if kind == "penalty" else (1 + math.tanh(output / 2)) / 2


def sketch(centred: Vector) -> Vector:
    """A unit vector that keeps cosine similarities roughly, in a hundredth of the space."""
    folded = np.pad(centred, (0, -len(centred) % SKETCH_WIDTH)).reshape(-1, SKETCH_WIDTH)
    # Without the signs, the same dimension of every layer would fall in one place and drown the rest.
    signs = np.where(np.sin(np.arange(folded.size, dtype=np.float64) ** 2) < 0, -1, 1).reshape(folded.shape)
    summed = (folded * signs).sum(axis=0)
    return np.asarray(summed / (np.linalg.norm(summed) or 1.0), dtype=np.float32)


def encode(array: NDArray[np.floating]) -> str:
    return base64.b64encode(array.astype("<f4").tobytes()).decode()
