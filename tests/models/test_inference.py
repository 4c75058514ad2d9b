import random

import pytest

pytest.importorskip("torch")

from skillforge.models.inference import attention, families, reader
from skillforge.models.inference.batches import infer
from skillforge.models.inference.next_tokens import NextTokenReader
from skillforge.models.inference.tree import Query
from tests.models.tiny import DEVICES, VOCABULARY, count_tokens, run_out_of_memory, tiny_model, torch

pytestmark = pytest.mark.usefixtures("one_thread")

YES, NO = list(range(100)), list(range(100, 150))
OPENING = tuple(range(2, 72))
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [3.0] * 4}
# One of each kind of layer: plain, windowed, with sinks, and recurrent.
KINDS = ["llama", "gemma3_text", "gpt_oss", "qwen3_5_text"]
WHOLE = "gemma2"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(attention, "_CPU_BLOCK_TOKENS", 24)


def query(*tokens, tail=1):
    return Query(tokens, range(len(tokens) - tail, len(tokens)), tokens[:tail])


def branching_queries(seed):
    """Sequences that share prefixes at every depth, with duplicates and with some inside others."""
    chance, sequences = random.Random(seed), [OPENING, (*OPENING, 9), (7, 7, 7)]
    for _ in range(10):
        parent = chance.choice(sequences)
        added = [chance.randrange(2, VOCABULARY) for _ in range(chance.choice([0, 1, 9, 20]))]
        sequences.append((*parent[: chance.choice([len(parent), chance.randint(1, len(parent))])], *added))
    return [query(*tokens, tail=chance.choice([1, 1, chance.randint(1, len(tokens))])) for tokens in sequences]


def read(next_tokens, queries):
    found = [item for finished in next_tokens.read(dict(enumerate(queries))) for item in finished.items()]
    assert sorted(key for key, _ in found) == list(range(len(queries)))
    return [answer and answer.rows for _, answer in sorted(found)]


@torch.inference_mode()
def assert_match_plain_passes(found, queries, untouched_model, tolerance=2e-4):
    for rows, each in zip(found, queries, strict=True):
        logits = untouched_model(torch.tensor([each.tokens], device=untouched_model.device)).logits[0]
        logprobs = logits[list(each.places)].float().log_softmax(-1).cpu()
        chosen = logprobs[range(len(logprobs)), list(each.targets)]
        expected = torch.stack([logprobs[:, YES].exp().sum(1), logprobs[:, NO].exp().sum(1), chosen], dim=1)
        torch.testing.assert_close(torch.tensor(rows), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        *((family, {}) for family in sorted(families.PLAIN | families.WINDOWED | families.HYBRID)),
        ("mistral", {"sliding_window": 4}),
        ("qwen3_moe", {"use_sliding_window": True, "sliding_window": 4}),
        ("smollm3", {"use_sliding_window": True, "sliding_window": 4}),
        *(
            (family, {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 2})
            for family in ("qwen2", "qwen3")
        ),
    ],
)
def test_the_tree_gives_what_plain_forward_passes_give(family, changes):
    model, untouched = tiny_model(family, **changes), tiny_model(family, **changes)
    counts, next_tokens = count_tokens(model), NextTokenReader(model, [YES, NO], 60)
    for queries in map(branching_queries, range(2)):  # the second batch starts from the path that the first left
        counts.clear()
        assert_match_plain_passes(read(next_tokens, queries), queries, untouched)
        assert max(counts) <= 60 and sum(counts) < sum(len(each.tokens) for each in queries) / 2


@pytest.mark.parametrize("pass_tokens", [7, 512])
@pytest.mark.parametrize("family", KINDS)
def test_an_answer_does_not_depend_on_its_batch_or_on_earlier_ones(family, pass_tokens, monkeypatch):
    monkeypatch.setattr(reader, "_KEPT_TOKENS", 68)
    next_tokens, untouched = NextTokenReader(tiny_model(family), [YES, NO], pass_tokens), tiny_model(family)
    queries = branching_queries(2)
    assert_match_plain_passes([read(next_tokens, [each])[0] for each in queries], queries, untouched)
    assert_match_plain_passes(read(next_tokens, queries[::-1]), queries[::-1], untouched)


@pytest.mark.parametrize(
    ("family", "changes", "batched"),
    [
        ("gemma2", {"sliding_window": 4}, True),
        ("llama", {"rope_parameters": {**LONG_ROPE, "factor": 2.0, "original_max_position_embeddings": 40}}, False),
    ],
)
def test_a_model_that_a_tree_would_falsify_reads_each_sequence_whole(family, changes, batched):
    model, queries = tiny_model(family, **changes), branching_queries(0)
    counts = count_tokens(model)
    assert_match_plain_passes(read(NextTokenReader(model, [YES, NO]), queries), queries, tiny_model(family, **changes))
    assert (len(counts) < len(queries)) == batched and max(counts) <= 512


def test_a_skill_is_read_once_though_other_prompts_come_between_its_cases():
    model = tiny_model()
    counts, next_tokens = count_tokens(model), NextTokenReader(model, [YES, NO], 16)
    for case in range(110, 116):
        read(next_tokens, [query(*OPENING, case, ending) for ending in (5, 6, 7)])
        read(next_tokens, [query(*[case] * 70)])
    assert sum(counts) == len(OPENING) + 6 * (1 + 3) + 6 * 70
    assert len(next_tokens._trees._kept) == reader._KEPT_PATHS


def test_a_pass_that_fails_half_way_does_not_falsify_the_next():
    model, queries = tiny_model(), branching_queries(1)
    next_tokens = NextTokenReader(model, [YES, NO])
    read(next_tokens, queries)
    fault = model.model.layers[2].register_forward_hook(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        read(next_tokens, queries)
    fault.remove()
    assert_match_plain_passes(read(next_tokens, queries), queries, tiny_model())


def test_a_model_that_ignores_the_tree_is_an_error_and_not_a_score():
    model = tiny_model()
    next_tokens = NextTokenReader(model, [YES, NO])
    model.model.layers[1].self_attn.forward = lambda hidden_states, **_: (hidden_states, None)
    with pytest.raises(RuntimeError, match="every layer"):
        read(next_tokens, [query(5, 6)])


@pytest.mark.parametrize("family", ["llama", "qwen3_5_text", WHOLE])
def test_out_of_memory_halves_the_pass_and_fails_only_what_cannot_fit_alone(family):
    def too_much(_, arguments, inputs):
        tokens, positions = inputs["input_ids"], inputs.get("position_ids")
        deepest = tokens.shape[1] if positions is None else positions.max()
        return tokens.numel() > 150 or deepest > 130

    model, fitting = tiny_model(family, sliding_window=4), branching_queries(0)
    model.register_forward_pre_hook(lambda *call: run_out_of_memory() if too_much(*call) else None, with_kwargs=True)
    too_long = [query(*OPENING, *[3] * 70, ending) for ending in (5, 6)]
    found = read(NextTokenReader(model, [YES, NO]), too_long + fitting)
    assert found[:2] == [None, None]
    assert_match_plain_passes(found[2:], fitting, tiny_model(family, sliding_window=4))


def test_passes_grow_again_once_memory_is_back():
    model = tiny_model(num_hidden_layers=1)
    counts, next_tokens = count_tokens(model), NextTokenReader(model, [YES, NO], 16)
    shortage = model.lm_head.register_forward_hook(lambda *_: run_out_of_memory() if counts[-1] > 4 else None)
    read(next_tokens, [query(*range(2, 22))])
    shortage.remove()
    assert counts == [16, 8, 4, 4, 4, 4, 4]
    read(next_tokens, [query(*range(30, 300))])
    assert counts[7] == 4 and counts[-2] == 16


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("MPS backend out of memory (MPS allocated: 17.1 GB)"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        MemoryError(),
    ],
)
def test_each_devices_way_of_running_out_of_memory_is_known(error):
    def fail():
        raise error

    assert infer(fail) is None


def test_another_fault_is_not_taken_for_lack_of_memory():
    with pytest.raises(RuntimeError, match="shape"):
        infer(torch.ones(2).reshape, 3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.bfloat16, 0.5)])
def test_the_tree_in_each_precision(device, dtype, tolerance):
    queries = branching_queries(0)
    found = read(NextTokenReader(tiny_model("qwen3").to(device, dtype), [YES, NO]), queries)
    assert_match_plain_passes(found, queries, tiny_model("qwen3").to(device, dtype), tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", [*KINDS, WHOLE])
@torch.inference_mode()
def test_pooled_states_are_those_of_plain_passes_whatever_the_batch(device, family):
    model, untouched = tiny_model(family, sliding_window=4).to(device), tiny_model(family, sliding_window=4)
    next_tokens, last_layer = NextTokenReader(model, [YES, NO], 16), []
    model.model.layers[3].register_forward_hook(lambda *_: last_layer.append(1))
    # Each batch's spans lie on the paths that earlier ones left, which were read to other depths.
    for seed, (layers, probed) in enumerate([((1, 2), False), ((1, 3), False), ((1, 3), True), ((3, 1), False)]):
        last_layer.clear()
        probes = branching_queries(seed)
        sequences = [each.tokens for each in probes]
        queries = [Query(t, (), layers=layers, span=range(len(t) // 2, len(t))) for t in sequences]
        batch = dict(enumerate(queries + probes * probed))
        found = {key: each for finished in next_tokens.read(batch) for key, each in finished.items()}
        assert bool(last_layer) == probed
        if probed:
            assert_match_plain_passes([found[key].rows for key in batch][len(queries) :], probes, untouched, 2e-3)
        for key, each in enumerate(queries):
            states = untouched(torch.tensor([each.tokens]), output_hidden_states=True).hidden_states
            scaled = torch.nn.functional.rms_norm(torch.cat([states[layer] for layer in layers]), (32,))
            expected = torch.stack([scaled[:, -1], scaled[:, each.span.start :].mean(1)], dim=1)
            torch.testing.assert_close(found[key].features, expected, atol=2e-3, rtol=0)


def test_a_prefix_that_few_layers_read_serves_heads_but_no_probe():
    model = tiny_model()
    counts, next_tokens = count_tokens(model), NextTokenReader(model, [YES, NO])
    for case in (110, 111):
        read(next_tokens, [Query((*OPENING, case), (), layers=(2,), span=range(70, 71))])
        probe = [query(*OPENING, case, 5)]
        assert_match_plain_passes(read(next_tokens, probe), probe, tiny_model())
    assert counts == [71, 72, 1, 2]


def test_a_recurrent_model_reads_a_skill_no_more_once_it_has_seen_where_it_ends():
    model = tiny_model("qwen3_5_text")
    counts, next_tokens = count_tokens(model), NextTokenReader(model, [YES, NO])
    for case in range(110, 114):
        probes = [query(*OPENING, case, ending) for ending in (5, 6)]
        assert_match_plain_passes(read(next_tokens, probes), probes, tiny_model("qwen3_5_text"))
    assert counts == [73, 73, 3, 3]


def test_a_recurrent_model_can_branch_off_before_its_kept_state():
    next_tokens = NextTokenReader(tiny_model("qwen3_5_text"), [YES, NO])
    read(next_tokens, [query(*OPENING)])
    probes = [query(*OPENING, 5), query(*OPENING[:66], 300)]
    assert_match_plain_passes(read(next_tokens, probes), probes, tiny_model("qwen3_5_text"))


def test_passes_are_filled_across_cases():
    model = tiny_model(num_hidden_layers=1)
    counts, next_tokens = count_tokens(model), NextTokenReader(model, [YES, NO], 64)
    read(next_tokens, [query(*OPENING, *[case] * 20) for case in range(100, 110)])
    assert counts == [64, 64, 64, 64, 14]


@pytest.mark.parametrize("device", DEVICES)
@torch.inference_mode()
def test_a_model_in_bfloat16_gives_logits_in_float32(device):
    model = tiny_model(initializer_range=1.0).to(device, torch.bfloat16)
    states = 3 * torch.randn(1, 300, 32).to(device, torch.bfloat16)
    exact, rounded = (states.double() @ model.lm_head.weight.double().T).softmax(-1), model.lm_head(states)
    NextTokenReader(model, [YES, NO])
    assert (rounded.double().softmax(-1) - exact).abs().max() > 0.02
    torch.testing.assert_close(model.lm_head(states).double().softmax(-1), exact, atol=1e-4, rtol=0)
