"""`agent`: the model opens and runs what it needs, then gives evidence. One loop, for any number of responses."""

import json
from itertools import count, groupby
from typing import NamedTuple

from skillforge.common.escaping import chat, fence
from skillforge.judge import grades, prompts
from skillforge.judge.long_runs import RunPart
from skillforge.judge.state import JudgeState, Order, tracing
from skillforge.judge.tools import FINAL_ANSWER, Toolbox
from skillforge.models import ChatRequest, Json, Reply
from skillforge.models.base import BadReplyError, TooLongError
from skillforge.models.replies import read_arguments, read_json
from skillforge.models.schemas import strict_object
from skillforge.types import Step

CUT_OFF_TURN: Json = {"calls": []}
_MOST_CALLS_A_TURN = 8
_CHARACTERS_A_TOKEN = 4
_ACTION_KEYS = ("action", "tool", "name")
_FORCED = "No more tools can be used. Reply with only this JSON: "
REPEATED = f"You have made this call already, and its result is above. Try another, or call {FINAL_ANSWER}."
# Given a bare result, a small model makes the same call again.
_AFTER_A_RESULT = f"If that settles it, call {FINAL_ANSWER} now."
_TRACED_CHARACTERS = 2_000


class ToolTurn(NamedTuple):
    call: Json
    result: str
    # The turn that made the call, as `Conversation.read` gave it.
    turn: Json


class Conversation:
    """Turns as native tool calls or as JSON actions. The history has neither form, so the form can change half-way."""

    def __init__(self, state: JudgeState, order: Order, toolbox: Toolbox) -> None:
        self.system = prompts.paragraphs(
            prompts.guidance(state),
            toolbox.short_resources,
            grades.grading_instructions(state),
            _budget(state, toolbox),
        )
        self.user = prompts.paragraphs(
            toolbox.index and f"Resources to open if you need them:\n{toolbox.index}",
            prompts.task(state),
            toolbox.short_materials,
            toolbox.responses,
            grades.checks_shown(toolbox.findings),
        )
        self.tools = toolbox.specifications
        self.answer_schema, self.answer_shape = grades.answer_schema(state), grades.answer_shape(state)
        self._state = state
        self.history: list[ToolTurn] = []

    def native_request(self) -> ChatRequest:
        turns: list[Json] = []
        numbers = count()
        # A turn with reasoning goes back whole; any other a call at a time, as Llama's template requires.
        for _, group in groupby(self.history, lambda use: id(use.turn if "state" in use.turn else use)):
            uses = list(group)
            state = uses[0].turn.get("state", {})
            made = [_native_call(use.call, next(numbers)) for use in uses]
            calls = [call | kept for call, kept in zip(made, state.get("calls") or [{}], strict=True)]
            turns.append({"role": "assistant", "content": None, **state.get("message", {}), "tool_calls": calls})
            for call, use in zip(calls, uses, strict=True):
                # Fenced here too: some templates, such as SmolLM3's, show a result as a turn of the user.
                turns.append({"role": "tool", "tool_call_id": call["id"], "content": _fenced(use.result)})
        return ChatRequest((*chat(self.system, self.user), *turns), tools=tuple(self._all_tools()))

    def json_request(self) -> ChatRequest:
        actions = [
            strict_object(tool={"type": "string", "enum": [tool["name"]]}, arguments=tool["parameters"])
            for tool in self._all_tools()
        ]
        return ChatRequest(self._as_text(), strict_object(action={"anyOf": actions}))

    def forced_request(self) -> ChatRequest:
        *earlier, last = self._as_text()
        closing = {**last, "content": f"{last['content']}\n\n{_FORCED}{self.answer_shape}"}
        return ChatRequest((*earlier, closing), self.answer_schema)

    def read(self, reply: Reply) -> Json:
        """Either form of reply, as `calls`, with the `tokens` that it took and whether it was `native`."""
        calls: list[Json] = [
            {"tool": call.name, "arguments": read_arguments(call.arguments)} for call in reply.tool_calls
        ]
        calls = calls[:_MOST_CALLS_A_TURN] or [self._read_action(reply)]
        for call in calls:
            if call["tool"] == FINAL_ANSWER:
                call["arguments"] = self._checked(call["arguments"])
        # Where a server reports no usage, an estimate keeps the budget in force.
        characters = len(self.system) + len(self.user) + sum(len(use.result) for use in self.history)
        tokens = reply.input_tokens + reply.output_tokens or characters // _CHARACTERS_A_TOKEN
        turn: Json = {"calls": calls, "tokens": tokens, "native": bool(reply.tool_calls)}
        made = reply.tool_calls[:_MOST_CALLS_A_TURN]
        if reply.state or any(call.state for call in made):
            turn["state"] = {"message": reply.state, "calls": [{"id": call.id, **call.state} for call in made]}
        return turn

    def read_forced(self, reply: Reply) -> Json:
        """The answer, bare or still wrapped as an action."""
        action = self._read_action(reply)
        if action["tool"] != FINAL_ANSWER:
            raise BadReplyError("no more tools can be used")
        return self._checked(action["arguments"])

    @property
    def untrusted(self) -> list[str]:
        """A response's code, once run, can print a verdict that its text does not spell out."""
        return [*grades.untrusted_text(self._state), *(use.result for use in self.history)]

    def _checked(self, given: Json) -> Json:
        return grades.checked_answer(self._state, given, self.untrusted)

    def _read_action(self, reply: Reply) -> Json:
        either: Json = {key: {} for key in (*_ACTION_KEYS, *self.answer_schema["properties"])}
        found = read_json(reply, {"properties": either}, self.untrusted)
        if not found.keys() & _ACTION_KEYS:  # many models skip the tool and write the answer
            return {"tool": FINAL_ANSWER, "arguments": found}
        # With `name` and no wrapper, it is a native call that the server left unparsed in the text.
        action = found.get("action", found)
        if not isinstance(action, dict) or not isinstance(tool := action.get("tool", action.get("name")), str):
            raise BadReplyError("`action` must hold `tool` and `arguments`")
        arguments = action.get("arguments") or {}
        return {"tool": tool, "arguments": read_arguments(arguments) if isinstance(arguments, str) else arguments}

    def _all_tools(self) -> list[Json]:
        return [
            *self.tools,
            {"name": FINAL_ANSWER, "description": "Give the analysis and grades.", "parameters": self.answer_schema},
        ]

    def _as_text(self) -> tuple[Json, ...]:
        listed = [f"- {t['name']}({', '.join(t['parameters']['properties'])}): {t['description']}" for t in self.tools]
        system = "\n".join(
            [
                f"{self.system}\n\nTools:",
                *listed,
                f"- {FINAL_ANSWER}: its arguments are {self.answer_shape}",
                'Each reply is one action, as only this JSON: {"action": {"tool": NAME, "arguments": {...}}}',
            ]
        )
        turns: list[Json] = []
        for call, result, _ in self.history:
            turns.append({"role": "assistant", "content": json.dumps({"action": call}, ensure_ascii=False)})
            turns.append({"role": "user", "content": f"{_fenced(result)}\n\n{_AFTER_A_RESULT}"})
        return *chat(system, self.user), *turns


async def grade_as_agent(state: JudgeState, order: Order) -> grades.Graded:
    toolbox = Toolbox(state, order)
    conversation = Conversation(state, order, toolbox)
    with tracing() as steps:
        try:
            outcome = await _use_tools(state, toolbox, conversation)
        except TooLongError:
            if not conversation.history:
                raise
            outcome = "the tool results fill the model's context"
        finally:
            steps += [_tool_step(use, order) for use in conversation.history]
        answered = Step(kind="tool", summary=FINAL_ANSWER, shown=order)
        if not isinstance(outcome, str):
            return outcome, [*steps, answered]
        steps.append(Step(kind="forced", summary=f"final answer forced: {outcome}", shown=order))
        while True:
            try:
                answer = await state.model.ask(conversation.forced_request(), conversation.read_forced)
                return answer, [*steps, answered]
            except TooLongError:  # the case is never cut to fit, but the latest tool results may be left out
                if not conversation.history:
                    raise
                tool = conversation.history.pop().call["tool"]
                steps.append(Step(kind="forced", summary=f"left out a result of {tool} to fit the context"))


async def _use_tools(state: JudgeState, toolbox: Toolbox, conversation: Conversation) -> Json | str:
    """The final answer, or why the model was stopped before it gave one."""
    settings, steps, tokens = state.settings, 0, 0
    native = settings.tool_calls == "native" or (settings.tool_calls == "auto" and state.model.may_take_tools)
    while steps < settings.max_steps:
        turn = await _next_turn(state, conversation, native)
        if turn == CUT_OFF_TURN:
            return "a turn was cut off at the token limit (--max-tokens)"
        if answers := [call["arguments"] for call in turn["calls"] if call["tool"] == FINAL_ANSWER]:
            return dict(answers[-1])
        # Tools give the same result each time, so a model that only repeats itself, even after being told, is stuck.
        repeats = all(call in (use.call for use in conversation.history) for call in turn["calls"])
        if repeats and any(use.result == REPEATED for use in conversation.history):
            return "the model repeated a tool call"
        # It may not have seen its call: SmolLM3's template leaves native ones out of the history.
        native = (turn["native"] and not repeats) or settings.tool_calls == "native"
        for call in turn["calls"]:
            result = REPEATED if repeats else await toolbox.use(call["tool"], call["arguments"])
            conversation.history.append(ToolTurn(call, result, turn))
        # Reading on in a run is free, or one could be made too long to read. Its length bounds these turns.
        if _reads_on(conversation.history, len(turn["calls"])):
            continue
        steps, tokens = steps + 1, tokens + turn["tokens"]
        if tokens >= settings.max_agent_tokens:
            return f"the budget of {settings.max_agent_tokens} tokens is spent"
    return f"the budget of {settings.max_steps} steps is spent"


async def _next_turn(state: JudgeState, conversation: Conversation, native: bool) -> Json:
    request = conversation.native_request() if native else conversation.json_request()
    # Some servers refuse `tools` and some ignore them without a word; both are then asked for a JSON action.
    fallback = conversation.json_request() if native and state.settings.tool_calls == "auto" else None
    return await state.model.ask(request, conversation.read, fallback, if_cut_off=CUT_OFF_TURN)


def _reads_on(history: list[ToolTurn], latest: int) -> bool:
    earlier = {use.call["arguments"]["id"] for use in history[:-latest] if isinstance(use.result, RunPart)}
    return all(
        isinstance(use.result, RunPart) and use.call["arguments"]["id"] not in earlier for use in history[-latest:]
    )


def _budget(state: JudgeState, toolbox: Toolbox) -> str:
    if not (steps := state.settings.max_steps):
        return ""
    parts = " Long tool results in a run are shortened. Open the parts that a grade depends on, which takes no step."
    return (
        "Where code can settle a point, such as a count, a sum or a test, run it. "
        f"You have {steps} steps of one reply each. Call {FINAL_ANSWER} as soon as you know, and by the last step."
        f"{parts if toolbox.has_long_runs else ''}"
    )


def _fenced(result: str) -> str:
    return f"<resource>\n{result}\n</resource>" if isinstance(result, RunPart) else fence("result", result)


def _tool_step(use: ToolTurn, order: Order) -> Step:
    summary = f"{use.call['tool']} {json.dumps(use.call['arguments'], ensure_ascii=False)}"[:_TRACED_CHARACTERS]
    extra = len(use.result) - _TRACED_CHARACTERS
    rest = f"\n[the model saw {extra:,} more characters]" if extra > 0 else ""
    return Step(kind="tool", summary=summary, detail=use.result[:_TRACED_CHARACTERS] + rest, shown=order)


def _native_call(call: Json, number: int) -> Json:
    function = {"name": call["tool"], "arguments": json.dumps(call["arguments"])}
    # Nine letters and digits, as Mistral's templates require.
    return {"id": f"call{number:05}", "type": "function", "function": function}
