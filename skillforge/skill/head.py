"""A learned head as it is stored in a skill: JSON, so that loading one runs no code."""

import base64
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from skillforge.types import Frozen

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SKETCH_WIDTH = 128
HeadKind = Literal["preference", "penalty", "assessment"]


class TrainingResponse(Frozen):
    case: str | int = Field(description="The id of its case.")
    label: str


class HeadPrompt(Frozen):
    """What the backbone reads around a case. The same as a probe's, so that one forward pass serves both."""

    system: str
    question: str
    layers: tuple[int, ...] = Field(min_length=1, description="Counted from 1.")


class Head(Frozen):
    """A linear model on hidden states."""

    format: Literal[1] = 1
    kind: HeadKind = Field(
        description="Of the largest output x, the assessment is sigmoid(x), or exp(-max(0, x)) for a penalty."
    )
    backbone: str = Field(pattern="^local/.", description="As for `--model`.")
    revision: str = Field(description="The hub's commit, or a hash of a folder's weights.")
    prompt: HeadPrompt
    bias: float | tuple[float, ...] = Field(description="One for each output.")
    training: tuple[TrainingResponse, ...] = Field(description="For naming the nearest. No text is kept.")
    weights: str = Field(
        description="For each feature, one for each output. Little-endian float32 in base64, as are the next two."
    )
    centre: str = Field(description="The mean features of the training responses.")
    sketches: str = Field(description=f"For each of `training`, its features folded into {SKETCH_WIDTH} numbers.")
    stands_for: str | None = Field(
        default=None, exclude_if=lambda what: what is None, description="What an `assessment` head learned to answer."
    )

    @model_validator(mode="after")
    def _arrays_fit(self) -> Self:
        import numpy as np

        weights, centre, sketches = self.arrays
        expected = np.size(self.bias) * len(centre)
        if not expected or len(weights) != expected or len(sketches) != SKETCH_WIDTH * len(self.training):
            raise ValueError("its arrays differ in length")
        if not all(np.isfinite(each).all() for each in (*self.arrays, self.bias)):
            raise ValueError("it holds a number that is not finite")
        return self

    @cached_property
    def arrays(self) -> "tuple[NDArray[np.float32], ...]":
        import numpy as np

        encoded = self.weights, self.centre, self.sketches
        return tuple(np.frombuffer(base64.b64decode(text, validate=True), "<f4") for text in encoded)
