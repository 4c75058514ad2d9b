"""A forward pass over part of a prefix tree, in which a token sees only its ancestors.

One mask over a whole pass would cost the square of the pass's length, since no fused kernel skips what a dense mask
hides. So the pass attends in blocks, and each block is given only the keys that one of its tokens can see.
"""

from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from skillforge.models.inference import cpu
from skillforge.models.inference.memory import Memory, State
from skillforge.models.inference.recurrent import Runs, advance, blank_state, stacked
from skillforge.models.inference.tree import Tree

# Smaller blocks compute less that is masked; a GPU needs larger ones to fill its multiprocessors.
_CPU_BLOCK_TOKENS = 128
_GPU_BLOCK_TOKENS = 512
# CUDA's kernel copies a mask whose rows do not start at a multiple of this.
_MASK_ALIGNMENT = 16


def block_tokens(device: torch.device) -> int:
    return _CPU_BLOCK_TOKENS if device.type == "cpu" else _GPU_BLOCK_TOKENS


class _Block(NamedTuple):
    rows: slice
    seen: Tensor
    mask: Tensor


class TreePass:
    """`past` holds the first slot's ancestors. `future` gets the next pass's."""

    def __init__(self, tree: Tree, slots: range, past: Memory, device: torch.device) -> None:
        self.future = Memory()
        self._tree, self._slots, self._past, self._device = tree, slots, past, device
        self._held = held = (tree.ends[: slots.stop] > slots.start).nonzero()[:, 0]
        self._ends = ends = tree.ends[held]
        # Found on the CPU: `nonzero` would make the host wait for a GPU.
        self._carried = (ends > slots.stop).nonzero()[:, 0].to(device)
        self._blocks: dict[int | None, list[_Block]] = {}

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None, sinks: Any
    ) -> Tensor:
        """All are of shape (tokens, heads, width), where picking tokens copies whole rows."""
        if layer in self._past.attention:
            past_key, past_value = self._past.attention[layer]
            key, value = torch.cat([past_key, key]), torch.cat([past_value, value])
        self.future.attention[layer] = key.index_select(0, self._carried), value.index_select(0, self._carried)
        if window not in self._blocks:
            self._blocks[window] = self._plan_blocks(window, query.dtype)
        # CUDA's kernel for masks takes no grouped queries. With key heads as the batch, a view repeats them for free.
        query = torch.unflatten(query, 1, (key.shape[1], -1)).permute(1, 2, 0, 3)
        group = (-1, query.shape[1], -1, -1)
        parts = []
        for rows, seen, mask in self._blocks[window]:
            keys, values = (each.index_select(0, seen).transpose(0, 1)[:, None] for each in (key, value))
            if sinks is not None:
                keys, values, mask = _with_sinks(keys, values, mask, sinks.view(*query.shape[:2], 1, 1))
            if cpu.needs_own_kernels(query):
                part = cpu.attention(query[:, :, rows], keys, values, mask, scale)
            else:
                part = nn.functional.scaled_dot_product_attention(
                    query[:, :, rows], keys.expand(group), values.expand(group), attn_mask=mask, scale=scale
                )
            parts.append(part.permute(2, 0, 1, 3))
        return torch.cat(parts).flatten(1, 2)

    def recur(self, layer: Any, inputs: Tensor, decay: Tensor, rate: Tensor) -> Tensor:
        """Each run of tokens between two forks starts from its parent's state."""
        tree, first = self._tree, self._slots.start
        past = self._past.recurrent.get(layer.layer_idx, {})
        states = {self._held_slots[length - 1]: state for length, state in past.items()}
        states[-1] = blank_state(layer, inputs)
        output = inputs.new_empty(len(inputs), layer.value_dim)
        for members, runs in self._runs:
            before = stacked([states[tree.parents[first + run.start]] for run in members])
            output[runs.sources], after = advance(layer, runs, before, inputs, decay, rate)
            states |= {first + run[-1]: State(*state) for run, *state in zip(members, *after, strict=True)}
        # Copies, because a view would hold on to the states of a whole level.
        self.future.recurrent[layer.layer_idx] = {
            int(tree.positions[slot]) + 1: State(*map(torch.clone, state))
            for slot, state in states.items()
            if (slot in tree.forks or slot == self._slots[-1]) and tree.ends[slot] > self._slots.stop
        }
        return output

    def _plan_blocks(self, window: int | None, dtype: torch.dtype) -> list[_Block]:
        held, ends, slots, device = self._held, self._ends, self._slots, self._device
        positions, blocks = self._tree.positions, []
        size = block_tokens(device)
        for first in range(0, len(slots), size):
            block = slots[first : first + size]
            visible, here = (held < block.stop) & (ends > block.start), positions[block.start : block.stop]
            if window:
                visible &= positions[held] > here.min() - window
            seen = visible.nonzero()[:, 0]
            seen, begin, end, there = torch.stack([seen, held[seen], ends[seen], positions[held[seen]]]).to(device)
            asking = torch.arange(block.start, block.stop, device=device)[:, None]
            allowed = (begin <= asking) & (asking < end)
            if window:
                allowed &= here.to(device)[:, None] - there < window
            blocks.append(_Block(slice(first, first + size), seen, as_mask(allowed, dtype)[None, None]))
        return blocks

    @cached_property
    def _held_slots(self) -> list[int]:
        return self._held.tolist()

    @cached_property
    def _runs(self) -> list[tuple[list[range], Runs]]:
        """Parents come first. Runs go together if they are equally deep and of like length."""
        first = start = self._slots.start
        levels: dict[int, int] = {}
        groups: dict[tuple[int, int], list[range]] = defaultdict(list)
        for last in sorted({self._slots[-1], *(slot for slot in self._tree.forks if slot in self._slots)}):
            levels[last] = levels.get(self._tree.parents[start], 0) + 1
            run, start = range(start - first, last + 1 - first), last + 1
            groups[levels[last], (len(run) // 64).bit_length()].append(run)
        return [(groups[key], Runs(groups[key], self._device)) for key in sorted(groups)]


def as_mask(allowed: Tensor, dtype: torch.dtype) -> Tensor:
    *rows, keys = allowed.shape
    padded = torch.full((*rows, keys + -keys % _MASK_ALIGNMENT), -torch.inf, dtype=dtype, device=allowed.device)
    return padded[..., :keys].masked_fill_(allowed, 0)


def _with_sinks(keys: Tensor, values: Tensor, mask: Tensor, sinks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A sink takes a share of the attention and gives nothing: one more key, of zeros, whose score is in the mask."""
    mask, scores = torch.broadcast_tensors(mask, sinks.to(mask.dtype))  # type: ignore[no-untyped-call]
    keys, values = (nn.functional.pad(each, (0, 0, 0, 1)) for each in (keys, values))
    return keys, values, torch.cat([mask, scores[..., :1]], dim=-1)
