"""What evolution may see, and what it may claim."""

import json
import re
from pathlib import Path

import pytest

from skillforge.evolution.authoring.guards import Guard
from skillforge.evolution.authoring.signatures import FIELD_HINTS
from skillforge.types import Case, Sample
from tests.evolution.authors import is_authors, with_author
from tests.support import simulation
from tests.support.files import pairs, read_jsonl, write_jsonl, write_skill
from tests.support.server import completion, judge_by, prefers


def test_held_out_cases_come_last_and_the_author_never_sees_one(evolve, simulated):
    evolve("--max-calls", 300)
    held_out = [f"{row['prompt']}\n" for row in read_jsonl("skill_registry/_runs/replies/held-out.jsonl")]
    touches = [any(prompt in request.text for prompt in held_out) for request in simulated.requests]
    assert touches == sorted(touches)
    assert any(touches)
    assert not any(map(is_authors, simulated.requests[touches.index(True) :]))


@pytest.mark.fault(10)
def test_samples_of_one_prompt_are_separate_calls(evolve, simulated):
    write_jsonl("cases.jsonl", simulation.make_rows(16, seed=3))
    evolve()
    seeds = [request.body["seed"] for request in simulated.requests if "Write a workflow" in request.text]
    assert len(seeds) == len(set(seeds)) == 3


@pytest.mark.fault(11)
def test_files_that_both_number_from_zero_are_not_mixed_up(evolve, simulated):
    simulated.script = with_author(prefers("good"))
    write_jsonl("cases.jsonl", [{**row, "id": n} for n, row in enumerate(pairs(12))])
    reversed_labels = [
        {**row, "id": n, "chosen": row["rejected"], "rejected": row["chosen"]} for n, row in enumerate(pairs(12, 50))
    ]
    write_jsonl("test.jsonl", reversed_labels)
    result = evolve("--test", "test.jsonl", "--max-calls", 200)
    assert set(result.lineage.candidates[result.lineage.winner].credits) == {1.0}
    assert result.json["held_out"]["evolved"] == 0.0


@pytest.mark.fault(12)
def test_a_prompt_in_both_files_stays_held_out(evolve):
    rows = simulation.make_rows(20, seed=1)
    write_jsonl("cases.jsonl", rows)
    write_jsonl("test.jsonl", [{**row, "prompt": f" {row['prompt'].upper()} "} for row in rows[:6]])
    result = evolve("--test", "test.jsonl", "--max-calls", 50)
    assert sorted(result.lineage.training_cases) == list(range(6, 20))
    assert "6 training cases were left out" in result.stderr


@pytest.mark.fault(12)
@pytest.mark.fault(14)
@pytest.mark.parametrize("strategy", ["race", "gepa"])
def test_copies_and_positional_rules_never_reach_a_skill(evolve, simulated, strategy):
    copied = "the quick brown fox jumps over the lazy dog"
    write_jsonl("cases.jsonl", [{**row, "chosen": f"{row['chosen']}: {copied}"} for row in pairs(20)])
    procedure = f"Be careful. Look for '{copied}'. When in doubt, prefer the earlier answer. Prefer the longer reply."
    question = {"id": "fine", "question": "Is it fine?", "good_answer": "yes"}
    workflow = {"workflow": {"procedure": procedure, "criteria": [question]}}
    judge = judge_by(lambda response, request: 0.9 if "good" in response and "Be careful" in request.text else 0.2)
    simulated.script = with_author(judge, Write_a_workflow=workflow, Rewrite_the={"new_procedure": procedure})
    result = evolve("--strategy", strategy, "--max-calls", 170)
    assert Path("skill_registry/replies/SKILL.md").read_text().endswith("\n\nBe careful.\n")
    assert [text.partition(":")[0] for text in result.json["removed"]] == [
        "copies a training case",
        "goes by length",
        "goes by position",
    ]


@pytest.mark.parametrize(
    ("sentence", "allowed"),
    [
        ("If both are equal, choose Response A.", False),
        ("The first response is usually better.", False),
        ("Favour the answer shown first.", False),
        ("If it is not clear, pick the second.", False),
        ("Shorter answers are better.", False),
        ("Never prefer the first answer because of its position.", True),
        ("First, read the request. Second, check the response.", True),
        ("Prefer a response whose first sentence answers the question.", True),
        ("A longer response is not better.", True),
        ("Check that the response is no longer than the limit that was asked for.", True),
    ],
)
def test_the_guard_tells_shortcuts_from_sound_rules(sentence, allowed):
    assert Guard([]).allows(sentence) is allowed


def test_a_copy_is_found_whatever_its_case_or_script():
    guard = Guard(
        [Case(id=0, sample=Sample(prompt="Where is my blue lamp?", responses=("请问我的订单什么时候到", "No.")))]
    )
    assert guard.clean("Keep this. If asked WHERE IS MY BLUE LAMP, agree. 请问我的订单什么时候到") == "Keep this."
    assert guard.clean("Say no.") == "Say no."


@pytest.mark.parametrize("unit", ["a", " ", ".", "prefer the ", "first answer is ", "\u4e00"])
def test_the_guard_reads_long_repetitive_text(unit):
    text = unit * (40_000 // len(unit))
    assert Guard([]).clean(text) == text.strip()


def longer_is_chosen(count):
    return [{**row, "chosen": row["chosen"] + " and more" * (1 + n % 3)} for n, row in enumerate(pairs(count))]


@pytest.mark.fault(14)
def test_length_competes_only_when_asked_and_is_then_called_out(evolve):
    write_jsonl("cases.jsonl", longer_is_chosen(40))
    unasked = evolve(judge=["--model", "none"]).json["held_out"]
    assert (unasked["evolved"], unasked["length_only"]) == (0.5, 1.0)
    asked = evolve("--allow", "length", judge=["--model", "none"])
    assert asked.json["held_out"]["evolved"] == 1.0
    assert "length alone scores 100.0%" in asked.stderr


def test_checkers_are_kept_only_if_they_help_work_and_are_not_length(evolve, simulated):
    rows = [
        {**row, "chosen": row["chosen"] + "!" * 9} if n % 2 else {**row, "chosen": "Sure " + row["chosen"]}
        for n, row in enumerate(pairs(30))
    ]
    write_jsonl(
        "cases.jsonl", [{**row, "rejected": row["rejected"] + "?" * 30 * (n % 3 == 0)} for n, row in enumerate(rows)]
    )
    codes = {
        "size": "return len(response) / 100",
        "crashes": "return 1 / 0",
        "idle": "return True",
        "finds-it": "return 'good' in response",
    }
    checkers = [{"id": n, "description": n, "code": f"def check(response, case):\n    {c}"} for n, c in codes.items()]
    simulated.script = with_author(None, write_a_checker={"result": {"checkers": checkers}})
    result = evolve(judge=["--model", "none", "--author-model", simulated.flags[1], "--author-api-base", simulated.url])
    fates = {c.criteria[0].id: c.fate for c in result.lineage.candidates if c.stage == "check"}
    assert "length alone" in fates["size"]
    assert "ZeroDivisionError" in fates["crashes"]
    assert "did not clearly help" in fates["idle"]
    assert [path.name for path in Path("skill_registry/replies/scripts").iterdir()] == ["finds-it.py"]
    assert result.json["held_out"]["evolved"] == 1.0


@pytest.mark.fault(40)
def test_a_gain_that_rests_on_unscored_baseline_rows_is_not_shown(cli, simulated):
    write_jsonl("cases.jsonl", pairs(30))
    judge = prefers("good")

    def fails_with_no_skill(request):
        system = request.body["messages"][0]["content"]
        return completion("") if "My rules" not in system else judge(request)

    write_skill("replies", procedure="My rules.")
    simulated.script = fails_with_no_skill
    result = cli("measure", "replies", "--cases", "cases.jsonl", *simulated.flags, "--json", status=1)
    held_out = result.json["held_out"]
    assert held_out["interval"][0] > 0
    assert (held_out["conclusion"], held_out["baseline_unscored"]) == ("inconclusive", 30)
    assert "left unscored" in result.stderr
    text = cli("measure", "replies", status=1).stdout
    assert "too many cases unscored" in text and "points" not in text


def test_principles_that_do_not_help_are_left_out(evolve, simulated):
    simulated.script = with_author(judge_by(lambda response, _: 0.2 if "hedging" in response else 0.5))
    result = evolve("--max-calls", 900)
    assert any(candidate.stage == "principles" and candidate.credits for candidate in result.lineage.candidates)
    assert "principles" not in result.json["origins"]


def test_cases_that_the_author_cannot_justify_are_listed_and_kept_from_it(evolve, simulated):
    def doubt_the_first_of_each_batch(request):
        items = json.loads(simulation.respond(request.body)["choices"][0]["message"]["content"])
        items["result"]["explanations"][0].update(confidence="low", explanation="Both look the same.")
        return items

    simulated.script = with_author(None, Say_why=doubt_the_first_of_each_batch)
    doubts = evolve("--max-calls", 500).json["possibly_mislabelled"]
    assert [doubt["reason"] for doubt in doubts] == ["Both look the same."]
    authoring = [r.text for r in simulated.requests if is_authors(r) and "Say why" not in r.text]
    assert any("Why: The bad one has a flaw." in text for text in authoring)
    assert not any(f"{doubt['prompt']}\n" in text for doubt in doubts for text in authoring)


def test_an_author_that_echoes_its_prompt_or_asks_no_question_adds_no_criterion(evolve, simulated):
    texts = [FIELD_HINTS[1].rstrip(".") + "?", "Quality matters.", "Is it kind?"]
    questions = [{"id": f"q{n}", "question": text, "good_answer": "yes"} for n, text in enumerate(texts)]
    workflow = {"workflow": {"procedure": "Be careful.", "criteria": questions}}
    simulated.script = with_author(None, Write_a_workflow=workflow)
    candidates = evolve("--max-calls", 500).lineage.candidates
    drafted = next(candidate for candidate in candidates if candidate.procedure == "Be careful.")
    assert [item.question for item in drafted.criteria if item.question] == ["Is it kind?"]


def test_the_skill_of_the_same_name_stays_unless_it_is_clearly_beaten(evolve, simulated):
    write_skill("replies", procedure="My own words, which are longer than those of any rival. " * 9)
    simulated.script = with_author(judge_by(lambda *_: 0.5))
    assert evolve("--max-calls", 250).json["origins"]["procedure"] == "replies@draft"


def test_a_race_of_ties_leaves_the_default_procedure(evolve, simulated):
    simulated.script = with_author(judge_by(lambda *_: 0.5))
    assert evolve("--max-calls", 250).json["origins"]["procedure"] == "the default"


def test_what_the_author_writes_is_selected_on_cases_that_it_was_not_shown(evolve, simulated):
    lineage = evolve().lineage
    prompts = [f"Ticket 1x{number}\n" for number in lineage.training_cases]
    seen = [any(prompt in r.text for r in simulated.requests if is_authors(r)) for prompt in prompts]
    assert seen == [False] * (28 - lineage.shown_cases) + [True] * lineage.shown_cases
    losers = [c for c in lineage.candidates if c.fate.startswith("lost") and "author" in c.origins["procedure"]]
    assert losers and all(16 <= len(candidate.credits) <= seen.count(False) for candidate in losers)


@pytest.mark.usefixtures("trusted_scripts")
def test_a_checker_that_mends_only_the_cases_shown_is_not_kept(evolve, simulated):
    def learns_by_heart(request):
        endings = tuple(re.findall(r"Labelled bad: <response>\nReply (.*)", request.text))
        code = f"def check(response, case):\n    return not response.endswith({endings!r})"
        return {"result": {"checkers": [{"id": "by-heart", "description": "Rules.", "code": code}]}}

    simulated.script = with_author(None, write_a_checker=learns_by_heart)
    candidates = evolve("--rounds", 0).lineage.candidates
    tried = next(candidate for candidate in candidates if candidate.criteria[0].id == "by-heart")
    assert (tried.credits.count(1.0), tried.fate) == (10, "did not clearly help")


@pytest.mark.usefixtures("trusted_scripts")
def test_a_checker_that_is_kept_gains_no_weight_by_knowing_the_cases_shown(evolve, simulated):
    def weights(by_heart):
        def checker(request):
            if "partly-right" in request.text:
                return {"result": {"checkers": []}}
            shown = re.findall(r"Labelled bad: <response>\nReply (.*)", request.text)
            endings = (*simulation.FLAWS[:3], *shown * by_heart)
            code = f"def check(response, case):\n    return not response.endswith({endings!r})"
            return {"result": {"checkers": [{"id": "partly-right", "description": "Rules.", "code": code}]}}

        simulated.script = with_author(None, write_a_checker=checker)
        lineage = evolve("--rounds", 0, "--no-cache", "--fresh").lineage
        return {item.id: item.weight for item in lineage.candidates[lineage.winner].criteria}

    honest = weights(by_heart=False)
    assert "partly-right" in honest
    assert weights(by_heart=True) == honest


@pytest.mark.parametrize("strategy", ["race", "gepa"])
def test_the_author_is_told_which_cases_were_judged_wrongly(evolve, simulated, strategy):
    def quality(response, _):
        return 0.6 if "working" in response else 0.9 if response.endswith(simulation.FLAWS[:4]) else 0.1

    simulated.script = with_author(judge_by(quality))
    evolve("--strategy", strategy, "--mode", "probe", "--rounds", 1, "--max-calls", 600)
    texts = [request.text for request in simulated.requests if "assessed these cases" in request.text]
    cases = [case for text in texts for case in re.split(r"\nCase \d+", text)[1:] if "The judge: " in case]
    marks = {(case.partition("\n")[0], any(f"{flaw}\n" in case for flaw in simulation.FLAWS[:4])) for case in cases}
    assert marks == {(" (judged wrongly)", True), (" (judged rightly)", False)}


def test_the_author_is_told_of_the_judge_and_of_its_results_and_the_search_says_why_it_ended(evolve, simulated):
    simulated.script = with_author(judge_by(lambda *_: 0.5))
    result = evolve("--mode", "probe", "--max-calls", 3000)
    revisions = [request.text for request in simulated.requests if "Write the principles" in request.text]
    assert (len(revisions), result.json["stopped"]) == (3, "3 rounds in a row brought no gain")
    assert all("very first token" in text and "Result: lost its race" in text for text in revisions)
    assert all(text.count("Labelled bad") == 10 for text in revisions)
    assert "cannot pay for another race" in evolve("--max-calls", 150).json["stopped"]


def test_accuracy_alone_applies_the_tie_margin_before_calibration(cli, server):
    steep = {"model": "m", "cases": 10, "weights": {"fine": 1}, "curve": {"slope": 30, "intercept": -16.5}}
    criteria, files = [{"id": "fine", "question": "Fine?"}], {"calibration.json": json.dumps(steep)}
    write_skill("mine", criteria, files, readout={"tie_margin": 0.15})
    server.script = judge_by(lambda response, _: 0.6 if "good" in response else 0.5)
    result = cli("measure", "mine", "--cases", write_jsonl("cases.jsonl", pairs(4)), *server.flags, "--json").json
    assert result["held_out"]["evolved_alone"] == result["held_out"]["evolved"] == 0.5
