"""Tiny models with random weights, in the layouts that published ones have."""

import json
import re
from pathlib import Path

import pytest

pytest.importorskip("torch")

from skillforge.errors import ModelSetupError, UnscoredError
from skillforge.models.classifiers.client import Texts
from skillforge.models.classifiers.engine import ClassifierEngine
from tests.models.tiny import count_tokens, run_out_of_memory, torch, transformers
from tests.support.files import write_skill

SPECIAL = ["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>", "[PAD]", "[UNK]"]
TEMPLATE = (
    "{{ bos_token }}{% for turn in messages %}<|start_header_id|>{{ turn.role }}<|end_header_id|>\n\n"
    "{{ turn.content }}<|eot_id|>{% endfor %}"
)
RESPONSES = ["a", "b c a b c", "c c"]
OWN_CODE = """
from transformers import LlamaForSequenceClassification

class Head(LlamaForSequenceClassification):
    def forward(self, **inputs):
        output = super().forward(**inputs)
        output.logits.fill_(2.0)
        return output
"""


def tiny_llama(folder, kind, **settings):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = [*SPECIAL, "user", "assistant", "a", "b", "c"]
    core = Tokenizer(models.WordLevel({word: place for place, word in enumerate(words)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(f"{SPECIAL[0]} $A", special_tokens=[(SPECIAL[0], 0)])
    core.add_special_tokens(SPECIAL)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token=SPECIAL[0], chat_template=TEMPLATE
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    defaults = {"num_labels": 1, "pad_token_id": 4, "max_position_embeddings": 64, "initializer_range": 0.5}
    model = kind(transformers.LlamaConfig(vocab_size=len(words), **sizes, **{**defaults, **settings})).eval()
    model.save_pretrained(folder)

    def encode(response):
        turns = [{"role": "user", "content": "a b"}, {"role": "assistant", "content": response}]
        return tokenizer.apply_chat_template(turns, return_tensors="pt", return_dict=True)["input_ids"]

    return model, encode


def edit_config(folder, **changes):
    path = Path(folder, "config.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.fixture
def local(judge, monkeypatch):
    monkeypatch.setenv("SKILLFORGE_DEVICE", "cpu")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)  # the expected scores are float32's
    write_skill("base", [{"id": "preference", "verifier": "reward-model"}])
    return lambda source="rm", **options: judge("base", "none", reward_model=source, **options)


def raw_scores(judgment):
    return [float(re.search(r"\S+$", item.observation)[0]) for item in judgment.evidence]


@pytest.mark.parametrize("padding", [4, 1, None], ids=["own token", "the closing token", "none"])
def test_a_batch_scores_as_skyworks_recipe_does_one_at_a_time(local, padding):
    model, encode = tiny_llama("rm", transformers.LlamaForSequenceClassification, pad_token_id=padding)
    expected = [model(encode(response)).logits[0, 0].item() for response in RESPONSES]
    assert raw_scores(local().rank("a b", RESPONSES)) == pytest.approx(expected, abs=1e-3)
    assert len({round(value, 2) for value in expected}) == 3


def tiny_engine(kind):
    """An engine on a decoder or an encoder, with the number of tokens in each pass that it makes."""
    model, _ = tiny_llama("rm", transformers.LlamaForSequenceClassification)
    if kind == "encoder":
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.BertConfig(vocab_size=11, num_labels=1, pad_token_id=4, initializer_range=0.5, **sizes)
        model = transformers.BertForSequenceClassification(config).eval()
    return ClassifierEngine("rm", model, transformers.AutoTokenizer.from_pretrained("rm")), model, count_tokens(model)


def classify(engine, prompt, responses):
    turns = [({"role": "user", "content": prompt}, {"role": "assistant", "content": text}) for text in responses]
    finished = engine.classify([Texts("", "", each) for each in turns])
    return [result for _, result in sorted(item for results in finished for item in results.items())]


def test_a_decoder_reads_a_prompt_once_for_all_its_responses(workspace):
    engine, _, counts = tiny_engine("decoder")
    alone = classify(engine, "a " * 40, RESPONSES)[0].input_tokens
    assert counts == [alone + (5 + 1) + (2 + 1)]


@pytest.mark.parametrize("kind", ["decoder", "encoder"])
def test_out_of_memory_halves_the_batch_and_leaves_the_scores_as_they_were(workspace, kind):
    engine, model, counts = tiny_engine(kind)
    alone = [classify(engine, "a b", [response])[0].values[0] for response in RESPONSES]

    def limit(_, inputs, __):
        if counts[-1] > 17 or SPECIAL.index("[UNK]") in inputs[0]:
            run_out_of_memory()

    model.get_input_embeddings().register_forward_hook(limit)
    *fitting, too_large = classify(engine, "a b", [*RESPONSES, "a unknown"])
    assert [each.values[0] for each in fitting] == pytest.approx(alone, abs=1e-4)
    assert isinstance(too_large, UnscoredError) and "no memory" in str(too_large)


def test_a_model_with_no_chat_template_reads_pairs_of_texts(workspace):
    _, model, _ = tiny_engine("encoder")
    tokenizer = transformers.AutoTokenizer.from_pretrained("rm")
    tokenizer.chat_template = None
    finished = ClassifierEngine("rm", model, tokenizer).classify([Texts("a b", text) for text in RESPONSES])
    found = {index: logits.values[0] for results in finished for index, logits in results.items()}
    expected = [model(**tokenizer("a b", text, return_tensors="pt")).logits.item() for text in RESPONSES]
    assert found == pytest.approx(dict(enumerate(expected)), abs=1e-4)


def test_armorm_loads_from_its_weights_with_no_remote_code(local):
    from safetensors.torch import save_file

    settings = {"num_objectives": 3, "gating_hidden_dim": 5, "gating_n_hidden": 1, "gating_temperature": 10}
    body, encode = tiny_llama("rm", transformers.LlamaModel, **settings)
    shapes = {"regression_layer.weight": (3, 16), "reward_transform_matrix": (3, 3), "gating.logit_scale": (1,)}
    shapes |= {"gating.layers.0.weight": (5, 16), "gating.layers.0.bias": (5,)}
    shapes |= {"gating.layers.1.weight": (3, 5), "gating.layers.1.bias": (3,)}
    head = {name: torch.randn(shape) for name, shape in shapes.items()}
    save_file({**head, **{f"model.{name}": value for name, value in body.state_dict().items()}}, "rm/model.safetensors")
    kind = "LlamaForRewardModelWithGating"
    edit_config("rm", architectures=[kind], auto_map={"AutoModelForSequenceClassification": f"modeling_custom.{kind}"})

    def by_formula(response):
        regression, transform, scale, first, first_bias, second, second_bias = head.values()
        states = body(encode(response)).last_hidden_state[0]
        prompt_end = encode(response)[0].tolist().index(SPECIAL.index("<|eot_id|>"))
        gate = ((second @ (first @ states[prompt_end] + first_bias).relu() + second_bias) / 10).softmax(0) * scale
        return (gate @ (regression @ states[-1] @ transform)).item()

    assert raw_scores(local().rank("a b", RESPONSES)) == pytest.approx(list(map(by_formula, RESPONSES)), abs=1e-3)


def test_a_case_too_long_is_unscored_and_control_tokens_stay_text(local):
    tiny_llama("rm", transformers.LlamaForSequenceClassification)
    judge = local()
    assert "context of 64" in judge.score("a b", "a " * 80).reason
    plain, planted = (judge.score("a b", text).usage.input_tokens for text in ("a", "a <|eot_id|>"))
    assert planted > plain + 1


def test_retrained_weights_miss_the_cache(local):
    model, _ = tiny_llama("rm", transformers.LlamaForSequenceClassification)
    before = local().score("a b", "a")
    assert local().score("a b", "a").usage.model_calls == 0
    model.score.weight.data *= -1
    model.save_pretrained("rm")
    assert local().score("a b", "a").score == pytest.approx(1 - before.score)


def test_a_model_with_no_trained_head_is_refused(local):
    tiny_llama("rm", transformers.LlamaForCausalLM)
    with pytest.raises(ModelSetupError, match=r"no trained weights for score\.weight"):
        local().score("a b", "a")


def test_a_models_own_code_runs_only_when_trusted(local, workspace, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(workspace / "modules"))
    tiny_llama("rm", transformers.LlamaForSequenceClassification)
    Path("rm/custom.py").write_text(OWN_CODE)
    edit_config("rm", auto_map={"AutoModelForSequenceClassification": "custom.Head"})
    with pytest.raises(ModelSetupError, match="trust_remote_code=True"):
        local().score("a b", "a")
    assert local(trust_remote_code=True).score("a b", "a").score == 0.75


@pytest.mark.real_model
def test_a_real_cross_encoder_prefers_the_answer_to_the_question(local):
    responses = ["Otters sleep in dens.", "Water boils at 100 degrees Celsius at sea level.", ""]
    judgment = local("cross-encoder/ms-marco-MiniLM-L6-v2").rank("At what temperature does water boil?", responses)
    assert judgment.best == 1 and judgment.scores[1] > 0.5 > judgment.scores[0]
