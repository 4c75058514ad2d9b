"""`score --engine ray` on one real local cluster. The model is scripted, and the one GPU is only declared."""

import ipaddress
import json
import os
import shutil
import tempfile
import threading
from contextlib import suppress

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skillforge.bulk.cluster import ray_cluster
from skillforge.evaluation import read_judgments
from tests.support.files import pairs, write_jsonl, write_skill
from tests.support.server import Status, prefers

ON_RAY = ["--engine", "ray", "--no-cache"]


@pytest.fixture(scope="module")
def cluster():
    # Not under pytest's folder: the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("RAY_OVERRIDE_RESOURCES", json.dumps({"CPU": 2, "GPU": 1}))
        # Every process spends seconds importing Ray, so none is started early or ended when idle.
        patch.setenv("RAY_enable_worker_prestart", "0")
        patch.setenv("RAY_kill_idle_workers_interval_ms", "0")
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each would compile it too
        for name in ("HOME", "RAY_TMPDIR", "SKILLFORGE_CACHE"):
            patch.setenv(name, folder)
        with ray_cluster():
            yield


def ray_processes():
    """Only this test's own descendants, each with its command line."""
    described = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # a checker's sandbox can end at any moment
            described.append(child.as_dict(["pid", "cmdline", "net_connections"]))
    return [{**each, "title": " ".join(each["cmdline"])} for each in described if each["cmdline"]]


def worker_talking_to(server):
    for process in ray_processes():
        ports = [link.raddr.port for link in process["net_connections"] or () if link.raddr]
        if process["title"].startswith("ray::MapWorker") and server.port in ports:
            return psutil.Process(process["pid"])
    raise AssertionError("no worker is connected")


def test_results_equal_the_single_process_though_a_worker_is_killed(cluster, cli, server, workspace):
    criteria = [{"id": "helps", "question": "Does it help?"}, {"id": "broken", "script": "broken"}]
    resources = [{"id": "broken", "type": "verifier", "path": "scripts/broken.py", "description": "Broken."}]
    write_skill(
        "mine",
        criteria,
        {"scripts/broken.py": "def applies(case):\n    1 / 0\n\n\ndef check(response, case):\n    return 1\n"},
        resources=resources,
    )
    pq.write_table(pa.Table.from_pylist(pairs(24)), "cases.parquet")
    command = ["score", "cases.parquet", "--skill", "mine", "--mode", "probe", "--json", *server.flags]
    judge, first, killed = prefers("good"), threading.Lock(), []

    def script(request):
        return Status(400, "no") if "Question 7?" in request.text else judge(request)

    def killing(request):
        if "Question 0?" in request.text and first.acquire(blocking=False):
            shutil.rmtree(workspace / "skill_registry")  # the worker that takes over cannot have read it
            killed.append(worker_talking_to(server))
            killed[0].kill()
        return script(request)

    server.script = script
    alone = cli(*command, "--out", "alone.parquet", "--no-cache", status=1)
    server.script = killing
    spread = cli(*command, "--out", "spread.parquet", *ON_RAY, "--workers", 2, status=1)

    assert not killed[0].is_running()
    expected = list(read_judgments(workspace / "alone.parquet"))
    assert [judgment.best for judgment in expected] == [0] * 7 + [None] + [0] * 16
    assert list(read_judgments(workspace / "spread.parquet")) == expected
    assert spread.json == {**alone.json, "out": "spread.parquet"}
    assert "the checker of broken is broken" in spread.stderr
    assert spread.stderr == alone.stderr


def test_the_pass_rate_and_its_gate_equal_the_single_process(cluster, cli, server):
    rows = [{"prompt": f"Q{n}?", "response": "good" if n % 4 else "poor", "subset": f"s{n % 2}"} for n in range(8)]
    command = ["score", write_jsonl("lone.jsonl", rows), "--skill", "general", "--out", "out.jsonl", *server.flags]
    command += ["--fail-under", 0.8, "--no-cache", "--json"]
    spread = cli(*command, *ON_RAY, "--workers", 1, status=1).json
    assert spread == cli(*command, status=1).json
    assert (spread["pass_rate"], spread["subsets"]["s0"]["pass_rate"]) == (0.75, 0.5)


def test_a_wrong_key_on_a_gpu_worker_is_one_message_and_the_old_output_stays(cluster, cli, server, workspace):
    visible = []

    def refuse(request):
        import ray

        visible.append(ray.available_resources().get("GPU", 0))
        return Status(401, "no such key")

    write_skill("mine")
    (workspace / "out.jsonl").write_text("earlier")
    server.script = refuse
    command = ["score", write_jsonl("cases.jsonl", pairs(4)), "--skill", "mine", "--out", "out.jsonl", *server.flags]
    spread = cli(*command, *ON_RAY, "--gpus-per-worker", 1, status=2)
    assert visible[0] == 0
    assert spread.stderr == cli(*command, status=2).stderr
    assert "no such key" in spread.stderr and spread.stderr.count("\n") == 1
    assert (workspace / "out.jsonl").read_text() == "earlier"


def test_more_workers_than_fit_are_refused(cluster, cli):
    command = ["score", write_jsonl("cases.jsonl", pairs(4)), "--skill", "math", "--model", "none", "--out", "o"]
    result = cli(*command, *ON_RAY, "--workers", 2, "--gpus-per-worker", 1, status=2)
    assert "2 CPUs and 1 GPUs, which is room for 1 workers and not 2" in result.stderr


def test_the_cluster_stays_on_loopback_and_has_no_dashboard(cluster):
    processes = ray_processes()
    hosts = {
        end.ip
        for each in processes
        for link in each["net_connections"] or ()
        for end in (link.laddr, link.raddr)
        if end
    }
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    assert not [each for each in processes if "dashboard.py" in each["title"]]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
