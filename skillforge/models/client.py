"""How the rest of skillforge talks to a model: cached, retried, counted, and repaired once."""

from __future__ import annotations

import base64
import copy
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from skillforge.errors import RefusedError, UnscoredError
from skillforge.models.base import (
    BadReplyError,
    BadToolCallError,
    ChatRequest,
    CutOffError,
    Features,
    Json,
    Model,
    Reading,
    Reply,
    Scale,
    ToolsUnsupportedError,
)
from skillforge.models.cache import Cache, request_key
from skillforge.models.local import LocalModel
from skillforge.models.meter import Meter, Price
from skillforge.models.replies import final_text, read_json
from skillforge.models.retry import ResendError, RetryPolicy
from skillforge.models.versions import RecordedRequest, Served, Versions, is_served

Answer = TypeVar("Answer", Reply, Reading, Features, RecordedRequest)
Read = TypeVar("Read", Reading, Features)

CUT_OFF = "the reply was cut off at the token limit; raise --max-tokens, or the server's own limit or context"
_ECHOED_CHARACTERS = 2000
_MOST_MISSES = 3


@dataclass
class _NativeTools:
    """Whether to go on offering them. Some servers take `tools`, and then hold the model to none of them."""

    are_offered: bool = True
    have_worked: bool = False
    _misses: int = 0

    def note_miss(self, *, ran_on: bool) -> None:
        """A reply that called no tool was of no use, and one without tools was. One that runs on costs minutes."""
        self._misses += 1
        if not self.have_worked and (ran_on or self._misses >= _MOST_MISSES):
            self.are_offered = False


class ModelClient:
    def __init__(self, model: Model, cache: Cache, concurrency: int = 16, meter: Meter | None = None) -> None:
        self.model = model
        self.meter = meter or Meter()
        # Known beforehand to give token probabilities. A server may, and shows it only when asked.
        self.can_be_probed = model.in_process
        # Takes whatever is waiting as one batch, so holding requests back would only slow it.
        self.batches_requests = model.in_process
        # The same request gets the same answer, so asking again mends nothing.
        self.deterministic = model.in_process
        self.may_take_tools = not model.in_process
        self._retry = RetryPolicy(concurrency * 1000 if self.batches_requests else concurrency)
        self.cache = cache
        # Shared with metered twins.
        self._tools = _NativeTools()
        self._versions = Versions(model, cache) if is_served(model) else None

    async def identity(self) -> Json:
        """The model's, and for a server which weights it has now. Whatever is cached has this in its key."""
        if self._versions is None:
            return self.model.identity
        return {**self.model.identity, "version": await self._versions.current(self._exchange)}

    @property
    def outage(self) -> str | None:
        """Why the model is considered down, if it is."""
        return self._retry.outage

    def stop_if_down(self) -> None:
        """For work whose result would mean nothing with cases missing."""
        if self.outage:
            raise RefusedError(f"{self.outage}. Run the same command again to resume; nothing is paid twice.")

    def metered(self, meter: Meter) -> ModelClient:
        """The same client, counting on another meter."""
        twin = copy.copy(self)
        twin.meter = meter
        return twin

    async def probe(self, messages: tuple[Json, ...], scale: Scale | None = None) -> float:
        return float(await self._read(("probe", messages, *(scale or ())), lambda: self.model.probe(messages, scale)))

    async def features(self, messages: tuple[Json, ...], blank: tuple[Json, ...], layers: Sequence[int]) -> bytes:
        """See `LocalModel.features`."""
        model, request = self.model, ("features", messages, list(layers))
        assert isinstance(model, LocalModel), "a backbone runs in process"
        return base64.b64decode(await self._read(request, lambda: model.features(messages, blank, layers)))

    async def likelihood(self, messages: tuple[Json, ...], response: str) -> float:
        request = "likelihood", messages, response
        return float(await self._read(request, lambda: self.model.likelihood(messages, response)))

    async def ask_json(self, request: ChatRequest, untrusted: Sequence[str] = ()) -> Json:
        """A reply that fits `request.schema`."""
        return await self.ask(request, lambda reply: read_json(reply, request.schema or {}, untrusted))

    async def ask(
        self,
        request: ChatRequest,
        read: Callable[[Reply], Json],
        repair_with: ChatRequest | None = None,
        if_cut_off: Json | None = None,
    ) -> Json:
        """What `read` makes of the reply. If it raises `BadReplyError`, the model is told why and asked once more.

        `repair_with` is the same request without tools: the repair builds on it, and it stands in where the server
        refuses tools. `if_cut_off` is the answer to keep for a reply that was cut off, in place of an error.
        """

        async def answer() -> Json:
            try:
                return await self._converse(request, read, repair_with)
            except CutOffError:
                if if_cut_off is None:
                    raise
                return if_cut_off

        found: Json = await self._cached(("chat", vars(request), repair_with is None), answer)
        return found

    async def close(self) -> None:
        await self.model.close()
        self.cache.close()

    async def _converse(
        self, request: ChatRequest, read: Callable[[Reply], Json], without_tools: ChatRequest | None
    ) -> Json:
        reply = Reply()
        try:
            reply = await self._first_reply(request, without_tools)
            return read(reply)
        except BadReplyError as problem:
            repair = _repair_request(without_tools or request, reply, problem)
        try:
            repaired = read(await self._chat(repair))
        except BadReplyError as problem:
            raise BadReplyError(f"{problem}, also after one repair attempt") from None
        if without_tools and not reply.tool_calls:
            self._tools.note_miss(ran_on=False)
        return repaired

    async def _first_reply(self, request: ChatRequest, without_tools: ChatRequest | None) -> Reply:
        if without_tools is None:
            return await self._chat(request)
        ran_on = False
        if self._tools.are_offered:
            try:
                reply = await self._chat(request)
                self._tools.have_worked |= bool(reply.tool_calls)
                return reply
            except ToolsUnsupportedError:
                self._tools.are_offered = False
            except BadToolCallError:  # only this request does without them
                pass
            except CutOffError:
                if self._tools.have_worked:
                    raise
                ran_on = True
        reply = await self._chat(without_tools)
        if ran_on:
            self._tools.note_miss(ran_on=True)
        return reply

    async def _chat(self, request: ChatRequest) -> Reply:
        reply = await self._call(lambda: self.model.chat(request), request, self.model.max_tokens or 0)
        if reply.refusal:
            raise UnscoredError(reply.refusal, failure="filtered")
        if reply.cut_off:
            raise CutOffError(CUT_OFF)
        return reply

    async def _read(self, request: tuple[Any, ...], attempt: Callable[[], Awaitable[Read]]) -> Any:
        async def value() -> Any:
            return (await self._call(attempt, request, 1, reread=not self.deterministic)).value

        return await self._cached(request, value)

    async def _cached(self, request: tuple[Any, ...], compute: Callable[[], Awaitable[Any]]) -> Any:
        return await self.cache.once(request_key(await self.identity(), request), compute, self.meter)

    async def _call(
        self, attempt: Callable[[], Awaitable[Answer]], sent: Any, most_output: int, *, reread: bool = False
    ) -> Answer:
        answer = await self._retry.run(lambda: self._counted(attempt, sent, most_output), reread=reread)
        if self._versions:
            await self._versions.note_answer(self._exchange)
        return answer

    async def _exchange(self, served: Served, request: Json) -> RecordedRequest:
        return await self._counted(lambda: served.exchange(request), request, self.model.max_tokens or 0)

    async def _counted(self, attempt: Callable[[], Awaitable[Answer]], sent: Any, most_output: int) -> Answer:
        price = self.model.price or Price()
        # A token holds at least one byte, so this bounds the cost without the provider's tokenizer.
        ceiling = price.of(len(repr(sent).encode(errors="replace")), most_output) if any(price) else 0.0
        await self.meter.start_call(ceiling)
        tokens, cost = (0, 0), 0.0
        try:
            answer = await attempt()
            tokens = answer.input_tokens, answer.output_tokens
            cost = price.of(*tokens) if any(tokens) else ceiling
            return answer
        except ResendError as unused:
            tokens, cost = unused.tokens, price.of(*unused.tokens)
            raise
        finally:
            self.meter.end_call(ceiling, *tokens, cost)


def _repair_request(request: ChatRequest, reply: Reply, problem: BadReplyError) -> ChatRequest:
    wanted = "a valid tool call" if request.tools else "only the JSON object that was asked for"
    state = reply.state if request.tools else {}
    turns = (
        {"role": "assistant", "content": final_text(reply)[-_ECHOED_CHARACTERS:] or "(no text)", **state},
        {"role": "user", "content": f"That cannot be used: {problem}. Reply with {wanted}."},
    )
    return replace(request, messages=request.messages + turns)
