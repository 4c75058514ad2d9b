"""What providers ask of a conversation with tools, and what they say of one bad call."""

import json

import pytest

from tests.judge.scripted_agent import GOOD, results
from tests.support.files import pairs
from tests.support.server import MODEL, Status, completion

every_transport = pytest.mark.parametrize("model", [MODEL, "deepseek/deepseek-flash", "custom_openai/scripted"])


@pytest.fixture(autouse=True)
def keys(workspace, monkeypatch):
    for variable in ("DEEPSEEK_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "sk-made-up-for-this-test")


def python_call(number, **more):
    function = {"name": "python_sandbox", "arguments": json.dumps({"code": str(number)})}
    return {"id": f"theirs-{number}", "type": "function", "function": function, **more}


def assistant_turns(request):
    return [turn for turn in request.body["messages"] if turn["role"] == "assistant"]


def deepseek(*turns):
    def script(request):
        if request.tools and "tool_choice" in request.body:
            return Status(400, "Thinking mode does not support this tool_choice")
        if request.tools and not all("reasoning_content" in turn for turn in assistant_turns(request)):
            return Status(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return (*turns, GOOD(request))[len(assistant_turns(request))]

    return script


@pytest.mark.fault(37)
@every_transport
def test_reasoning_goes_back_with_the_calls_of_its_turn(judge, server, model):
    server.script = deepseek(
        completion(tool_calls=[python_call(1), python_call(2)], reasoning_content="Two checks."),
        completion(tool_calls=[python_call(3)], reasoning_content=""),
    )
    assert judge(model=model).score("Hi", "good").score == 0.9
    last = server.requests[-1]
    assert [turn["reasoning_content"].strip() for turn in assistant_turns(last)] == ["Two checks.", ""]
    assert [len(turn["tool_calls"]) for turn in assistant_turns(last)] == [2, 1]
    answered = [turn["tool_call_id"] for turn in last.body["messages"] if turn["role"] == "tool"]
    assert list(zip(answered, results(last), strict=True)) == [("theirs-1", "1"), ("theirs-2", "2"), ("theirs-3", "3")]


@pytest.mark.fault(37)
def test_a_rerun_from_the_cache_rebuilds_the_same_turns(judge, server):
    server.script = deepseek(completion(tool_calls=[python_call(1)], reasoning_content="Check."))
    assert [judge().score("Hi", "good").usage.model_calls for _ in range(2)] == [3, 0]


@pytest.mark.fault(37)
def test_reasoning_goes_back_in_a_repair_that_offers_tools(judge, server):
    server.script = deepseek(completion("Let me see.", reasoning_content="Hm."))
    assert judge(tool_calls="native").score("Hi", "good").score == 0.9


@pytest.mark.fault(37)
@pytest.mark.parametrize(
    ("on_turn", "on_call"),
    [
        ({"reasoning": "Check."}, {}),
        ({"reasoning_details": [{"type": "reasoning.encrypted", "data": "abc"}]}, {}),
        ({"thinking_blocks": [{"type": "thinking", "thinking": "Check.", "signature": "abc"}]}, {}),
        ({}, {"extra_content": {"google": {"thought_signature": "abc"}}}),
    ],
    ids=["vLLM", "OpenRouter", "Anthropic", "Gemini"],
)
def test_other_providers_get_back_what_they_sent(judge, server, on_turn, on_call):
    first = completion(tool_calls=[python_call(1, **on_call)], **on_turn)
    server.script = lambda request: GOOD(request) if results(request) else first
    judge().score("Hi", "good")
    assert assistant_turns(server.requests[-1]) == [first["choices"][0]["message"]]


MALFORMED = {
    "Groq": Status(
        400,
        body={
            "error": {
                "message": "Failed to call a function. Please adjust your prompt.",
                "code": "tool_use_failed",
                "failed_generation": "tool_choice is not supported, and the text is too long",
            }
        },
    ),
    "Groq, no call": Status(400, "Tool choice is required, but model did not call a tool"),
    "llama.cpp": Status(500, "Failed to parse tool call arguments as JSON: unsupported grammar"),
    "Ollama": Status(500, "error parsing tool call: raw='not supported', err=invalid character ']'"),
    "Gemini": Status(500, "Gemini finished with MALFORMED_FUNCTION_CALL and returned no output"),
    "unheard of": Status(400, "tool call 0 has bad arguments"),
}


@pytest.mark.fault(42)
@pytest.mark.parametrize("tool_calls", ["auto", "native"])
@pytest.mark.parametrize("fault", MALFORMED.values(), ids=MALFORMED)
def test_one_bad_call_is_one_bad_call(score, server, fault, tool_calls):
    server.script = lambda request: fault if len(server.requests) == 1 else GOOD(request)
    lines = score(pairs(2), "--concurrency", 1, "--tool-calls", tool_calls).lines
    assert [line["best"] for line in lines] == [0, 0]
    assert ["tool_choice" in request.body for request in server.requests] == [True, tool_calls == "native", *[True] * 3]


@pytest.mark.parametrize(("ending", "offers"), [("length", 1), ("stop", 3)])
def test_a_model_that_only_recites_the_tools_is_asked_for_json_actions(judge, server, ending, offers):
    server.script = lambda request: completion("<tools>{'type': 'func", ending) if request.tools else GOOD(request)
    asking = judge()
    judgments = [asking.score(f"Hi {number}", "good") for number in range(5)]
    assert {(each.score, any(step.kind == "forced" for step in each.trace)) for each in judgments} == {(0.9, False)}
    assert sum(bool(request.tools) for request in server.requests) == offers


def test_tools_that_have_worked_are_still_offered_after_a_reply_runs_on(judge, server):
    def script(request):
        return completion("And", "length") if request.tools and "Hi 1" in request.text else GOOD(request)

    server.script, asking = script, judge()
    assert [asking.score(f"Hi {number}", "good").score for number in range(3)] == [0.9] * 3
    assert server.requests[-1].tools
