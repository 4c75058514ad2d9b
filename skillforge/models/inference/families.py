"""Which models can read a prefix tree, and the changes that let them."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from skillforge.models.inference import cpu, recurrent

# Rotary positions, and layers of causal attention, with or without a window or sinks, or of the gated delta rule.
# Anything else, such as ALiBi or capped scores, would give wrong numbers without an error.
PLAIN = {"llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "smollm3", "olmo2", "granite"}
WINDOWED = {"gemma3", "gemma3_text", "gpt_oss"}
HYBRID = {"qwen3_5_text", "qwen3_5_moe_text"}

_NAME = "skillforge_tree"


def scales_by_length(config: Any) -> bool:
    """Whether positions are scaled by the longest sequence in a pass, so that sequences cannot share one."""
    rope = getattr(config, "rope_parameters", None) or {}
    by_layer_type = [each for each in rope.values() if isinstance(each, dict)]
    return any(each.get("rope_type") in ("dynamic", "longrope") for each in [rope, *by_layer_type])


def has_experts(config: Any) -> bool:
    return hasattr(config.get_text_config(), "num_experts_per_tok")


def can_read_trees(config: Any) -> bool:
    text = config.get_text_config()
    return (
        config.model_type in PLAIN | WINDOWED | HYBRID
        and getattr(text, "is_causal", True)
        and not getattr(text, "use_bidirectional_attention", False)
        and not scales_by_length(text)
    )


def adapt(model: Any) -> None:
    """From here on the model runs only on `pass_inputs`."""
    AttentionInterface.register(_NAME, _attention)
    model.set_attn_implementation(_NAME)
    for name, module in list(model.named_modules()):
        kind = type(module).__name__
        if kind.endswith("GatedDeltaNet"):
            module.forward = partial(recurrent.forward, module)
        # The library's norm goes over its input six times, in float32. torch's is one kernel on CUDA.
        elif kind.endswith("RMSNorm") and hasattr(module, "variance_epsilon") and module.weight.dtype == model.dtype:
            fused = nn.RMSNorm(module.weight.shape, module.variance_epsilon)
            fused.weight = module.weight
            model.set_submodule(name, fused)
    if cpu.needs_own_kernels(model):
        cpu.pack_weights(model.get_decoder())


def pass_inputs(model: Any, tokens: list[int], positions: Tensor, tree_pass: object) -> dict[str, Any]:
    """`tree_pass` does the part of each layer in which tokens see one another."""
    return {
        "input_ids": torch.tensor([tokens], device=model.device),
        "position_ids": positions[None].to(model.device),
        # Given any mask of four dimensions, the library builds none of its own.
        "attention_mask": torch.empty(1, 1, 0, 0, device=model.device, dtype=model.dtype),
        "use_cache": False,
        "tree_pass": tree_pass,
    }


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, **options: Any) -> Any:
    query, key, value = (each[0].transpose(0, 1) for each in (query, key, value))
    settings = options["scaling"], options.get("sliding_window"), options.get("s_aux")
    return options["tree_pass"].attend(module.layer_idx, query, key, value, *settings)[None], None
