"""Generating many replies at once, each held to a JSON Schema by llguidance when its request has one."""

from collections import deque
from collections.abc import Generator, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import llguidance
import llguidance.hf
import torch

from skillforge.errors import UnscoredError
from skillforge.models.base import ChatRequest, Json
from skillforge.models.inference.batches import infer
from skillforge.models.inference.families import can_read_trees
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
    """A reply as it is written. `cache` is its writer's."""

    def __init__(self, job: Generation, cache: Any, matcher: llguidance.LLMatcher | None, ends: set[int]) -> None:
        self.cache = cache
        self.tokens: list[int] = []
        self.ended = False
        self.error: UnscoredError | None = None
        # The prompt's last token is left for the first step, which gives its logits.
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
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._writer = BatchWriter(model) if can_read_trees(model.config) else SingleWriter(model)
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    def decode(self, jobs: Mapping[int, Generation]) -> Iterator[Written]:
        """Yields after each pass, so that the caller can stop. A reply that ends gives its place to the next."""
        if not jobs:
            return
        # Prompts that share a prefix follow one another.
        waiting = deque(sorted(jobs, key=lambda key: jobs[key].prompt))
        longest = max(len(job.prompt) + min(job.max_tokens, _USUAL_REPLY_TOKENS) for job in jobs.values())
        most = min(self._writer.most_sequences, replies_at_once(self._model, longest))
        drafts: dict[int, Draft] = {}
        while waiting or drafts:
            if waiting and len(drafts) < most:
                key = waiting.popleft()
                drafts |= yield from self._start(key, jobs[key])
                if key in drafts:
                    continue
                failed = [*drafts, key]
            elif infer(self._step, drafts):
                yield {key: drafts.pop(key) for key in list(drafts) if drafts[key].done}
                continue
            else:
                failed = list(drafts)
            # Memory ran out. The replies start again, half as many at once.
            drafts.clear()
            if len(failed) == 1:
                yield {failed[0]: None}
            else:
                waiting.extendleft(reversed(failed))
                most = len(failed) // 2

    def _start(self, key: int, job: Generation) -> Generator[Written, None, dict[int, Draft]]:
        for cache in self._writer.start(job.prompt[:-1]):
            yield {}
            if cache:
                return {key: Draft(job, cache, self._matcher(job.request.schema), self._ends)}
        return {}

    def _step(self, drafts: dict[int, Draft]) -> bool:
        """Those that fit in the step go to the end of the line."""
        room = size = self._writer.step_tokens
        taken: list[tuple[Draft, list[int]]] = []
        for key, draft in list(drafts.items()):
            if len(tokens := draft.unread[:size]) <= room:
                room -= len(tokens)
                draft.unread, drafts[key] = draft.unread[size:], drafts.pop(key)
                taken.append((draft, tokens))
        logits = self._writer.step([(draft.cache, tokens) for draft, tokens in taken]).float()
        if not logits.max().isfinite():  # a schema would turn even these into a valid verdict
            raise FloatingPointError("its output is not a number")
        if not taken[0][0].unread:  # else it filled the step alone, and has more to read
            _add_tokens([draft for draft, _ in taken], logits)
        return True

    def _matcher(self, schema: Json | None) -> llguidance.LLMatcher | None:
        if not schema:
            return None
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, defaults=_COMPACT)
        return llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        size = max(self._model.config.get_text_config().vocab_size, len(self._tokenizer))
        return llguidance.hf.from_tokenizer(self._tokenizer, n_vocab=size)


def _add_tokens(drafts: list[Draft], logits: torch.Tensor) -> None:
    if any(draft.matcher for draft in drafts):
        size = logits.shape[1]
        # A byte for each token, which is 0 where the schema forbids it.
        rows = (each.matcher.compute_logit_bias()[:size] if each.matcher else b"\1" * size for each in drafts)
        allowed = torch.frombuffer(bytearray().join(rows), dtype=torch.uint8).view(logits.shape)
        logits.masked_fill_(allowed.to(logits.device) == 0, -torch.inf)
    for draft, row, likeliest in zip(drafts, logits, logits.argmax(-1).tolist(), strict=True):
        draft.add(draft.sample(row) if draft.temperature else likeliest)
