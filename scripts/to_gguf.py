"""Converts a SmolLM2 or SmolLM3 checkpoint for llama.cpp's server, whose conda package brings no converter.

Usage: python scripts/to_gguf.py HUB_ID OUT.gguf [Q8_0|Q4_0|F16|BF16]
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer

# llama.cpp's names for how each architecture's text is split. It leaves RoPE out of every fourth layer of `smollm3`.
PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "llama-bpe"}


def convert(hub_id: str, out: Path, precision: str = "Q8_0") -> None:
    model, partial = AutoModelForCausalLM.from_pretrained(hub_id), out.with_suffix(".partial")
    architecture = model.config.model_type
    writer = gguf.GGUFWriter(partial, architecture)
    add_shape(writer, model.config)
    add_vocabulary(writer, AutoTokenizer.from_pretrained(hub_id), PRE_TOKENIZERS[architecture])
    add_weights(writer, model, gguf.GGMLQuantizationType[precision])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(out)


def add_shape(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def add_vocabulary(writer: gguf.GGUFWriter, tokenizer: Any, pre_tokenizer: str) -> None:
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    # SmolLM3's <think> and <tool_call> are whole tokens that must still be printed.
    added = {
        index: gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
        for index, token in tokenizer.added_tokens_decoder.items()
    }
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([added.get(index, gguf.TokenType.NORMAL) for index in range(len(tokens))])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    if tokenizer.bos_token_id is not None:
        writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    # Older builds cannot parse a slice of a whole list, which changes nothing.
    writer.add_chat_template(tokenizer.chat_template.replace("[:]", ""))


def add_weights(writer: gguf.GGUFWriter, model: Any, precision: gguf.GGMLQuantizationType) -> None:
    config = model.config
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, parameter in model.named_parameters():
        weights = parameter.detach().float().numpy()
        if heads := rotated.get(name.split(".")[-2]):
            # transformers rotates each head's two halves; llama.cpp rotates neighbouring rows.
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        target = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            writer.add_tensor(target, gguf.quantize(np.ascontiguousarray(weights), precision), raw_dtype=precision)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
