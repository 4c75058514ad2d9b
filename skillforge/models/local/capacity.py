"""What a model asks of this machine, known before it is downloaded or loaded."""

import math
import time
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from skillforge.errors import ModelSetupError

# Activations, the tokenizer and the libraries.
_OVERHEAD = 1.15
_CONTAINER = Path("/sys/fs/cgroup")


def count_parameters(config: Any) -> int:
    from transformers import AutoModelForCausalLM

    auto: Any = AutoModelForCausalLM
    with torch.device("meta"):
        return int(auto.from_config(config).num_parameters())


def check_memory(label: str, parameters: int, device: torch.device, dtype: torch.dtype) -> None:
    """Linux kills a process that outgrows memory without a word, so that is not left to the attempt."""
    needed, free = _OVERHEAD * parameters * dtype.itemsize, free_memory(device)
    if needed > free:
        raise ModelSetupError(
            f"{label} needs about {needed / 1e9:.1f} GB of memory on {device}, and {free / 1e9:.1f} GB is free. "
            "Use a server (--model hosted_vllm/NAME --api-base URL), or a smaller model such as "
            "--model local/HuggingFaceTB/SmolLM2-360M-Instruct."
        )


def replies_at_once(model: Any, tokens: int) -> int:
    """How many sequences of that length to generate together. Their keys and values get a third of free memory."""
    config = model.config.get_text_config()
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    a_token = 2 * config.num_hidden_layers * config.num_key_value_heads * width * model.dtype.itemsize
    return int(max(free_memory(model.device) // (3 * a_token * tokens), 1))


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        # What a trainer in this process has cached, and does not use, is ours to take.
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    return int(min(psutil.virtual_memory().available, _left_in_container()))


def _left_in_container() -> float:
    try:
        limit = int((_CONTAINER / "memory.max").read_text())
        used = dict(line.split() for line in (_CONTAINER / "memory.stat").read_text().splitlines())
    except (OSError, ValueError):  # no container, or its limit is "max"
        return math.inf
    # Cached files do not count: they are dropped when memory is needed.
    return limit - int(used.get("anon", 0))


def tokens_a_second(parameters: int, dtype: torch.dtype) -> float:
    """For reading prompts on the CPU, where matrix products take nearly all of the time."""
    return 0.85 * _flops(dtype) / (2 * parameters)


@cache
def _flops(dtype: torch.dtype) -> float:
    inputs, weights = torch.ones(256, 2048, dtype=dtype), torch.ones(2048, 2048, dtype=dtype)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        torch.nn.functional.linear(inputs, weights)
        seconds.append(time.perf_counter() - start)
    return 2 * len(inputs) * weights.numel() / min(seconds)
