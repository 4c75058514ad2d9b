"""Checks on tool use, through each trainer."""

import pytest

from skillforge import SkillforgeError
from skillforge.integrations.trl import Reward
from skillforge.integrations.verl import compute_score
from tests.support.files import write_skill
from tests.support.runs import TOOLS, uses
from tests.support.server import MODEL

pytestmark = pytest.mark.usefixtures("workspace")


def test_trainers_that_hide_the_calls_cannot_pass_a_forbidden_one(serve):
    write_skill("safe", [{"id": "safe", "verifier": "tool-forbidden", "options": {"tool": "refund"}, "force": "veto"}])
    decoded, given = '<tool_call>{"name": "refund"}</tool_call>', {"skill": "safe", "model": "none"}
    with pytest.raises(SkillforgeError, match="sends decoded text"):
        compute_score("set", decoded, None, {"prompt": "Q"}, **given)
    assert compute_score("set", uses("look_up"), None, {"prompt": "Q"}, **given)["score"] == 1
    served = serve(**given)
    status, reply = served("/get_reward", {"query": [f"Q {decoded}"], "prompts": ["Q"]})
    assert (status, "sends decoded text" in reply["error"]) == (422, True)
    assert served("/v1/score", {"prompt": "Q", "response": uses("refund")})[1]["scores"] == [0]


def test_a_row_that_declares_no_tools_has_the_trainers():
    write_skill("valid", [{"id": "valid", "verifier": "tool-arguments"}])
    with Reward("valid", model="none", tools=TOOLS) as reward:
        assert reward(["Q"] * 2, [uses("steal")] * 2, tools=[None, [{"name": "steal"}]]) == [0, 1]


@pytest.mark.parametrize("check", [{"script": "one-refund"}, {"question": "Was the order looked up?"}])
def test_trainers_that_hide_the_calls_refuse_any_criterion_that_says_it_reads_the_run(serve, server, check):
    code = "def check(response, case):\n    return len(case.get('calls', ())) <= 1\n"
    resources = [{"id": "one-refund", "type": "verifier", "path": "scripts/one.py", "description": "Counts calls."}]
    for name, reads in (("whole", {"reads": "run"}), ("reply", {})):
        write_skill(name, [{"id": "calls", **check, **reads}], {"scripts/one.py": code}, resources=resources)
    decoded, judge = '<tool_call>{"name": "refund"}</tool_call> 9' * 2, {"model": MODEL, "api_base": server.url}
    served = serve(skill="whole")
    for given in ({"skill": "whole", **judge}, {"server": served.url}):
        with pytest.raises(SkillforgeError, match=r"calls of whole.* sends decoded text"):
            compute_score("set", decoded, None, {"prompt": "Q"}, **given)
    status, reply = served("/get_reward", {"query": [f"Q {decoded}"], "prompts": ["Q"]})
    assert (status, "sends decoded text" in reply["error"]) == (422, True)
    assert compute_score("set", decoded, None, {"prompt": "Q"}, skill="reply", **judge)["score"] > 0.5
