"""Kernels for bfloat16 on a CPU without AMX, where torch's defaults leave half of the time unused.

There its fused attention multiplies at the speed of float32, and a linear layer rearranges its weights on every call.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_SWIGLU = {"LlamaMLP", "MistralMLP", "Qwen2MLP", "Qwen3MLP", "SmolLM3MLP"}
# The layout of the weights is chosen for so many tokens at once, and serves any number.
_USUAL_TOKENS = 512


def has_bfloat16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())


def needs_own_kernels(like: Any) -> bool:
    """`like` is a tensor or a model."""
    if like.device.type != "cpu" or like.dtype != torch.bfloat16:
        return False
    return has_bfloat16() and not torch.cpu._is_amx_tile_supported()


def attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
    """`query` is of shape (key heads, group, tokens, width), and `keys` and `values` (key heads, 1, seen, width)."""
    # Scores are rounded to 8 bits here. Softmax ignores what all keys have in common, so that is taken out first.
    keys = keys - keys.mean(2, keepdim=True)
    mask = mask.expand(-1, query.shape[1], -1, -1).flatten(1, 2).expand(len(query), -1, -1)
    output = torch.empty_like(query, memory_format=torch.contiguous_format)
    for head in range(len(query)):  # one head's scores stay in the cache
        scores = torch.addmm(mask[head], query[head].flatten(0, 1), keys[head, 0].T, alpha=scale)
        torch.mm(scores.softmax(-1), values[head, 0], out=output[head].flatten(0, 1))
    return output


def pack_weights(decoder: nn.Module) -> None:
    # By name, so that each plain layer is freed as soon as it is replaced.
    for name in [name for name, module in decoder.named_modules() if type(module) is nn.Linear]:
        decoder.set_submodule(name, _PackedLinear(decoder.get_submodule(name)))
    for module in decoder.modules():
        if type(module).__name__ in _SWIGLU and type(module.act_fn).__name__.startswith("SiLU"):
            module.forward = partial(_swiglu, module)


class _PackedLinear(nn.Module):
    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.in_features, self.out_features, self.bias = plain.in_features, plain.out_features, plain.bias
        self.packed = torch.ops.mkldnn._reorder_linear_weight(plain.weight.detach(), _USUAL_TOKENS)

    def forward(self, inputs: Tensor, activation: str = "none") -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, activation, [], "")
        return outputs


def _swiglu(mlp: Any, inputs: Tensor) -> Tensor:
    outputs: Tensor = mlp.down_proj(mlp.gate_proj(inputs, "swish").mul_(mlp.up_proj(inputs)))
    return outputs
