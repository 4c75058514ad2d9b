"""Authors, cases and skills that are valid but awkward."""

import json
import random
from pathlib import Path

import pytest

from skillforge.evolution.authoring.guards import Guard
from skillforge.evolution.search.candidate import Candidate, Part
from skillforge.evolution.search.workflows import with_questions, with_workflow
from skillforge.registry import Registry
from skillforge.skill import Criterion, Skill
from skillforge.types import Case, Sample
from tests.evolution.authors import is_authors, with_author
from tests.support import simulation
from tests.support.files import pairs, write_jsonl, write_skill
from tests.support.server import example_of, judge_by

ODD_TEXTS = ("", " ", "a", "a", "\ud83d cut", "---\nname: x", "日本語", "\x00\x85\r\n", "[[ ## x ## ]]", "```json\n{}")
PRINCIPLES = {
    "resources": [{"id": "learnt-principles", "type": "principle", "path": "rules.md", "description": "Rules."}],
    "files": {"rules.md": "".join(f"- When asked: Keep rule {n}.\n" for n in range(3))},
}
FINE = {"id": "fine", "question": "Is it fine?"}


def any_fit(schema, chance, root=None):
    root = root or schema
    if "$ref" in schema:
        return any_fit(root["$defs"][schema["$ref"].rpartition("/")[2]], chance, root)
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if schema.get("type") == "object":
        return {name: any_fit(part, chance, root) for name, part in schema["properties"].items()}
    if schema.get("type") == "array":
        return [any_fit(schema["items"], chance, root) for _ in range(chance.randint(schema.get("minItems", 0), 3))]
    return chance.choice(ODD_TEXTS) if schema.get("type") == "string" else example_of(schema, root)


def mixed_rows():
    rows = []
    for n in range(20):
        labels = [[True, False], [False, True, False, False], [True, True], [False, False], [n % 2 == 0]][n % 5]
        turns = [{"role": role, "content": f"Turn {n}"} for role in ("user", "assistant", "user")]
        responses = [f"A {'good' if label else 'poor'} one {n} {place}" for place, label in enumerate(labels)]
        rows.append({"prompt": turns if n % 2 else f"Question {n}", "responses": responses, "correct": labels})
    return rows


def scripts_of(name):
    return sorted(path.read_text() for path in Path("skill_registry", name).rglob("*.py"))


@pytest.mark.parametrize(
    ("mode", "seed"), [("inject", 0), ("probe", 1), ("agent", 2), ("cascade", 3), ("inject", None)]
)
def test_any_valid_reply_on_mixed_cases_leaves_a_draft_that_is_what_was_measured(evolve, simulated, cli, mode, seed):
    judge = judge_by(lambda response, request: random.Random(request.text + response).random())

    def script(request):
        if not is_authors(request):
            return judge(request)
        chance = random.Random(f"{seed}{request.text}")
        return json.dumps(example_of(request.schema) if seed is None else any_fit(request.schema, chance))

    simulated.script = script
    write_jsonl("cases.jsonl", mixed_rows())
    limit = 260 if mode in ("inject", "probe") else 500
    assert evolve("--mode", mode, "--max-calls", limit).json["model_calls"] == len(simulated.requests) <= limit
    cli("validate", "replies")
    from_disk = Registry().resolve("replies@draft")
    assert from_disk.measurement
    shown = [request.text for request in simulated.requests if "(judged wrongly)" in request.text]
    assert all("Labelled good" in case or case.count("Labelled") < 2 for t in shown for case in t.split("\nCase ")[1:])


def test_half_a_character_from_the_author_is_replaced(evolve, simulated):
    question = {"id": "", "question": "Fine \ud83d?", "good_answer": "yes"}
    workflow = {"workflow": {"procedure": "Look \ud83d.", "criteria": [question]}}
    simulated.script = with_author(None, Write_a_workflow=workflow)
    assert "Look ?." in [candidate.procedure for candidate in evolve("--max-calls", 500).lineage.candidates]


@pytest.mark.parametrize("taken", ["mine", "notes", "file"])
@pytest.mark.usefixtures("trusted_scripts")
def test_an_authors_script_takes_the_place_of_nothing(evolve, simulated, taken):
    own = "def check(response, case):\n    return 'never' not in response\n"
    new = "def check(response, case):\n    return 'good' in response\n"
    resources = [
        {"id": "mine", "type": "verifier", "path": "scripts/file.py", "description": "Mine."},
        {"id": "notes", "type": "reference", "path": "notes.md", "description": "Notes."},
    ]
    files = {"scripts/file.py": own, "notes.md": "My notes."}
    write_skill("base", [{"id": "mine", "script": "mine", "force": "veto"}, FINE], files, resources=resources)
    checkers = [{"id": taken, "description": "New.", "code": new}]
    simulated.script = with_author(judge_by(lambda *_: 0.5), write_a_checker={"result": {"checkers": checkers}})
    write_jsonl("cases.jsonl", pairs(14))
    assert evolve("--from", "base", "--max-calls", 130).json["held_out"]["evolved"] == 1.0
    assert scripts_of("replies") == sorted([own, new])
    assert Registry().resolve("replies@draft").skill.bank["notes"].text == "My notes."


def test_a_start_with_nearly_all_the_criteria_allowed_takes_what_fits():
    own = [Criterion(id=f"own-{n}", verifier="reference") for n in range(63)]
    start = Candidate.of(Skill.create("base", "Nearly full.", "Judge.", own), "workflow", "base")
    questions = [Part(Criterion(id=name, question=f"Is it {name}?"), "test") for name in ("kind", "true")]
    grown = [with_workflow(start, "New.", questions, "test"), with_questions(start, questions)]
    assert [{item.id for item in each.skill.criteria} - {item.id for item in own} for each in grown] == [
        {"kind"},
        {"kind"},
    ]
    assert [len(each.parts) for each in grown] == [64, 64]


def test_a_start_with_more_criteria_than_can_be_weighted_is_refused(evolve):
    resources = [
        {"id": f"r{n}", "type": "rubric", "path": "r.md", "description": "R.", "force": "weighted"} for n in range(65)
    ]
    write_skill("base", [], {"r.md": "Be good."}, resources=resources)
    assert "has 65 criteria" in evolve("--from", "base", status=2).stderr


def test_with_no_judge_the_text_stays_as_it_is(evolve):
    write_skill("base", [{"id": "counts", "verifier": "constraints"}], **PRINCIPLES)
    result = evolve("--from", "base", "--max-calls", 0, judge=["--model", "none"])
    assert Path("skill_registry/replies/rules.md").read_text() == PRINCIPLES["files"]["rules.md"]
    assert "trying verifiers" in result.stderr
    assert "measuring on held-out cases" in result.stderr


def test_included_principles_can_be_changed(evolve, simulated, cli):
    write_skill("library", [FINE], **PRINCIPLES)
    cli("publish", "library", "--version", "1.0.0", "--force")
    write_skill("base", [FINE], include=[{"skill": "library@1.0.0"}])
    simulated.script = with_author(None, Write_a_workflow={}, Propose_questions={"result": {"criteria": []}})
    evolve("--from", "base", "--rounds", 1)
    draft = Registry().resolve("replies@draft")
    assert draft.measurement
    assert "Always avoid" in draft.skill.bank["learnt-principles"].text


def test_a_curve_does_not_outlive_the_text_that_it_was_fitted_to(evolve):
    curve = {"model": "m", "cases": 10, "weights": {"fine": 1}, "curve": {"slope": 2, "intercept": -1}}
    write_skill("base", [FINE], {"calibration.json": json.dumps(curve)})
    result = evolve("--from", "base", "--strategy", "gepa", "--max-calls", 260)
    assert "GEPA" in result.json["origins"]["procedure"]
    assert not Path("skill_registry/replies/calibration.json").exists()
    assert "no longer calibrated" in result.stderr


def test_a_binding_resource_that_misleads_keeps_its_weight_of_0(evolve, simulated):
    resources = [{"id": "odd", "type": "rubric", "path": "odd.md", "description": "Odd.", "force": "weighted"}]
    criteria = [FINE, {"id": "odd", "question": "Is it odd?", "weight": 3}]
    write_skill("base", criteria, {"odd.md": "Be strange."}, resources=resources)
    simulated.script = judge_by(
        lambda response, request: 0.9 if ("good" in response) != ("Is it odd?" in request.text) else 0.1
    )
    write_jsonl("cases.jsonl", pairs(16))
    # Enough to fit the weights, and too little for a rival to enter.
    evolve("--from", "base", "--mode", "probe", "--author-model", "none", "--max-calls", 130)
    assert Registry().resolve("replies@draft").skill.readout.rules["odd"].weight == 0


def test_a_measurement_that_the_budget_cut_short_says_so_and_resumes(evolve, simulated):
    def wants_a_repair(request):
        return "Hm." if len(request.body["messages"]) == 2 else simulation.respond(request.body)

    simulated.script = wants_a_repair
    flags = ["--author-model", "none", "--max-calls", 82]
    assert "budget ended during the final measurement" in evolve(*flags).stderr
    assert len(simulated.requests) == 82
    assert "final measurement" not in evolve(*flags).stderr


@pytest.mark.usefixtures("trusted_scripts")
def test_passing_everything_is_no_gain_and_is_not_published(evolve, cli):
    script = {"id": "all", "type": "verifier", "path": "all.py", "description": "Passes all.", "force": "weighted"}
    write_skill("base", [], {"all.py": "def check(response, case):\n    return True\n"}, resources=[script])
    write_jsonl("cases.jsonl", [{"prompt": f"Q{n}", "responses": ["a"], "correct": [n > 5]} for n in range(40)])
    held_out = evolve("--from", "base", judge=["--model", "none"]).json["held_out"]
    assert (held_out["metric"], held_out["evolved"], held_out["conclusion"]) == (
        "balanced_accuracy",
        0.5,
        "inconclusive",
    )
    assert "no better than one verdict for every response" in cli("publish", "replies", status=1).stderr
    assert "one verdict" in cli("publish", "replies", "--force", "--json").json["forced"]


def test_a_copy_of_an_earlier_turn_is_found():
    texts = {
        "assistant": "Your blue lamp left us on Monday.",
        "system": "Never promise a date of delivery.",
        "user": "Oh",
    }
    sample = Sample(prompt=[{"role": role, "content": text} for role, text in texts.items()], responses=("No.",))
    assert Guard([Case(id=0, sample=sample)]).clean(" ".join(texts.values())) == f"{texts['system']} Oh"
