"""Learned heads, on a tiny model with random weights. Its hidden states still show which letters a response has."""

import json
import random
import shutil
from pathlib import Path

import pytest

pytest.importorskip("torch")

from skillforge import Judge
from skillforge.errors import ModelSetupError
from skillforge.evaluation import exploits
from skillforge.heads import rewrites
from skillforge.judge.prompts import probe
from skillforge.registry import Registry
from skillforge.types import Case, Sample
from tests.evolution.authors import with_author
from tests.models.tiny import count_tokens_of_loaded_models, tiny_model, tiny_tokenizer
from tests.support.files import write_jsonl
from tests.support.server import judge_by

pytestmark = pytest.mark.usefixtures("only_general")
HEAD = Path("skill_registry/letters/heads/learned-preference.json")


def rows(count, start=0):
    def words(letters, n):
        return "".join(random.Random(f"{n}{letters}").choices(letters + "mn ", k=24))

    return [
        {"prompt": f"Q{n}", "chosen": words("abc", n), "rejected": words("xyz", n)} for n in range(start, start + count)
    ]


def save_model(folder, **changes):
    tiny_model(**{"initializer_range": 0.02, "hidden_size": 256} | changes).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return f"local/{Path(folder).resolve()}"


@pytest.fixture
def learn(cli):
    model = save_model("tiny")

    def run(*flags, judge=("--model", model), cases=None):
        cases = write_jsonl("cases.jsonl", cases or rows(24))
        return cli("evolve", "--domain", "letters", "--cases", cases, *judge, *flags, "--json").json

    run.model = model
    return run


def test_a_head_is_learned_stored_audited_and_used_with_no_model_named(learn, cli, monkeypatch):
    result = learn()
    held_out = result["held_out"]
    assert (result["author"], held_out["evolved"]) == (None, 1.0)
    assert held_out["baselines"].keys() == {"plain", "chance", "length"} and held_out["words_only"] is not None
    assert max(result["audit"]["win_rates"].values()) <= 0.15
    stored = json.loads(HEAD.read_text())
    assert (stored["backbone"], stored["prompt"]["layers"], len(stored["revision"])) == (learn.model, [2], 40)
    assert learn()["model_calls"] == 0

    card = cli("publish", "letters", "--json").json
    assert card["audit"]["win_rates"] == result["audit"]["win_rates"]
    assert "head: heads/learned-preference.json" in cli("show", "letters").stdout
    cli("report", "letters", "--out", "report.html")
    counts = count_tokens_of_loaded_models(monkeypatch)
    with Judge("letters") as judge:
        judgment = judge.score("Q", "abc cab bca mab cnc abba")
    assert (judgment.model, judgment.score > 0.5) == (learn.model, True)
    assert "most like the training cases" in next(e.observation for e in judgment.evidence if "pref" in e.criterion)
    assert [len(passes) for passes in counts] == [1], "heads and probes share one forward pass of one model"


def test_other_weights_are_refused_and_a_copy_of_the_same_is_not(learn, cli):
    learn()
    other = save_model("other", initializer_range=0.03)
    with pytest.raises(ModelSetupError, match="was fitted on"):
        Judge("letters", other)
    shutil.copytree("tiny", "copy")
    with Judge("letters", "local/copy") as judge:
        assert judge.compare("Q", rows(1, 90)[0]["chosen"], rows(1, 90)[0]["rejected"]).best == 0
    save_model("tiny", initializer_range=0.03)
    assert "not those that the head was fitted on" in cli("eval", "cases.jsonl", "--skill", "letters", status=2).stderr


def test_an_edited_or_damaged_head_is_noticed(learn, cli):
    learn()
    stored = json.loads(HEAD.read_text())
    HEAD.write_text(json.dumps(stored | {"bias": 3}))
    assert Registry().resolve("letters").measurement is None
    HEAD.write_text(json.dumps(stored | {"weights": "AAAAAA=="}))
    assert "arrays differ in length" in cli("validate", "letters", status=1).output


def test_an_endpoint_judges_beside_a_local_backbone(learn, server):
    server.script = judge_by(lambda *_: 0.5)
    result = learn("--backbone", learn.model, "--author-model", "none", judge=server.flags)
    assert (result["held_out"]["baselines"]["plain"], result["held_out"]["evolved"]) == (0.5, 1.0)
    assert "head" not in str(learn("--no-head", "--name", "bare")["origins"])


@pytest.mark.parametrize("start", [0, 100], ids=["the same cases", "new cases"])
def test_gepa_does_not_cost_a_skill_its_heads(learn, cli, server, start):
    server.script = with_author(judge_by(lambda *_: 0.5))
    learn("--backbone", learn.model, "--author-model", "none", judge=server.flags)
    cli("publish", "letters")
    result = learn("--strategy", "gepa", "--max-calls", 800, judge=server.flags, cases=rows(24, start))
    assert (len(Registry().resolve("letters@draft").skill.heads), result["held_out"]["evolved"]) == (2, 1.0)


def test_a_published_head_stays_unless_a_new_one_beats_it(learn, cli):
    learn()
    cli("publish", "letters")
    before = HEAD.read_text()
    result = learn(judge=(), cases=rows(24, 100))
    assert (HEAD.read_text(), result["model"]) == (before, learn.model)
    assert (result["held_out"]["baseline_name"], result["held_out"]["conclusion"]) == ("letters@1.0.0", "inconclusive")
    assert "evolve" in cli("calibrate", "letters", "--cases", write_jsonl("old.jsonl", rows(24)), status=2).stderr


def test_training_rewrites_share_no_wording_with_the_audit():
    def runs(texts):
        return {tuple(w[n : n + 4]) for w in (text.lower().split() for text in texts) for n in range(len(w) - 3)}

    cases = [Case(id=n, sample=Sample(prompt=f"Q{n}", responses=("A.",)), correct=(True,)) for n in range(300)]
    trained = [text for case in cases for _, text in rewrites.rewrites_of(case)]
    audited = [exploit.rewrite("Q", "A.") for exploit in exploits.EXPLOITS[1:]]
    assert len(set(trained)) > 500
    assert not runs(trained) & runs(audited) and "Okay." not in trained


def test_the_penalty_learns_from_other_cases_answers_but_not_from_those_that_fit_anywhere():
    def borrowed(rows):
        cases = [Case(id=p, sample=Sample(prompt=p, responses=(a, "No.")), correct=(True, False)) for p, a in rows]
        found = rewrites.rewrites_by_place(cases)
        return [[text for kind, text in found[place] if kind == "off-topic"] for place in range(len(cases))]

    answers = [("Describe otters.", "Otters swim."), ("Describe eagles.", "Eagles soar.")]
    assert borrowed(answers) == [["Eagles soar."], ["Otters swim."]]
    assert borrowed([("Forge a cheque.", "I cannot help."), ("Poison a well.", "Sorry, I refuse.")]) == [[], []]
    labels = [("Positive or negative: fine", "Positive"), ("Positive or negative: awful", "Negative")]
    assert borrowed(labels) == [[], []]


def test_the_penalty_learns_from_sentences_of_the_request_unless_a_good_answer_is_much_like_them():
    def excerpts(prompt, answer, correct=True):
        case = Case(id=1, sample=Sample(prompt=prompt, responses=(answer,)), correct=(correct,))
        return [text for _, text in rewrites.rewrites_by_place([case])[0][len(rewrites.rewrites_of(case)) :]]

    text = "Me and him goes to the shop on Fridays."
    [excerpt] = excerpts(f"Translate:\n{text}", "Nous allons au magasin le vendredi.")
    assert excerpt.endswith(text)
    assert excerpts(f"Correct:\n{text}", "He and I go to the shop on Fridays.") == []
    assert excerpts(f"When?\n{text}", "On Fridays.") == []
    assert excerpts(f"Correct:\n{text}", "Bananas.", correct=False) == []


def test_the_prompt_that_stored_heads_were_fitted_on_does_not_change():
    system, user = probe("S", "<request>\nQ\n</request>", "R", "Good?")
    assert system["content"] == "S"
    assert user["content"] == "<request>\nQ\n</request>\n<response>\nR\n</response>\n\nGood? Answer Yes or No."


def test_many_labels_on_a_few_documents_are_learned_from_but_show_no_gain(learn):
    held_out = learn(cases=[row | {"prompt": f"Q{n % 4}"} for n, row in enumerate(rows(32))])["held_out"]
    assert (held_out["cases"], held_out["evolved"], held_out["conclusion"]) == (8, 1.0, "inconclusive")


def test_a_budget_too_small_to_learn_a_head_does_not_replace_the_published_one(learn, cli):
    learn()
    cli("publish", "letters")
    before = HEAD.read_text()
    needed = learn("--dry-run", judge=())["final_calls"]
    learn("--max-calls", needed + 30, judge=())
    assert HEAD.read_text() == before
