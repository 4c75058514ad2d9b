"""Generating many replies at once, each held to a JSON Schema by llguidance when its request has one."""

from collections.abc import Generator, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import llguidance
import llguidance.hf
import torch

from skillforge.errors import UnscoredError
from skillforge.models.base import ChatRequest, Json
from skillforge.models.inference.batches import infer
from skillforge.models.inference.next_tokens import NextTokenReader
from skillforge.models.inference.writer import BatchWriter, SingleWriter
from skillforge.models.local.capacity import replies_at_once

# With free whitespace a small model can fill its whole budget with line breaks.
_COMPACT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_USUAL_REPLY_TOKENS = 512


class Generation(NamedTuple):
    prompt: tuple[int, ...]
    request: ChatRequest
    max_tokens: int


class Draft:
    """A reply as it is written."""

    def __init__(self, job: Generation, matcher: llguidance.LLMatcher | None, ends: set[int]) -> None:
        self.tokens: list[int] = []
        self.ended = False
        self.error: UnscoredError | None = None
        self.unread = [job.prompt[-1]]
        self.matcher, self.temperature = matcher, job.request.temperature
        self._max_tokens, self._ends = job.max_tokens, ends
        # Its own, so that a sample does not depend on its batch.
        self._random = torch.Generator().manual_seed(job.request.seed or 0)

    @property
    def done(self) -> bool:
        return self.ended or self.error is not None or len(self.tokens) >= self._max_tokens

    def sample(self, logits: torch.Tensor) -> int:
        chances = (logits / self.temperature).softmax(-1).cpu()
        return int(torch.multinomial(chances, 1, generator=self._random))

    def add(self, token: int) -> None:
        self.unread, self.ended = [token], token in self._ends
        if self.matcher and not self.ended:
            self.matcher.consume_token(token)
            # Keys and punctuation that the schema dictates are read in one pass instead of generated.
            self.unread += self.matcher.compute_ff_tokens()
            self.matcher.consume_tokens(self.unread[1:])
        if not self.ended:
            self.tokens += self.unread
        if self.matcher and self.matcher.is_error():
            self.error = UnscoredError(f"constrained decoding failed: {self.matcher.get_error()[:200]}")
        elif self.matcher and self.matcher.is_stopped():
            self.ended = True


# The replies that one step finished. None is for one that cannot fit in memory alone.
Written = dict[int, Draft | None]


class Decoder:
    def __init__(self, model: Any, tokenizer: Any, reader: NextTokenReader) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._reader = reader
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    def decode(self, jobs: Mapping[int, Generation]) -> Iterator[Written]:
        """Yields after each step, so that the caller can stop. A batch that outgrows memory starts again in halves."""
        # Prompts that share a prefix go together.
        left, most = sorted(jobs, key=lambda key: jobs[key].prompt), len(jobs)
        while left:
            tokens = max(len(jobs[key].prompt) + min(jobs[key].max_tokens, _USUAL_REPLY_TOKENS) for key in left)
            size = min(most, replies_at_once(self._model, tokens)) if self._reader.shares_prefixes else 1
            batch, left = left[:size], left[size:]
            unfinished = yield from self._write({key: jobs[key] for key in batch})
            if unfinished and len(batch) == 1:
                yield {batch[0]: None}
            elif unfinished:
                left, most = unfinished + left, len(batch) // 2

    def _write(self, jobs: dict[int, Generation]) -> Generator[Written, None, list[int]]:
        """Returns the keys of the replies that were unfinished when memory ran out."""
        keys = list(jobs)
        # The last token is left for the first step, which gives its logits.
        prompts = {key: job.prompt[:-1] for key, job in jobs.items()}
        writer: BatchWriter | SingleWriter | None
        if self._reader.shares_prefixes:
            memories: dict[int, Any] = {}
            for finished in self._reader.remember(prompts):
                memories |= finished
                yield {}
            fitted = [memory for key in keys if (memory := memories.pop(key)) is not None]
            writer = infer(BatchWriter, self._model, [*prompts.values()], fitted) if len(fitted) == len(keys) else None
        else:
            writer = SingleWriter(self._model, prompts[keys[0]])
        drafts = {key: Draft(job, self._matcher(job.request.schema), self._ends) for key, job in jobs.items()}
        while keys and writer and infer(_step, writer, [drafts[key] for key in keys]):
            written: Written = {}
            for row in reversed(range(len(keys))):
                if drafts[keys[row]].done:
                    written[keys[row]] = drafts[keys[row]]
                    keys[row] = keys[-1]
                    keys.pop()
                    with torch.inference_mode():
                        writer.drop(row)
            yield written
        return keys

    def _matcher(self, schema: Json | None) -> llguidance.LLMatcher | None:
        if not schema:
            return None
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, defaults=_COMPACT)
        return llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        size = max(self._model.config.get_text_config().vocab_size, len(self._tokenizer))
        return llguidance.hf.from_tokenizer(self._tokenizer, n_vocab=size)


def _step(writer: BatchWriter | SingleWriter, drafts: list[Draft]) -> bool:
    logits = writer.step([draft.unread for draft in drafts]).float()
    if not logits.max().isfinite():  # a schema would turn even these into a valid verdict
        raise FloatingPointError("its output is not a number")
    if any(draft.matcher for draft in drafts):
        size = logits.shape[1]
        # A byte for each token, which is 0 where the schema forbids it.
        rows = (each.matcher.compute_logit_bias()[:size] if each.matcher else b"\1" * size for each in drafts)
        allowed = torch.frombuffer(bytearray().join(rows), dtype=torch.uint8).view(logits.shape)
        logits.masked_fill_(allowed.to(logits.device) == 0, -torch.inf)
    for draft, row, likeliest in zip(drafts, logits, logits.argmax(-1).tolist(), strict=True):
        draft.add(draft.sample(row) if draft.temperature else likeliest)
    return True
