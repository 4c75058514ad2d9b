"""Chat requests as token sequences for a loaded model, and its probabilities as answers."""

import base64
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import jinja2

from skillforge.errors import UnscoredError
from skillforge.models.base import (
    ChatRequest,
    Features,
    Json,
    Reading,
    Reply,
    TooLongError,
    answer_word,
    expected_grade,
    share_of_yes,
)
from skillforge.models.inference.next_tokens import NextTokenReader
from skillforge.models.inference.tree import Answer, Query, shared_length
from skillforge.models.local import ReadRequest
from skillforge.models.local.decoding import Decoder, Draft, Generation
from skillforge.models.local.tokens import ChatTokenizer

_OPEN_REASONING = re.compile(r"<(think|thinking|seed:think)>\s*\Z")
_ANSWERS = ("yes", "no", *"0123456789")


class Engine:
    def __init__(self, model: Any, tokenizer: Any, template_options: Mapping[str, Any]) -> None:
        self._tokenizer = tokenizer
        # A probe reads the first token, which must be the answer and not the start of some reasoning.
        options = {"enable_thinking": False, "add_generation_prompt": True, **template_options}
        self._chat = ChatTokenizer(tokenizer, options)
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", tokenizer.model_max_length)
        self._reader = NextTokenReader(model, answer_tokens(tokenizer))
        self._decoder = Decoder(model, tokenizer)

    def answer(
        self, requests: Sequence[ReadRequest | ChatRequest], max_tokens: int
    ) -> Iterator[Mapping[int, Reading | Features | Reply | UnscoredError]]:
        """Readings come first: they take one pass, and a reply takes many."""
        reads = {index: each for index, each in enumerate(requests) if isinstance(each, ReadRequest)}
        chats = {index: each for index, each in enumerate(requests) if isinstance(each, ChatRequest)}
        read, generated = self.read(list(reads.values())), self.generate(list(chats.values()), max_tokens)
        for indices, steps in ((list(reads), read), (list(chats), generated)):
            for results in steps:
                yield {indices[place]: result for place, result in results.items()}

    def read(self, requests: Sequence[ReadRequest]) -> Iterator[Mapping[int, Reading | Features | UnscoredError]]:
        """Results by their requests' indices, a pass at a time. A request that fails does not fail its batch."""
        queries, refused = self._queries(requests)
        yield refused
        for finished in self._reader.read(queries):
            yield {index: _reading(requests[index], queries[index], found) for index, found in finished.items()}

    def generate(
        self, requests: Sequence[ChatRequest], max_tokens: int
    ) -> Iterator[Mapping[int, Reply | UnscoredError]]:
        """Like `read`, a step at a time."""
        prompts, refused = self._prompts(requests)
        jobs: dict[int, Generation] = {}
        for index, prompt in prompts.items():
            if len(prompt) < 2:
                refused[index] = UnscoredError("the model's chat template makes no prompt of this conversation")
            elif len(prompt) < self._context:
                jobs[index] = Generation(prompt, requests[index], min(max_tokens, self._context - len(prompt)))
            else:
                refused[index] = self._too_long(len(prompt) + 1)
        yield refused
        for written in self._decoder.decode(jobs):
            yield {index: self._reply(jobs[index], draft, max_tokens) for index, draft in written.items()}

    def _reply(self, job: Generation, draft: Draft | None, max_tokens: int) -> Reply | UnscoredError:
        if draft is None:
            return _out_of_memory(len(job.prompt))
        if draft.error:
            return draft.error
        if not draft.ended and job.max_tokens < max_tokens:
            return TooLongError(f"the case and the reply are longer than the model's context of {self._context} tokens")
        text = self._tokenizer.decode(draft.tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return Reply(text, cut_off=not draft.ended, input_tokens=len(job.prompt), output_tokens=len(draft.tokens))

    def _prompts(
        self, requests: Sequence[ReadRequest | ChatRequest]
    ) -> tuple[dict[int, tuple[int, ...]], dict[int, UnscoredError]]:
        refused: dict[int, UnscoredError] = {}
        texts: dict[int, str] = {}
        for index, request in enumerate(requests):
            try:
                texts[index] = self._render(request.messages)
            except UnscoredError as error:
                refused[index] = error
        return dict(zip(texts, self._chat.encode(list(texts.values())), strict=True)), refused

    def _queries(self, requests: Sequence[ReadRequest]) -> tuple[dict[int, Query], dict[int, UnscoredError]]:
        prompts, refused = self._prompts(requests)
        responses = [requests[index].response for index in prompts]
        targets = self._chat.encode([self._chat.as_text(response or "") for response in responses])
        queries: dict[int, Query] = {}
        for (index, prompt), response, target in zip(prompts.items(), responses, targets, strict=True):
            if response is not None and not target:  # an empty response is the end-of-turn token alone
                target = (self._tokenizer.eos_token_id,)
            tokens = prompt + target[:-1]
            if len(tokens) < self._context:
                request = requests[index]
                places = () if request.layers else range(len(prompt) - 1, len(tokens))
                queries[index] = Query(tokens, places, target, request.layers, self._span(tokens, request.blank))
            else:
                refused[index] = self._too_long(len(tokens) + 1)
        return queries, refused

    def _span(self, tokens: tuple[int, ...], blank: Sequence[Json]) -> range:
        """The tokens that `blank` lacks, and the one after them, so that an empty response has a span too."""
        if not blank:
            return range(0)
        [without] = self._chat.encode([self._render(blank)])
        end = shared_length(tokens[::-1], without[::-1])
        start = min(shared_length(tokens, without), len(tokens) - 1)
        return range(start, min(len(tokens), max(start, len(tokens) - end) + 1))

    def _render(self, messages: Sequence[Json]) -> str:
        try:
            # Some templates open reasoning whatever they are told. A probe, or JSON, must come after it.
            return _OPEN_REASONING.sub(r"\g<0>\n</\1>\n\n", self._chat.render(messages))
        except jinja2.TemplateError as error:
            if len(messages) < 2 or messages[0]["role"] != "system":
                raise UnscoredError(f"the model's chat template refuses this conversation: {error}") from None
        # Some templates, such as Gemma 2's, have no system role.
        merged = {"role": "user", "content": "\n\n".join(turn.get("content") or "" for turn in messages[:2])}
        return self._render([merged, *messages[2:]])

    def _too_long(self, tokens: int) -> TooLongError:
        return TooLongError(f"the case takes {tokens} tokens, longer than the model's context of {self._context}")


def answer_tokens(tokenizer: Any) -> list[list[int]]:
    """The tokens that spell Yes, those that spell No, and those for each digit."""
    words = {id: answer_word(token) for token, id in tokenizer.get_vocab().items()}
    return [sorted(id for id in words if words[id] == answer) for answer in _ANSWERS]


def _reading(request: ReadRequest, query: Query, found: Answer | None) -> Reading | Features | UnscoredError:
    tokens = len(query.tokens)
    if found is None:
        return _out_of_memory(tokens)
    if math.isnan(sum(map(sum, found.rows)) if found.features is None else found.features.sum()):
        raise FloatingPointError("its output is not a number")
    if found.features is not None:
        return Features(base64.b64encode(found.features.half().numpy().tobytes()).decode(), tokens)
    if query.targets:
        return Reading(fmean(row[-1] for row in found.rows), tokens)
    chances = dict(zip(_ANSWERS, found.rows[0], strict=False))
    try:
        scale = request.scale
        return Reading(expected_grade(chances, scale) if scale else share_of_yes(chances["yes"], chances["no"]), tokens)
    except UnscoredError as error:
        return error


def _out_of_memory(tokens: int) -> UnscoredError:
    said = f"the device has no memory for this case's {tokens} tokens alone; use a smaller model"
    return UnscoredError(said, failure="too_long")
