"""Sequences that go on from their prompts, some tokens a step.

A kernel's rounding depends on the shapes that it is given, and in bfloat16 that is enough to tip a choice of token.
So no shape here depends on the batch: prompts are read in aligned blocks, every step is padded to the same number of
tokens, and each sequence attends by itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from skillforge.models.inference.attention import as_mask, block_tokens
from skillforge.models.inference.batches import infer
from skillforge.models.inference.families import has_experts, pass_inputs
from skillforge.models.inference.memory import Memory
from skillforge.models.inference.reader import TreeReader
from skillforge.models.inference.recurrent import Runs, advance, stacked
from skillforge.models.inference.tree import Query

# Up to about so many tokens, much of a step's time goes to reading the weights, whatever its size.
_CPU_STEP_TOKENS = 16
_GPU_STEP_TOKENS = 128
# A cache grows by so many tokens. Spare ones are masked, since a kernel is planned anew for each shape.
_GROWTH_TOKENS = 64


class SequenceCache:
    """What the model holds of one sequence."""

    def __init__(self, length: int, memory: Memory) -> None:
        self.length = self.capacity = length
        # Taken from every key: softmax ignores it, and it would cost the scores their precision in 16 bits.
        self.centres = {layer: keys.mean(0, keepdim=True) for layer, (keys, _) in memory.attention.items()}
        # Keys and values, of shape (2, heads, capacity, width).
        self.attention = {
            layer: torch.stack([(keys - self.centres[layer]).transpose(0, 1), values.transpose(0, 1)])
            for layer, (keys, values) in memory.attention.items()
        }
        self.recurrent = {layer: stacked([states[length]]) for layer, states in memory.recurrent.items()}

    def extend(self, tokens: int) -> range:
        """Makes room for so many more, and gives their positions."""
        self.length += tokens
        if missing := self.length + -self.length % _GROWTH_TOKENS - self.capacity:
            self.capacity += missing
            for layer, held in self.attention.items():
                self.attention[layer] = nn.functional.pad(held, (0, 0, 0, missing))
        return range(self.length - tokens, self.length)


class BatchWriter:
    """For a model that `can_read_trees`."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._reader = TreeReader(
            model, lambda inputs, *_: model(**inputs).logits, block_tokens(model.device), aligned=True
        )
        self.step_tokens = _CPU_STEP_TOKENS if model.device.type == "cpu" else _GPU_STEP_TOKENS
        # An expert's matrix product has as many rows as the step's tokens that chose it.
        self.most_sequences = 1 if has_experts(model.config) else self.step_tokens

    def start(self, prompt: tuple[int, ...]) -> Iterator[SequenceCache | None]:
        """Yields after each pass: at last the prompt's cache, if memory allows."""
        memory = None
        for finished in self._reader.read({0: Query(prompt, (), remember=True)}):
            memory = answer.memory if (answer := finished.get(0)) else None
            yield None
        if memory:
            yield infer(SequenceCache, len(prompt), memory)

    def step(self, unread: list[tuple[SequenceCache, list[int]]]) -> Tensor:
        """Reads each sequence's new tokens, at most `step_tokens` in all, and gives its logits for the next."""
        tokens: list[int] = []
        runs: list[_Run] = []
        for cache, new in unread:
            runs.append(_Run(cache, slice(len(tokens), len(tokens) + len(new)), cache.extend(len(new))))
            tokens += new
        padding = [0] * (self.step_tokens - len(tokens))
        positions = torch.tensor([position for run in runs for position in run.positions] + padding)
        inputs = pass_inputs(self._model, tokens + padding, positions, _Step(runs, self._model.device))
        logits: Tensor = self._model(**inputs).logits[0]
        return logits[[run.slots.stop - 1 for run in runs]]


class _Run(NamedTuple):
    cache: SequenceCache
    # Where its tokens are in the step, and in their sequence.
    slots: slice
    positions: range


class _Step:
    def __init__(self, runs: list[_Run], device: torch.device) -> None:
        self._runs, self._device = runs, device
        self._masks: dict[int | None, list[Tensor]] = {}

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None, sinks: Any
    ) -> Tensor:
        tokens, heads, _ = key.shape
        group = query.shape[1] // heads
        if window not in self._masks:
            self._masks[window] = [_mask(run, window, group, query) for run in self._runs]
        centre = _padded(torch.cat([run.cache.centres[layer] for run in self._runs for _ in run.positions]), tokens)
        new = torch.stack([key - centre, value]).transpose(1, 2)
        query = torch.unflatten(query, 1, (heads, group))
        if sinks is not None:
            sinks = (sinks.view(heads, group, 1) - scale * query @ centre[..., None]).transpose(0, 1).flatten(1, 2)
        # The query heads that share a key head count as more tokens, so that its keys are read once.
        query, parts = query.transpose(0, 1).flatten(1, 2), []
        for (cache, slots, positions), mask in zip(self._runs, self._masks[window], strict=True):
            cache.attention[layer][:, :, positions.start : positions.stop] = new[:, :, slots]
            keys, values = cache.attention[layer]
            rows = slice(slots.start * group, slots.stop * group)
            scores = torch.baddbmm(mask, query[:, rows].contiguous(), keys.mT, alpha=scale)
            if sinks is None:
                parts.append(scores.softmax(-1) @ values)
            else:
                parts.append(torch.cat([scores, sinks[:, rows].to(scores)], dim=-1).softmax(-1)[..., :-1] @ values)
        output = torch.unflatten(torch.cat(parts, dim=1), 1, (-1, group)).transpose(0, 1).flatten(1, 2)
        return _padded(output, tokens)

    def recur(self, layer: Any, inputs: Tensor, decay: Tensor, rate: Tensor) -> Tensor:
        parts = []
        for cache, run in self._recurrent_runs:
            before = cache.recurrent[layer.layer_idx]
            output, cache.recurrent[layer.layer_idx] = advance(layer, run, before, inputs, decay, rate)
            parts.append(output)
        return _padded(torch.cat(parts), len(inputs))

    @cached_property
    def _recurrent_runs(self) -> list[tuple[SequenceCache, Runs]]:
        return [(cache, Runs([range(slots.start, slots.stop)], self._device)) for cache, slots, _ in self._runs]


def _mask(run: _Run, window: int | None, group: int, like: Tensor) -> Tensor:
    places = torch.arange(run.cache.capacity, device=like.device)
    behind = places[run.positions.start : run.positions.stop].repeat_interleave(group)[:, None] - places
    return as_mask((behind >= 0) & (behind < window) if window else behind >= 0, like.dtype)


def _padded(rows: Tensor, count: int) -> Tensor:
    return torch.cat([rows, rows.new_zeros(count - len(rows), *rows.shape[1:])])


@dataclass
class LibraryCache:
    unread: list[int]
    held: Any = None


class SingleWriter:
    """One sequence of any model, in the library's own cache."""

    step_tokens = _CPU_STEP_TOKENS
    most_sequences = 1

    def __init__(self, model: Any) -> None:
        self._model = model

    def start(self, prompt: tuple[int, ...]) -> Iterator[LibraryCache]:
        """The prompt is read in the first step."""
        yield LibraryCache(list(prompt))

    def step(self, unread: list[tuple[LibraryCache, list[int]]]) -> Tensor:
        [(cache, new)] = unread
        tokens = torch.tensor([cache.unread + new], device=self._model.device)
        output = self._model(input_ids=tokens, cache=cache.held, use_cache=True, logits_to_keep=1)
        cache.unread, cache.held = [], output.cache
        logits: Tensor = output.logits[:, -1]
        return logits
