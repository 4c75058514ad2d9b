"""A model's outputs for many sequences, reading each shared prefix once.

The sequences' prefix tree is walked depth first, so many tokens a forward pass, with no padding. So a skill is read
once a run, a prompt once for its responses, and a response once for its criteria.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from skillforge.models.inference.attention import TreePass
from skillforge.models.inference.batches import infer, token_budget
from skillforge.models.inference.families import adapt, pass_inputs
from skillforge.models.inference.memory import Memory
from skillforge.models.inference.states import depth_needed, depth_of, pool, recording
from skillforge.models.inference.tree import Answer, Query, Tree, shared_length

# Runs the model on the inputs, and gives a row of numbers for each of the places, which has a target.
Head = Callable[[dict[str, Any], Tensor, Tensor], Tensor]
# A row for each of a query's places.
Rows = list[list[float]]
# The queries that one pass finished. None is for a sequence that cannot fit in memory alone.
Finished = dict[int, Answer | None]

# A few paths outlive their batch, so that a skill survives the other prompts that are read between its cases.
_KEPT_PATHS = 4
_KEPT_TOKENS = 4096
# A path is found again by this many of its first tokens: more than unrelated prompts have in common.
_OPENING_TOKENS = 64
# A halved pass is doubled again after so many have fitted, since the shortage may have been another program's.
_PASSES_TO_REGROW = 16


class _Path(NamedTuple):
    tokens: tuple[int, ...]
    memory: Memory


class TreeReader:
    """For a model that `can_read_trees`.

    If `aligned`, passes start at multiples of `pass_tokens`, so a lone sequence is rounded alike whatever came before.
    """

    def __init__(self, model: Any, head: Head, pass_tokens: int | None = None, aligned: bool = False) -> None:
        adapt(model)
        self._model = model
        self._head = head
        self._most_tokens = self._pass_tokens = pass_tokens or token_budget(model.device)
        self._least_tokens = self._most_tokens if aligned else 1
        self._passes_fitted = 0
        # By the number of layers that read the path, and its opening.
        self._kept: dict[tuple[int, tuple[int, ...]], _Path] = {}

    def read(self, queries: Mapping[int, Query]) -> Iterator[Finished]:
        stop_after = depth_needed(self._model, queries.values())
        depth = stop_after or depth_of(self._model)
        groups: dict[tuple[int, ...], dict[int, Query]] = defaultdict(dict)
        for key, query in queries.items():
            opening = query.tokens[:_OPENING_TOKENS]
            groups[opening if (depth, opening) in self._kept else ()][key] = query
        for opening in sorted(groups, reverse=True):  # new paths come last, or they would push out those still needed
            left = groups[opening]
            while left:
                left = yield from self._walk(left, (depth, opening), stop_after)

    def _walk(
        self, queries: dict[int, Query], kept: tuple[int, tuple[int, ...]], stop_after: int | None
    ) -> Generator[Finished, None, dict[int, Query]]:
        """Stops at a token that cannot fit in memory, and returns the queries that are still to be read."""
        tree, left = Tree(queries), dict(queries)
        rows: dict[int, Rows] = defaultdict(list)
        features: dict[int, Tensor] = {}
        start, past = _resume(tree, self._kept.pop(kept, _Path((), Memory())), self._least_tokens)
        while start < len(tree.tokens):
            slots = range(start, min(start + self._pass_tokens, len(tree.tokens)))
            done = infer(self._forward, tree, queries, slots, past, stop_after)
            if done is None:
                if self._make_room(len(slots)):
                    continue
                failed = tree.queries_through(start)
                yield dict.fromkeys(failed)
                return {key: left[key] for key in left.keys() - failed}
            self._note_fitted()
            start, (numbers, pooled, past) = slots.stop, done
            features |= {key: features.get(key, 0) + part for key, part in pooled.items()}
            for output, row in zip(tree.outputs_in(slots), numbers, strict=True):
                rows[output.key].append(row)
            finished: Finished = {}
            for key in tree.ending_in(slots):
                memory = past if left.pop(key).remember else None
                finished[key] = Answer(rows.pop(key, []), features.pop(key, None), memory)
            yield finished
        self._keep(_Path(tree.last_path, past))
        return left

    def _forward(
        self, tree: Tree, queries: Mapping[int, Query], slots: range, past: Memory, stop_after: int | None
    ) -> tuple[Rows, dict[int, Tensor], Memory]:
        model, outputs, pooled = self._model, tree.outputs_in(slots), tree.pooled_in(slots)
        tree_pass, part = TreePass(tree, slots, past, model.device), slice(slots.start, slots.stop)
        inputs = pass_inputs(model, tree.tokens[part], tree.positions[part], tree_pass)
        places = torch.tensor([each.slot - slots.start for each in outputs], device=model.device, dtype=torch.long)
        targets = torch.tensor([each.target for each in outputs], device=model.device, dtype=torch.long)
        numbers: Rows = []
        with recording(model, {layer for key in pooled for layer in queries[key].layers}, stop_after) as states:
            numbers = self._head(inputs, places, targets).tolist()
        if tree_pass.future.depth != (stop_after or depth_of(model)):
            raise RuntimeError("this version of transformers did not hand the prefix tree to every layer")
        return numbers, pool(states, queries, pooled), tree_pass.future

    def _keep(self, path: _Path) -> None:
        if len(path.tokens) > _KEPT_TOKENS:
            path = infer(_shortened, path) or _Path((), Memory())
        if len(path.tokens) >= _OPENING_TOKENS:
            self._kept[path.memory.depth, path.tokens[:_OPENING_TOKENS]] = path
        if len(self._kept) > _KEPT_PATHS:
            del self._kept[next(iter(self._kept))]

    def _make_room(self, failed_tokens: int) -> bool:
        """Whether the next attempt will need less memory. If not, the budget is whole again for other sequences."""
        can_shrink = failed_tokens > self._least_tokens or bool(self._kept)
        self._pass_tokens = max(failed_tokens // 2, self._least_tokens) if can_shrink else self._most_tokens
        self._passes_fitted = 0
        self._kept.clear()
        return can_shrink

    def _note_fitted(self) -> None:
        self._passes_fitted += 1
        if self._passes_fitted % _PASSES_TO_REGROW == 0:
            self._pass_tokens = min(2 * self._pass_tokens, self._most_tokens)


def _resume(tree: Tree, path: _Path, multiple: int) -> tuple[int, Memory]:
    """How many of the tree's first slots are read already, as a multiple of that number, and the memory of them."""
    # Up to its first output the tree is one path. No output is kept, so that token is read again.
    shared = shared_length(path.tokens, tuple(tree.tokens[: tree.first_read]))
    if path.memory.recurrent:  # each branch needs the state at its fork
        shared = min(shared, min(tree.forks) + 1)
    shared -= shared % multiple
    length = path.memory.resumable(shared)
    # Recurrent layers keep a state where the two paths part, so that the next batch can start there.
    tree.forks |= {length - 1, shared - 1} - {-1}
    return length, path.memory.first(length)


def _shortened(path: _Path) -> _Path:
    return _Path(path.tokens[:_KEPT_TOKENS], path.memory.first(_KEPT_TOKENS, copy=True))
