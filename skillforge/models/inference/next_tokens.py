"""A language model's next-token probabilities, reduced on its device to the few numbers that a judge needs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from skillforge.models.inference.batches import in_batches, token_budget
from skillforge.models.inference.families import can_read_trees, scales_by_length
from skillforge.models.inference.logits import ROWS_AT_ONCE, give_float32_logits
from skillforge.models.inference.reader import Finished, TreeReader
from skillforge.models.inference.states import depth_needed, pool, recording
from skillforge.models.inference.tree import Answer, Query


class NextTokenReader:
    """A row is the probability of each answer, by any of its tokens, and then the log-probability of the target."""

    def __init__(self, model: Any, answers: Sequence[Sequence[int]], pass_tokens: int | None = None) -> None:
        give_float32_logits(model)
        self._model = model
        self._answers = [torch.tensor(tokens, device=model.device, dtype=torch.long) for tokens in answers]
        self._budget = pass_tokens or token_budget(model.device)
        self._trees = TreeReader(model, self._head, self._budget) if can_read_trees(model.config) else None

    def read(self, queries: Mapping[int, Query]) -> Iterator[Finished]:
        if self._trees:
            return self._trees.read(queries)
        lengths = {key: len(query.tokens) for key, query in queries.items()}
        budget = 0 if scales_by_length(self._model.config.get_text_config()) else self._budget
        return in_batches(lambda keys: self._read_whole([queries[key] for key in keys]), lengths, budget)

    def _head(self, inputs: dict[str, Any], places: Tensor, targets: Tensor) -> Tensor:
        return self._reduce(self._model(**inputs, logits_to_keep=places).logits[0], targets)

    def _read_whole(self, batch: list[Query]) -> list[Answer]:
        device, width = self._model.device, max(len(query.tokens) for query in batch)
        # No token sees those after it, so padding on the right needs no mask.
        padded = [query.tokens + query.tokens[-1:] * (width - len(query.tokens)) for query in batch]
        tail = width - min((query.places[0] for query in batch if query.places), default=0)
        stop_after = depth_needed(self._model, batch)
        with recording(self._model, {layer for query in batch for layer in query.layers}, stop_after) as states:
            tokens = torch.tensor(padded, device=device)
            logits = self._model(input_ids=tokens, use_cache=False, logits_to_keep=tail).logits
        pooled = {
            row: ([row * width + len(query.tokens) - 1], [row * width + at for at in query.span])
            for row, query in enumerate(batch)
            if query.layers
        }
        features = pool(states, dict(enumerate(batch)), pooled)
        if stop_after:
            return [Answer([], features[row]) for row in range(len(batch))]
        # Counted from the end, because some models ignore `logits_to_keep`.
        wanted = torch.cat([logits[row, [at - width for at in query.places]] for row, query in enumerate(batch)])
        targets = [target for query in batch for target in query.targets or [0] * len(query.places)]
        rows = iter(self._reduce(wanted, torch.tensor(targets, device=device)).tolist())
        return [Answer([next(rows) for _ in query.places], features.get(row)) for row, query in enumerate(batch)]

    def _reduce(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The whole vocabulary is needed: it shows when a model wanted to give none of the answers."""
        parts = []
        for some, wanted in zip(torch.split(logits, ROWS_AT_ONCE), torch.split(targets, ROWS_AT_ONCE), strict=True):
            logprobs = some.log_softmax(-1, dtype=torch.float32)
            answers = [logprobs[:, tokens].exp().sum(-1) for tokens in self._answers]
            parts.append(torch.stack([*answers, logprobs.gather(1, wanted[:, None])[:, 0]], dim=1))
        return torch.cat(parts)
