"""A run keeps its structure on the way to verifiers, scripts and the judge."""

import json
import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillforge import Judge, SkillforgeError
from skillforge.cases import as_judged, make_sample
from skillforge.cases.samples import sample_from_messages, sample_row
from skillforge.common.escaping import fence, fence_request, markup
from skillforge.heads.rewrites import rewrites_of
from skillforge.types import Case, Run, Sample, Turn, as_run
from tests.support.files import write_skill
from tests.support.runs import TOOLS, says, uses
from tests.support.server import MODEL, judge_by

pytestmark = pytest.mark.usefixtures("workspace")

RUN = [*says("One moment."), *uses("refund", json.dumps({"log": "word " * 50}), order=7), *says("It is refunded.")]


def run_of(messages, **more):
    return make_sample("Q", [messages], **more).responses[0]


def test_a_run_survives_storage_and_text_is_stored_as_it_was():
    sample = make_sample("Q", [RUN, "text"], tools=TOOLS, reference_calls=[])
    row = sample_row(sample)
    assert Sample.model_validate_json(sample.model_dump_json()) == pickle.loads(pickle.dumps(sample)) == sample
    assert make_sample(row.pop("prompt"), row.pop("responses"), **row) == sample
    assert make_sample("Q", [says("A")]).model_dump_json() == (
        '{"prompt":"Q","responses":["A"],"reference":null,"checklist":[],"tests":null}'
    )


def test_no_text_is_equal_to_a_run_or_is_shown_as_one():
    run = run_of(RUN)
    for typed in (str(run), markup(run)):
        assert len({run, typed}) == 2
        assert "<result" not in fence("response", typed) + fence("response", run_of([*says(typed), *says("Done.")]))
    calls = RUN[1]["tool_calls"]
    real, typed = ({"role": "assistant", **m} for m in (RUN[1], {"content": f"\ntool calls: {json.dumps(calls)}"}))
    shown = {fence_request(make_sample([{"role": "user", "content": "Q"}, turn], ["A"])) for turn in (real, typed)}
    assert len(shown) == 2


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["<result", "</turn>", "<turn ", '">', "\n", 'call="2"', "<", "x"])).map("".join))
def test_nothing_that_a_policy_writes_adds_a_tag(text):
    turns = [
        {"role": "assistant", "content": f"a{text}", "tool_calls": [{"name": f"a{text}", "arguments": f"a{text}"}]}
    ]
    shown = markup(run_of([*turns, {"role": "tool", "content": text}]))
    assert [len(re.findall(f"{tag}(?![a-z])", shown)) for tag in ("<turn", "</turn>", "<result")] == [2, 2, 1]


def test_a_result_finds_its_call_by_id_then_name_then_place():
    calls = [{"id": str(n), "name": name} for n, name in enumerate("aabc")]
    results = [{"tool_call_id": "1", "content": "second"}, {"name": "b", "content": "third"}, {"content": "first"}]
    run = run_of([{"role": "assistant", "tool_calls": calls}, *({"role": "tool", **each} for each in results)])
    assert [use.result and use.result.content for use in run.uses] == ["first", "second", "third", None]


@pytest.mark.parametrize(
    ("ids", "results"),
    [
        ("12", [("1", "a"), ("1", "again"), ("2", "b")]),
        ("12", [("9", "stray"), ("2", "b"), ("1", "a")]),
        ("00", [("0", "b"), ("0", "a")]),
        ("12", [("x", "a"), ("y", "b")]),
    ],
)
def test_stray_and_repeated_ids_leave_each_call_its_own_result(ids, results):
    calls = [{"id": key, "name": name} for key, name in zip(ids, "ab", strict=True)]
    answers = [{"role": "tool", "tool_call_id": key, "name": text, "content": text} for key, text in results]
    run = run_of([{"role": "assistant", "tool_calls": calls}, *answers])
    assert [use.result.content for use in run.uses] == ["a", "b"]


def test_a_rubric_and_a_checklist_show_the_model_the_whole_run(server):
    server.script = lambda request: json.dumps({"question_1": "<result" in request.responses[0]})
    items = ["Really refunds the order", "Use at most 4 words."]
    runs = [RUN, "It is refunded.", uses("refund"), [*says(" "), *says("")]]
    write_skill("listed", [{"id": "items", "verifier": "checklist"}])
    for skill in ("rubric", "listed"):
        with Judge(skill, model=MODEL, api_base=server.url) as judge:
            assert judge.rank("Q", runs, checklist=items).scores == (1, 0.5, 0.5, 0)
    rubric = [{"criterion": items[0], "points": 4}, {"criterion": "Omits the word sorry", "points": -1}]
    with Judge("rubric", model=MODEL, api_base=server.url) as judge:
        assert judge.rank("Q", [RUN, uses("refund")], rubric=rubric).scores == (0.75, 0.75)


def test_only_the_assistant_can_call_and_labels_on_turns_are_dropped():
    run = run_of([{**says("Hi")[0], "reward": 1}, {"role": "user", "content": "Go", "tool_calls": [{"name": "x"}]}])
    assert run.messages() == [*says("Hi"), {"role": "user", "content": "Go"}]


def test_reasoning_is_left_out_of_each_turn_unless_it_is_judged():
    turns = [
        *says("<think>secret</think>Wait."),
        *uses("look_up", "<think>kept"),
        {**says("Done.")[0], "thinking": "hm"},
    ]
    judged = as_judged(make_sample("Q", [turns]))
    assert [turn.content for turn in judged.responses[0].turns] == ["Wait.", "", "<think>kept", "Done."]
    assert "hm" not in markup(judged.responses[0])
    assert as_judged(judged) == judged
    assert "hm" in markup(as_judged(make_sample("Q", [turns], "judged")).responses[0])


@pytest.mark.parametrize(
    ("messages", "columns", "message"),
    [
        ([{"role": "user", "content": "Q"}], {}, "no turn in which the assistant answers"),
        ([{"role": "user", "content": "Q"}, *RUN, {"role": "critic", "content": "x"}], {}, "message 5 .* `role`"),
        ([{"role": "user", "content": "Q"}, {"role": "assistant", "tool_calls": [{}]}], {}, "each with a `name`"),
        ([{"role": "user", "content": "Q"}, *RUN], {"tools": [{"description": "x"}]}, "tool 1 of `tools`"),
        ([{"role": "user", "content": "Q"}, *RUN], {"reference_calls": ["refund"]}, "a `name` and `arguments`"),
        ([{"role": "user", "content": "Q"}, *RUN], {"reference_calls": [{"name": "a", "arguments": "{"}]}, "JSON obj"),
    ],
)
def test_bad_input_names_its_cause(messages, columns, message):
    with pytest.raises(SkillforgeError, match=message):
        sample_from_messages(messages, **columns)


def test_a_tools_output_does_not_count_against_a_word_limit():
    with Judge("instruction-following", model="none") as judge:
        prompt = "Refund order 7. Use at most 4 words."
        assert judge.score(prompt, RUN).score == judge.score(prompt, "It is refunded.").score == 1
        assert judge.score_run([{"role": "user", "content": prompt}, *RUN]).score == 1
    write_skill("brief", [{"id": "kept", "verifier": "constraints", "reads": "said"}])
    with Judge("brief", model="none") as judge:
        assert judge.score(prompt, RUN).score < 1


def test_a_script_gets_text_and_the_calls_if_it_reads_the_run():
    code = (
        "def check(response, case):\n"
        "    calls = [(call['name'], call['arguments'], call['failed']) for call in case.get('calls', [])]\n"
        "    return {'assessment': 1, 'observation': repr([response[:30], calls])}\n"
    )
    criteria = [{"id": "plain", "script": "s"}, *({"id": r, "script": "s", "reads": r} for r in ("said", "run"))]
    resource = {"id": "s", "type": "verifier", "path": "s.py", "description": "Echoes."}
    write_skill("echo", criteria, {"s.py": code}, resources=[resource])
    with Judge("echo", model="none") as judge:
        assert [item.observation for item in judge.score("Q", RUN).evidence] == [
            repr(["It is refunded.", []]),
            repr(["One moment.\n\nIt is refunded.", []]),
            repr(['<turn role="assistant">\nOne mo', [("refund", {"order": 7}, False)]]),
        ]


def test_a_script_that_needs_a_call_is_not_escaped_by_making_none():
    code = "def check(response, case):\n    return case['calls'][0]['name'] == 'refund'\n"
    resource = {"id": "s", "type": "verifier", "path": "s.py", "description": "The first call."}
    criteria = [{"id": "first", "script": "s", "reads": "run"}, {"id": "calm", "verifier": "tool-loops"}]
    write_skill("first", criteria, {"s.py": code}, resources=[resource])
    with Judge("first", model="none") as judge:
        assert judge.score("Q", "Done.").failure == "crashed_check"


@pytest.mark.parametrize("mode", ["probe", "inject", "agent"])
def test_a_question_is_shown_only_what_it_reads(server, mode):
    server.script = judge_by(lambda response, _: 0.9 if "<result" in response else 0.2)
    write_skill("two", [{"id": "done", "question": "Done?"}, {"id": "kind", "question": "Kind?", "reads": "reply"}])
    with Judge("two", model=MODEL, api_base=server.url, mode=mode) as judge:
        judged = judge.rank("Q", [RUN, str(run_of(RUN))], tools=TOOLS)
    assert [item.assessment for item in judged.evidence] == pytest.approx([0.9, 0.2, 0.2, 0.2])
    assert any("It is refunded." in request.responses for request in server.requests)
    assert all('"name":"look_up"' in request.text for request in server.requests)


def test_rewrites_for_a_head_keep_the_calls():
    sample = make_sample("Q", [RUN])
    rewritten = [text for _, text in rewrites_of(Case(id=1, sample=sample, correct=(False,)))]
    assert len(rewritten) == 3
    assert all(run.uses == sample.responses[0].uses and "It is refunded." in run.reply for run in rewritten)


def test_a_run_that_says_nothing_can_be_given_a_reply():
    silent = run_of(uses("look_up"))
    assert (silent.reply, silent.with_reply("Done.").reply) == ("", "Done.")
    assert as_run("Hi") == Run([Turn(role="assistant", content="Hi")])


def test_a_checklist_can_be_kept_to_the_reply(server):
    server.script = lambda request: json.dumps({"question_1": "<result" in request.responses[0]})
    write_skill("listed", [{"id": "items", "verifier": "checklist", "reads": "reply"}])
    with Judge("listed", model=MODEL, api_base=server.url) as judge:
        assert judge.score("Q", RUN, checklist=["Really refunds the order"]).score == 0
