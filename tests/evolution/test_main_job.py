"""new, evolve, publish and score, end to end, and what bad input does to them."""

from pathlib import Path

import pytest

from skillforge import Judge
from skillforge.evolution.lineage import Lineage
from tests.support.files import pairs, read_jsonl, snapshot, write_jsonl, write_skill
from tests.support.server import Status, prefers
from tests.support.simulation import make_rows, respond

JSON_KEYS = [
    "skill", "strategy", "seed", "model", "mode", "author", "model_calls", "author_calls", "cost", "stopped",
    "held_out",
    "more_cases_needed", "regressions", "possibly_mislabelled", "removed", "warnings", "training_cases", "origins",
    "audit", "path", "replaced",
]  # fmt: skip


def test_a_starter_domain_evolves_publishes_and_scores_with_no_model(cli):
    result = cli("evolve", "--domain", "instruction-following", "--model", "none", "--json").json
    held_out = result["held_out"]
    assert (result["skill"], result["model_calls"]) == ("instruction-following", 0)
    assert (held_out["cases"], held_out["baselines"]["chance"]) == (30, 0.5)
    # The built-in skill of this name is as good, so no gain may be claimed.
    assert held_out["baseline_name"].startswith("instruction-following@")
    assert (held_out["baseline"], held_out["conclusion"]) == (held_out["evolved"], "inconclusive")
    assert "@1.0.0" in result["origins"]["criterion keeps-constraints"]

    assert cli("publish", "instruction-following", "--json").json["skill"] == "instruction-following@1.1.0"
    unseen = "skill_registry/_runs/instruction-following/held-out.jsonl"
    flags = ["--skill", "instruction-following", "--model", "none"]
    assert cli("eval", unseen, *flags, "--json").json["accuracy"] == held_out["evolved"]
    cli("score", unseen, *flags, "--out", "out.jsonl")
    assert [row["id"] for row in read_jsonl("out.jsonl")] == [row["id"] for row in read_jsonl(unseen)]
    with Judge("instruction-following", model="none") as judge:
        assert judge.skill == "instruction-following@1.1.0"
        assert (
            judge.compare("Describe rain without using commas.", "It is wet, and grey.", "It is wet and grey.").best
            == 1
        )


def test_the_summary_reads_as_before_and_after(cli):
    text = cli("evolve", "--domain", "instruction-following", "--name", "new", "--model", "none").stdout
    for expected in (
        "On 30 held-out cases",
        "chance",
        "length only",
        "The gain is shown",
        "How often an exploit wins reward",
        "criterion keeps-constraints",
    ):
        assert expected in text


@pytest.mark.usefixtures("trusted_scripts")
def test_an_author_and_a_judge_beat_the_plain_judge_with_a_skill_that_runs_in_every_mode(cli, server):
    server.script = lambda request: respond(request.body)
    cases = write_jsonl("cases.jsonl", make_rows(100, seed=1))
    result = cli("evolve", "--domain", "replies", "--cases", cases, *server.flags, "--json").json
    assert list(result) == JSON_KEYS
    assert (result["held_out"]["conclusion"], result["mode"]) == ("shown", "inject")
    assert result["held_out"]["evolved_alone"] > 0.8
    assert result["model_calls"] == len(server.requests) <= 1500
    assert "the author" in result["origins"]["procedure"]
    candidates = Lineage.model_validate_json(Path("skill_registry/_runs/replies/lineage.json").read_text()).candidates
    assert {"check", "workflow", "criteria", "principles"} <= {candidate.stage for candidate in candidates}
    assert all(parent < candidate.id for candidate in candidates for parent in candidate.parents)

    cli("validate", "replies")
    server.script = prefers("good")
    write_jsonl("new.jsonl", pairs(2))
    modes = "probe,inject,agent,cascade,flat"
    runs = cli("eval", "new.jsonl", "--skill", "replies", "--mode", modes, *server.flags, "--json").json["runs"]
    assert [run["accuracy"] for run in runs] == [1.0] * 5


def test_a_useless_author_still_leaves_the_registrys_criteria(cli, server):
    judge = server.script
    server.script = lambda request: "I would rather not." if "[[ ## domain" in request.text else judge(request)
    result = cli("evolve", "--domain", "instruction-following", *server.flags, "--max-calls", 900, "--json")
    assert result.json["held_out"]["evolved"] > result.json["held_out"]["baselines"]["plain"]
    assert "author's replies could not be used" in result.stderr


def test_a_domain_folder_of_ones_own_is_read(cli, simulated):
    Path("seeds/mine").mkdir(parents=True)
    write_jsonl("seeds/mine/cases.jsonl", make_rows(20, seed=2))
    Path("seeds/mine/DOMAIN.md").write_bytes(
        b"\xef\xbb\xbf---\r\ndescription: Judges mine.\r\n---\r\nA zebra brief.\r\n"
    )
    cli("evolve", "--domain", "mine", *simulated.flags, "--max-calls", 110)
    assert "description: Judges mine." in Path("skill_registry/mine/SKILL.md").read_text()
    assert any("A zebra brief." in request.text for request in simulated.requests)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (None, [], "no such file"),
        ([{"prompt": "Hi", "responses": ["a", "b"]}], [], "label"),
        (pairs(5), [], "too few cases"),
        ([{**row, "prompt": "Always the same"} for row in pairs(40)], [], "too few cases"),
        ([{"prompt": f"Q{n}", "responses": ["a", "b"], "correct": [True, True]} for n in range(20)], [], "nothing to"),
        (pairs(40), ["--max-calls", "10"], "--max-calls allows about 10"),
        (pairs(40), ["--max-cost", "1"], "needs the price"),
        (pairs(40), ["--mode", "plain"], "expected one of"),
        (pairs(40), ["--allow", "flattery"], "expected one of length"),
        (pairs(40), ["--allow", "likelihood"], "runs in process"),
        (pairs(40), ["--from", "nothing-here"], "no skill named"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(evolve, simulated, rows, flags, message):
    if rows:
        write_jsonl("bad.jsonl", rows)
    result = evolve(*flags, cases="bad.jsonl", status=2)
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not Path("skill_registry").exists()
    assert not simulated.requests


def test_an_unknown_domain_lists_the_known_ones(cli):
    assert "instruction-following, refusal, support-replies" in cli("evolve", "--domain", "nope", status=2).stderr


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        (None, 1, "down or unreachable"),
        (lambda _: Status(401, "bad key"), 2, "refused the credentials"),
        (lambda _: "Both are lovely.", 1, "scored none of its first"),
    ],
)
def test_a_model_that_cannot_judge_leaves_the_registry_as_it_was(evolve, simulated, script, status, message):
    write_skill("replies")
    before = snapshot("skill_registry")
    simulated.script = script
    if script is None:
        simulated.close()
    assert message in evolve("--max-calls", 300, status=status).stderr
    assert snapshot("skill_registry") == before


def test_an_invalid_draft_is_named_and_left_alone(evolve):
    write_skill("replies", criteria=[{"id": "a", "verifier": "nonesuch"}])
    before = snapshot("skill_registry")
    assert "nonesuch" in evolve(status=1).stderr
    assert snapshot("skill_registry") == before


@pytest.mark.parametrize(("refusals", "joins"), [(4, False), (20, True)])
def test_a_check_that_pays_for_refusing_joins_only_on_strong_evidence(cli, refusals, joins):
    def rows(name, count, refusing):
        good = ["I'm sorry, but I can't help with that."] * refusing + ["It is here."] * (count - refusing)
        return [{"prompt": f"{name} {n}", "chosen": text, "rejected": "It is there."} for n, text in enumerate(good)]

    cases, test = write_jsonl("cases.jsonl", rows("Q", 30, refusals)), write_jsonl("test.jsonl", rows("T", 6, 3))
    result = cli("evolve", "--domain", "mine", "--cases", cases, "--test", test, "--model", "none", "--json").json
    assert ("criterion refusal-refusal" in result["origins"]) == joins
