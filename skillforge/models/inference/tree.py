"""Token sequences laid out as their prefix tree, depth first. A slot is a token's place in that layout."""

import sys
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from skillforge.models.inference.memory import Memory

_STILL_OPEN = sys.maxsize


@dataclass(frozen=True)
class Query:
    """Asks for the model's output at each of `places`: rising indices into `tokens`. With none, it needs no logits."""

    tokens: tuple[int, ...]
    places: Sequence[int]
    # For each place, the next token whose probability is wanted.
    targets: Sequence[int] = ()
    # Of these layers, the hidden states are wanted too: at the last token, and their mean over the tokens of `span`.
    layers: Sequence[int] = ()
    span: range = range(0)
    # Whether the model's memory of the tokens is wanted, to go on from them. Such a query is read alone.
    remember: bool = False


class Answer(NamedTuple):
    # One for each of the query's places.
    rows: list[list[float]]
    # Of shape (layers, 2, width), if the query named layers.
    features: torch.Tensor | None = None
    memory: Memory | None = None


class Output(NamedTuple):
    slot: int
    key: int
    target: int


class Tree:
    """Slot `a` is an ancestor of slot `b`, or `b` itself, exactly when `a <= b < ends[a]`."""

    def __init__(self, queries: Mapping[int, Query]) -> None:
        self.tokens: list[int] = []
        self.outputs: list[Output] = []
        self.last_path: tuple[int, ...] = ()
        # A root's parent is -1.
        self.parents: list[int] = []
        # The slots at which a sequence ends or two part.
        self.forks: set[int] = set()
        self._last_slots: dict[int, int] = {}
        self._spans: dict[int, list[int]] = {}
        positions: list[int] = []
        ends: list[int] = []
        slots: list[int] = []
        for key, query in sorted(queries.items(), key=lambda item: item[1].tokens):
            shared, free = shared_length(self.last_path, query.tokens), len(self.tokens)
            for slot in slots[shared:]:
                ends[slot] = free
            self.tokens += query.tokens[shared:]
            positions += range(shared, len(query.tokens))
            ends += [_STILL_OPEN] * (len(self.tokens) - free)
            slots[shared:] = range(free, len(self.tokens))
            self.parents += ([slots[shared - 1] if shared else -1, *slots[shared:]])[:-1]
            self.forks |= {slots[-1], slots[shared - 1]}
            targets = query.targets or [0] * len(query.places)
            self.outputs += (Output(slots[at], key, target) for at, target in zip(query.places, targets, strict=True))
            self.last_path, self._last_slots[key] = query.tokens, slots[-1]
            if query.layers:
                self._spans[key] = slots[query.span.start : query.span.stop]
        self.outputs.sort()
        self.positions, self.ends = torch.tensor(positions), torch.tensor(ends)

    @property
    def first_read(self) -> int:
        """The first slot at which anything is read."""
        outputs = [each.slot for each in self.outputs[:1]]
        return min([*outputs, *self._last_slots.values(), *(span[0] for span in self._spans.values())])

    def ending_in(self, slots: range) -> list[int]:
        return [key for key, last in self._last_slots.items() if last in slots]

    def pooled_in(self, slots: range) -> dict[int, tuple[list[int], list[int]]]:
        """For the queries that pool states here: their last token and their span, counted from the first slot."""

        def inside(wanted: list[int]) -> list[int]:
            return [slot - slots.start for slot in wanted if slot in slots]

        return {
            key: (inside([self._last_slots[key]]), inside(span))
            for key, span in self._spans.items()
            if span[0] < slots.stop and self._last_slots[key] >= slots.start
        }

    def outputs_in(self, slots: range) -> list[Output]:
        return self.outputs[bisect_left(self.outputs, (slots.start,)) : bisect_left(self.outputs, (slots.stop,))]

    def queries_through(self, slot: int) -> list[int]:
        end = int(self.ends[slot])
        return [key for key, last in self._last_slots.items() if slot <= last < end]


def shared_length(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    # Comparing slices runs in C, so bisecting beats a loop over the tokens.
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])
