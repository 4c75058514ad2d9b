"""Probes, heads and generation on a GPU: a model of Qwen3-8B's shape with random weights.

It needs a checkout, torch and transformers: no install, no network and no tokenizer. Tokens are random.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median
from typing import Any

import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[2]))

from skillforge.models.inference.batches import in_batches, infer
from skillforge.models.inference.next_tokens import NextTokenReader
from skillforge.models.inference.tree import Query, Tree
from skillforge.models.inference.writer import BatchWriter

QWEN3_8B = {
    "vocab_size": 151_936,
    "hidden_size": 4096,
    "intermediate_size": 12_288,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
SHRUNKEN = QWEN3_8B | {"vocab_size": 512, "hidden_size": 32, "intermediate_size": 96, "num_hidden_layers": 2}
SHRUNKEN |= {"num_attention_heads": 4, "num_key_value_heads": 1, "head_dim": 8}
# Dense bfloat16 TFLOP/s, by a part of the name that the card reports. The first that matches counts.
PEAKS = {"H100 PCIe": 756, "H100 NVL": 835, "H200 NVL": 835, "H100": 989, "H200": 989, "A100": 312}
SKILL_TOKENS, RESPONSES, CRITERIA = 500, 4, 5
# Lengths are drawn evenly from these. A question includes the end of the chat template.
PROMPT_TOKENS, RESPONSE_TOKENS, QUESTION_TOKENS = (20, 140), (50, 350), (15, 25)
YES, NO = [1], [2]
PLAIN_BATCH_TOKENS = 16_384
REPLY_TOKENS = 64


def make_queries(cases: int, vocabulary: int, seed: int) -> dict[int, Query]:
    chance = random.Random(seed)

    def text(shortest: int, longest: int) -> tuple[int, ...]:
        return tuple(chance.choices(range(vocabulary), k=chance.randint(shortest, longest)))

    skill, questions = text(SKILL_TOKENS, SKILL_TOKENS), [text(*QUESTION_TOKENS) for _ in range(CRITERIA)]
    prompts = [skill + text(*PROMPT_TOKENS) for _ in range(cases)]
    responses = [prompt + text(*RESPONSE_TOKENS) for prompt in prompts for _ in range(RESPONSES)]
    sequences = [response + question for response in responses for question in questions]
    return {key: Query(tokens, [len(tokens) - 1]) for key, tokens in enumerate(sequences)}


def useful_flops(model: Any, queries: dict[int, Query]) -> int:
    """Each distinct token once, attending to its ancestors alone, and the logits of one token a question."""
    config, tree = model.config, Tree(queries)
    weights = sum(m.in_features * m.out_features for m in model.model.layers.modules() if hasattr(m, "in_features"))
    attention = 2 * config.num_hidden_layers * model.model.layers[0].self_attn.q_proj.out_features
    attended = int((tree.positions + 1).sum())
    return 2 * (weights * len(tree.tokens) + attention * attended + model.lm_head.weight.numel() * len(queries))


def plain_loop(model: Any, queries: dict[int, Query]) -> dict[int, float]:
    """Whole sequences, sorted by length. Padding on the right needs no mask, so flash attention takes them."""

    def forward(keys: list[int]) -> list[float]:
        tokens = [torch.tensor(queries[key].tokens) for key in keys]
        padded = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True).to(model.device)
        states = model.model(padded, use_cache=False).last_hidden_state
        logits = model.lm_head(states[list(range(len(keys))), [len(each) - 1 for each in tokens]]).float()
        return (logits[:, YES] - logits[:, NO]).sigmoid()[:, 0].tolist()

    batches = in_batches(forward, {key: len(query.tokens) for key, query in queries.items()}, PLAIN_BATCH_TOKENS)
    return {key: yes for batch in batches for key, yes in batch.items()}


def by_engine(reader: NextTokenReader, queries: dict[int, Query]) -> dict[int, float]:
    return {key: yes / (yes + no) for done in reader.read(queries) for key, ([(yes, no, _)], *_) in done.items()}


def heads(reader: NextTokenReader, queries: dict[int, Query], layers: tuple[int, ...]) -> dict[int, float]:
    """Pooled states for one question a response, and no logits."""
    pooled = {
        key: Query(query.tokens, (), layers=layers, span=range(SKILL_TOKENS, len(query.tokens)))
        for key, query in queries.items()
        if key % CRITERIA == 0
    }
    return {key: float(each.features.sum()) for finished in reader.read(pooled) for key, each in finished.items()}


@torch.inference_mode()
def seconds_to_write(writer: BatchWriter, prompts: list[tuple[int, ...]]) -> float:
    """Greedy replies, with no schema. Reading the prompts is included."""
    start = time.perf_counter()
    for first in range(0, len(prompts), writer.most_sequences):
        batch = prompts[first : first + writer.most_sequences]
        caches, unread = [list(writer.start(each[:-1]))[-1] for each in batch], [[each[-1]] for each in batch]
        for _ in range(REPLY_TOKENS):
            unread = infer(writer.step, list(zip(caches, unread, strict=True))).argmax(-1, keepdim=True).tolist()
    return time.perf_counter() - start


def report_heads_and_generation(model: Any, rounds: list[dict[int, Query]]) -> None:
    reader, depth = NextTokenReader(model, [YES, NO]), model.config.num_hidden_layers
    for layer in (depth, depth // 2):
        seconds, found = timed(lambda queries, layer=layer: heads(reader, queries, (layer,)), rounds)
        print(f"heads on layer {layer} of {depth}: {len(found) / sum(seconds):.0f} responses a second", flush=True)
    prompts = [query.tokens for query in rounds[0].values()][::CRITERIA]
    writer = BatchWriter(model)
    seconds_to_write(writer, prompts[:2])
    alone = fmean(seconds_to_write(writer, [prompt]) for prompt in prompts[::RESPONSES][:3])
    print(f"generation, one at a time: {REPLY_TOKENS / alone:.0f} tokens a second", flush=True)
    for batch in (prompts[::RESPONSES], prompts):
        each = seconds_to_write(writer, batch) / len(batch)
        print(f"generation, {len(batch)} at once: {REPLY_TOKENS / each:.0f} tokens a second, {alone / each:.1f} times")


def timed(read: Callable[[dict[int, Query]], dict[int, float]], rounds: list[dict[int, Query]]) -> tuple[list, list]:
    """Seconds for each round after the first, which warms up, and their answers. Answers wait for the device."""
    seconds, answers = [], []
    read(rounds[0])
    for queries in rounds[1:]:
        start = time.perf_counter()
        found = read(queries)
        seconds.append(time.perf_counter() - start)
        answers += [found[key] for key in sorted(found)]
    return seconds, answers


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--cases", type=int, default=16, help="a round; 16 is the default --concurrency")
    arguments.add_argument("--rounds", type=int, default=5, help="each has a skill of its own, read afresh")
    arguments.add_argument("--pass-tokens", type=int, action="append", help="try this budget; may be repeated")
    arguments.add_argument("--peak", type=float, help="the card's dense bfloat16 TFLOP/s, if it is not known here")
    arguments.add_argument("--shrunken", action="store_true", help="a tiny model, to check this script on a CPU")
    arguments.add_argument("--profile", action="store_true", help="list the kernels that one round spends most in")
    options = arguments.parse_args()
    on_gpu = torch.cuda.is_available()
    if not (on_gpu or options.shrunken):
        arguments.error("there is no CUDA device. --shrunken checks the script without one.")
    card = torch.cuda.get_device_name() if on_gpu else "CPU"
    peak = options.peak or next((tflops for name, tflops in PEAKS.items() if name in card), None)
    torch.manual_seed(0)
    with torch.device("cuda" if on_gpu else "cpu"):
        config = transformers.Qwen3Config(**(SHRUNKEN if options.shrunken else QWEN3_8B))
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{card}; {model.num_parameters():,} weights in bfloat16; {versions}", flush=True)

    rounds = [make_queries(options.cases, config.vocab_size, seed) for seed in range(options.rounds + 1)]
    flops = [useful_flops(model, queries) for queries in rounds[1:]]
    # First, because the engine changes the model's attention and norms.
    plain_seconds, expected = timed(lambda queries: plain_loop(model, queries), rounds)
    print(f"plain loop, batched: {len(expected) / sum(plain_seconds):.0f} questions a second", flush=True)
    for pass_tokens in options.pass_tokens or [None]:
        reader = NextTokenReader(model, [YES, NO], pass_tokens)
        seconds, found = timed(lambda queries, reader=reader: by_engine(reader, queries), rounds)
        tflops = median(work / took for work, took in zip(flops, seconds, strict=True)) / 1e12
        share = f"{tflops / peak:.1%} of a dense peak of {peak:g}" if peak else "give --peak for the share of the peak"
        same = sum((a > 0.5) == (b > 0.5) for a, b in zip(expected, found, strict=True))
        print(
            f"engine, {pass_tokens or 'default'} tokens a pass: {len(found) / sum(seconds):.0f} questions a second, "
            f"{sum(plain_seconds) / sum(seconds):.1f} times the loop; {tflops:.3g} useful TFLOP/s, {share}; "
            f"the same verdict on {same} of {len(found)}, "
            f"P(yes) within {max(abs(a - b) for a, b in zip(expected, found, strict=True)):.2g}",
            flush=True,
        )
    if options.profile:
        with torch.profiler.profile() as profile:
            by_engine(reader, rounds[0])
        print(profile.key_averages().table(sort_by="self_device_time_total", row_limit=24, max_name_column_width=70))
    report_heads_and_generation(model, rounds)


if __name__ == "__main__":
    main()
