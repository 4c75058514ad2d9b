import random

import pytest

pytest.importorskip("torch")

from skillforge.models.inference import attention, writer
from skillforge.models.inference.writer import BatchWriter
from tests.models.tiny import DEVICES, count_tokens, tiny_model, torch

pytestmark = pytest.mark.usefixtures("one_thread")

OPENING = tuple(range(2, 72))
PROMPTS = [OPENING, OPENING, (*OPENING, 9, 8), (*OPENING, *[5] * 30), (*OPENING[:40], 3), (7,)]
# Wide enough that a matrix product is rounded differently for different numbers of rows.
WIDE = {"hidden_size": 512, "intermediate_size": 1024, "initializer_range": 0.05}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(attention, "_CPU_BLOCK_TOKENS", 24)
    monkeypatch.setattr(writer, "_GROWTH_TOKENS", 8)


def start(batch_writer, prompt):
    *_, cache = batch_writer.start(prompt)
    return cache


def steps(seed):
    """For each step, the new tokens of some of the prompts."""
    chance = random.Random(seed)
    return [
        {row: chance.choices(range(2, 200), k=chance.randint(1, most)) for row in chance.sample(range(6), rows)}
        for rows, most in [(6, 1), (3, 5), (1, 16), (6, 2), (2, 8), (5, 1)]
    ]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["llama", "gemma3_text", "gemma3", "gpt_oss", "qwen3_5_text"])
@torch.inference_mode()
def test_each_step_gives_the_logits_of_a_plain_pass(device, family):
    batch_writer, untouched = BatchWriter(tiny_model(family).to(device)), tiny_model(family)
    sequences, caches = list(PROMPTS), [start(batch_writer, prompt) for prompt in PROMPTS]
    for step in steps(0):
        found = batch_writer.step([(caches[row], tokens) for row, tokens in step.items()])
        for (row, tokens), logits in zip(step.items(), found, strict=True):
            sequences[row] = (*sequences[row], *tokens)
            expected = untouched(torch.tensor([sequences[row]])).logits[0, -1]
            torch.testing.assert_close(logits.cpu(), expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("family", ["llama", "gemma3_text", "qwen3_5_text"])
@torch.inference_mode()
def test_no_bit_of_the_logits_depends_on_the_batch_or_on_earlier_prompts(device, dtype, family):
    model = tiny_model(family, **WIDE).to(device, dtype)
    together = BatchWriter(model)
    caches = [start(together, prompt) for prompt in PROMPTS]
    alone = [start(BatchWriter(model), prompt) for prompt in PROMPTS]
    for step in steps(1):
        found = together.step([(caches[row], tokens) for row, tokens in step.items()])
        assert torch.equal(found, torch.cat([together.step([(alone[row], tokens)]) for row, tokens in step.items()]))


def test_whole_blocks_of_an_earlier_prompt_are_not_read_again():
    model = tiny_model()
    counts, batch_writer = count_tokens(model), BatchWriter(model)
    for prompt in (OPENING, (7,), (*OPENING, 9, 8)):
        start(batch_writer, prompt)
    assert counts == [24, 24, 22, 1, 24]
