"""The routes."""

import asyncio
import logging
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

import skillforge
from skillforge.errors import InputError, SkillforgeError
from skillforge.integrations.server.bodies import CaseRequest, Problem, Ranked, RewardReply, RewardRequest
from skillforge.integrations.server.gate import Admission, Gate, problem
from skillforge.integrations.server.metrics import Metrics
from skillforge.integrations.training import Rewarder, RolloutOutcome, flat_metrics
from skillforge.integrations.training.rewarder import ServedIdentity
from skillforge.judge.background import JudgmentSource
from skillforge.types import Judgment, Sample

log = logging.getLogger(__name__)

_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request is refused; 429 when the queue is full."},
    503: {"model": Problem, "description": "The judge cannot work, or the failure policy stopped the request."},
}


def create_app(source: JudgmentSource, rewarder: Rewarder, admission: Admission) -> FastAPI:
    identity, metrics = source.identity, Metrics(source.identity)
    app = FastAPI(title="skillforge", summary=identity.skill, version=skillforge.__version__, redoc_url=None)
    app.add_middleware(Gate, admission=admission, metrics=metrics)
    for kind in (SkillforgeError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    # Cases of all requests are judged side by side, which is what lets the local engine batch them.
    slots = asyncio.Semaphore(rewarder.concurrency)

    async def judge(sample: Sample) -> Judgment:
        async with slots:
            try:
                judgment = await source.judge(sample)
            except InputError as error:  # such as a key that the model's server refuses: no fault of this request
                raise SkillforgeError(str(error)) from None
        metrics.observe(judgment)
        return judgment

    async def judge_case(case: CaseRequest) -> Judgment:
        if case.fingerprint not in (None, identity.fingerprint):
            now = f"{identity.skill} with {identity.model} in {identity.mode} mode"
            raise HTTPException(409, f"the server's skill, model or settings have changed; it now runs {now}")
        return (await judge(case.sample(rewarder.reasoning))).model_copy(update={"id": case.id})

    @app.post("/v1/score", responses=_REFUSALS)
    async def score(case: CaseRequest) -> Judgment:
        """Judges a case, as `skillforge score` does. Check `status`: a case that could not be judged is `unscored`."""
        return await judge_case(case)

    @app.post("/v1/rank", responses=_REFUSALS)
    async def rank(case: CaseRequest) -> Ranked:
        """The same, with the responses in order of merit."""
        return Ranked(**dict(await judge_case(case)))

    @app.post("/get_reward", responses=_REFUSALS)
    async def get_reward(batch: RewardRequest) -> RewardReply:
        """OpenRLHF's remote reward. Each response is judged alone, and the failure policy applies."""
        results = await rewarder.reward(judge, batch.rollouts())
        rewards = [float(reward or 0) for reward, _ in results]
        rows = [flat_metrics(outcome, identity.criteria) for _, outcome in results]
        logs = {key: [row[key] for row in rows] for key in flat_metrics(RolloutOutcome("empty"), identity.criteria)}
        return RewardReply(rewards=rewards, scores=rewards, extra_logs=logs)

    @app.get("/v1/skill")
    async def skill() -> ServedIdentity:
        """Which reward this server gives. It does not change while the server runs."""
        return ServedIdentity(**dict(identity), needs=rewarder.needs, needs_runs=rewarder.needs_runs)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Needs no key, waits in no queue and calls no model."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail)
    message = _first_fault(error) if isinstance(error, RequestValidationError) else str(error)
    status = 422 if isinstance(error, InputError | RequestValidationError) else 503
    if status == 503 or request.url.path == "/get_reward":  # OpenRLHF logs the status alone
        log.warning("%s answered %d: %s", request.url.path, status, message)
    return problem(status, message)


def _first_fault(error: RequestValidationError) -> str:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return f"the body is not JSON: {fault['ctx']['error']} at character {fault['loc'][-1]}."
    place = f"`{fault['loc'][1]!s:.80}`" if len(fault["loc"]) > 1 else "the body"
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}. /openapi.json describes the request."
