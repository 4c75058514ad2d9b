"""Random-weight models that are made in milliseconds. They test the engine's arithmetic, never a judgment."""

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

VOCABULARY = 320
TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)
DELTA_RULE = {
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "layer_types": ["linear_attention", "full_attention", "linear_attention", "linear_attention"],
}
OWN_SETTINGS = {
    "gemma3_text": {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"] * 2},
    "gpt_oss": {"sliding_window": 6, "num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_5_text": DELTA_RULE,
    "qwen3_5_moe_text": DELTA_RULE | {"shared_expert_intermediate_size": 16},
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def tiny_model(family="llama", **changes):
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4, "head_dim": 8}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": None}
    tokens = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 1}
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16} if "moe" in family else {}
    experts |= OWN_SETTINGS.get(family, {})
    # Weights this large make each logit depend on the context, so that a wrong mask shows.
    settings = {**shape, **heads, **tokens, **experts, "initializer_range": 0.2, "max_position_embeddings": 4096}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **settings | changes)
    if family == "gemma3":  # the larger ones also see images
        eyes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        text = tiny_model("gemma3_text", **changes).config
        config = transformers.Gemma3Config(text_config=text, vision_config=eyes, initializer_range=0.2)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for name, weights in model.named_parameters():
        if name.endswith("A_log"):  # slow fading, so that a wrong state shows many tokens later
            weights.data.uniform_(-5, 0)
        elif name.endswith("sinks"):
            weights.data.normal_(1, 1)
    return model


def tiny_tokenizer(template=TEMPLATE):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    merges = [
        ("N", "o"),
        ("Y", "e"),
        ("Ye", "s"),
        ("n", "o"),
        ("y", "e"),
        ("ye", "s"),
        ("\u0120", "No"),
        ("\u0120", "Yes"),
    ]
    tokens = ["<|im_start|>", "<|im_end|>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    core = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<|im_start|>", eos_token="<|im_end|>", chat_template=template
    )


def count_tokens(model):
    """A list that gains the number of tokens in each forward pass."""
    counts = []
    model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: counts.append(inputs[0].numel()))
    return counts


def count_tokens_of_loaded_models(monkeypatch):
    """`count_tokens` for each model that is loaded from now on."""
    from skillforge.models.local import loading

    counts, load = [], loading.load_chat_model

    def counting(weights):
        model, tokenizer = load(weights)
        counts.append(count_tokens(model))
        return model, tokenizer

    monkeypatch.setattr(loading, "load_chat_model", counting)
    return counts


def run_out_of_memory():
    """The CPU allocator's own error: no address space is this large, so nothing is taken."""
    torch.empty(2**60, dtype=torch.uint8)
