"""Sequences that go on from their prompts, some tokens a step."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from skillforge.models.inference.attention import as_mask
from skillforge.models.inference.families import pass_inputs
from skillforge.models.inference.memory import Memory, State
from skillforge.models.inference.recurrent import Runs, advance, stacked
from skillforge.models.inference.tree import shared_length

_SPARE_TOKENS = 64


class _Layer(NamedTuple):
    """Keys and values. Those of the prefix, of shape (heads, tokens, width), are read once for all rows."""

    # Taken from every key: softmax ignores it, and it would cost the scores their precision in 16 bits.
    centre: Tensor
    prefix: list[Tensor]
    # Of shape (rows, heads, capacity, width).
    rows: list[Tensor]


class BatchWriter:
    """For a model that `can_read_trees`. Each prompt starts a row. Their `memories` are emptied, to save space."""

    def __init__(self, model: Any, prompts: list[tuple[int, ...]], memories: list[Memory]) -> None:
        lengths, shared = list(map(len, prompts)), shared_length(min(prompts), max(prompts))
        self._model, self._lengths, self._shared = model, lengths, shared
        self._capacity = max(lengths) - shared + _SPARE_TOKENS
        self._attention: dict[int, _Layer] = {}
        for layer in list(memories[0].attention):
            keys, values = zip(*(each.attention.pop(layer) for each in memories), strict=True)
            centre = keys[0].mean(0)
            pair = [each - centre for each in keys], list(values)
            prefix = [paths[0][:shared].transpose(0, 1).clone(memory_format=torch.contiguous_format) for paths in pair]
            self._attention[layer] = _Layer(centre, prefix, list(map(self._as_rows, pair)))
        self._recurrent: dict[int, State] = {
            layer: stacked([each.recurrent.pop(layer)[length] for each, length in zip(memories, lengths, strict=True)])
            for layer in list(memories[0].recurrent)
        }

    def step(self, unread: list[list[int]]) -> Tensor:
        """Reads each row's new tokens, and gives its logits for the next."""
        runs: list[range] = []
        positions: list[int] = []
        for row, tokens in enumerate(unread):
            runs.append(range(len(positions), len(positions) + len(tokens)))
            positions += range(self._lengths[row], self._lengths[row] + len(tokens))
            self._lengths[row] += len(tokens)
        if (missing := max(self._lengths) - self._shared - self._capacity) > 0:
            self._capacity += missing + _SPARE_TOKENS
            for _, _, pair in self._attention.values():
                pair[:] = (nn.functional.pad(each, (0, 0, 0, missing + _SPARE_TOKENS)) for each in pair)
        inputs = pass_inputs(self._model, [token for each in unread for token in each], torch.tensor(positions), self)
        self._runs, self._positions = Runs(runs, self._model.device), inputs["position_ids"][0]
        self._new = self._runs.cells // self._runs.tokens.shape[1], slice(None), self._positions - self._shared
        self._masks: dict[int | None, Tensor] = {}
        logits: Tensor = self._model(**inputs, logits_to_keep=self._runs.tokens[:, -1]).logits[0]
        return logits

    def drop(self, row: int) -> None:
        """The last row takes its place, so that no other is copied."""

        def without(rows: Tensor) -> Tensor:
            rows[row] = rows[-1]
            return rows[:-1]

        self._lengths[row] = self._lengths[-1]
        self._lengths.pop()
        for _, _, pair in self._attention.values():
            pair[:] = map(without, pair)
        self._recurrent = {layer: State(*map(without, state)) for layer, state in self._recurrent.items()}

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None, sinks: Any
    ) -> Tensor:
        centre, (first_keys, first_values), (keys, values) = self._attention[layer]
        keys[self._new], values[self._new] = key - centre, value
        (rows, width), heads = self._runs.tokens.shape, key.shape[1]
        group = query.shape[1] // heads
        if window not in self._masks:
            self._masks[window] = self._mask(window, group, query.dtype)
        # The query heads that share a key head count as more tokens, so that its keys are read once.
        query = query[self._runs.tokens].view(rows, width, heads, group, -1).transpose(1, 2).flatten(2, 3)
        scores = torch.cat([torch.einsum("rhqd,hkd->rhqk", query, first_keys), query @ keys.mT], dim=-1)
        scores = torch.add(self._masks[window], scores, alpha=scale)
        if sinks is not None:
            sinks = sinks.view(heads, group, 1).repeat(1, width, 1) - scale * query @ centre[:, :, None]
            scores = torch.cat([scores, sinks.to(scores.dtype)], dim=-1)
        first, own, _ = scores.softmax(-1).tensor_split([self._shared, self._shared + self._capacity], dim=-1)
        output = torch.einsum("rhqk,hkd->rhqd", first, first_values) + own @ values
        output = torch.unflatten(output, 2, (width, group)).transpose(1, 2)
        return output.reshape(rows * width, heads * group, -1)[self._runs.cells]

    def recur(self, layer: Any, inputs: Tensor, decay: Tensor, rate: Tensor) -> Tensor:
        before = self._recurrent[layer.layer_idx]
        output, self._recurrent[layer.layer_idx] = advance(layer, self._runs, before, inputs, decay, rate)
        return output

    def _mask(self, window: int | None, group: int, dtype: torch.dtype) -> Tensor:
        """Over the spare capacity too: a product with a slice of the keys would copy them."""
        here = self._positions[self._runs.tokens].repeat_interleave(group, dim=1)[:, None, :, None]
        behind = here - torch.arange(self._shared + self._capacity, device=here.device)
        return as_mask((behind >= 0) & (behind < window) if window else behind >= 0, dtype)

    def _as_rows(self, paths: list[Tensor]) -> Tensor:
        rows = paths[0].new_zeros(len(paths), paths[0].shape[1], self._capacity, paths[0].shape[2])
        for row, path in zip(rows, paths, strict=True):
            row[:, : len(path) - self._shared] = path[self._shared :].transpose(0, 1)
        return rows


class SingleWriter:
    """One sequence of any model, in the library's own cache."""

    def __init__(self, model: Any, prompt: tuple[int, ...]) -> None:
        self._model, self._unread, self._cache = model, list(prompt), None

    def step(self, unread: list[list[int]]) -> Tensor:
        tokens = torch.tensor([self._unread + unread[0]], device=self._model.device)
        output = self._model(input_ids=tokens, cache=self._cache, use_cache=True, logits_to_keep=1)
        self._unread, self._cache = [], output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    def drop(self, row: int) -> None:
        self._cache = None
