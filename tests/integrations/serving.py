"""A scripted judge, and a skillforge server in this process."""

import asyncio
import http.client
import json
import threading

from skillforge.config import JudgeConfig
from skillforge.integrations.server.app import create_app
from skillforge.integrations.server.capacity import Capacity
from skillforge.integrations.server.gate import Admission
from skillforge.integrations.server.listening import listen, make_server, url_of
from skillforge.integrations.training import FailurePolicy, Rewarder
from skillforge.integrations.training.rewarder import criteria_needing_runs
from skillforge.judge import Scorer
from skillforge.judge.needs import needed_materials
from skillforge.registry import Registry
from tests.support.server import MODEL, Status, judge_by

BRIEF = "Describe the sea in at most 5 words."
SHORT, LONG = "Wide, cold and blue.", "It is very wide, very cold and very blue."

_by_digit = judge_by(lambda response, _: next((int(c) / 10 for c in response if c.isdigit()), 0.5))


def digit_or_fault(request):
    if "garble" in request.responses:
        return "I would rather not."
    if "outage" in request.responses:
        return Status(503, "overloaded")
    if "filtered" in request.responses:
        return Status(400, "The prompt triggered the content management policy (content_filter).")
    if "endless" in request.responses:
        return Status(400, "This model's maximum context length is 4096 tokens.")
    return _by_digit(request)


def call(port, route, body=None, **headers):
    """The status, and the reply as JSON where it is. `body` may be a value, bytes, or an iterator of chunks."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {"Content-Type": "application/json", **{name.replace("_", "-"): value for name, value in headers.items()}}
    try:
        sent = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", route, sent, headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        return reply.status, json.loads(text) if "json" in reply.headers["Content-Type"] else text
    finally:
        connection.close()


class Served:
    def __init__(self, judge_url, skill="general", model=MODEL, port=0, on_failure=0.0, max_rate=0.2, **admission):
        config = JudgeConfig(model=model, api_base=judge_url if model == MODEL else None)
        self.scorer = Scorer.open(config, Registry(), skill)
        rewarder = Rewarder(
            FailurePolicy(on_failure, max_rate, can_skip=False, has_groups=False),
            None,
            16,
            needed_materials(self.scorer),
            criteria_needing_runs(self.scorer.skills),
        )
        admission = Admission(**{"max_body": 100_000, "max_queue": 100, **admission})
        self._server = make_server(create_app(self.scorer, rewarder, admission), Capacity(400))
        listener = listen("127.0.0.1", port)
        self.url, self.port = url_of(listener), listener.getsockname()[1]
        self._thread = threading.Thread(target=asyncio.run, args=(self._run(listener),), daemon=True)
        self._thread.start()

    def __call__(self, route, body=None, **headers):
        return call(self.port, route, body, **headers)

    def close(self):
        self._server.should_exit = True
        self._thread.join()

    async def _run(self, listener):
        await self._server.serve([listener])
        await self.scorer.close()
