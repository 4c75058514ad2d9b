"""`skillforge serve`."""

from typing import Annotated, Any

import typer

from skillforge.api.options import CaseOptions, read_options
from skillforge.cli.flags import RegistryFlag, SkillFlag, with_flags, with_judge_flags
from skillforge.cli.terminal import note, warn
from skillforge.common.extras import require
from skillforge.errors import InputError


@with_judge_flags
@with_flags(CaseOptions, "policy_reasons", "judge_reasoning")
def serve(
    skill: SkillFlag,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8400,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    api_key: Annotated[
        str | None, typer.Option(envvar="SKILLFORGE_API_KEY", help="The key that clients must send.")
    ] = None,
    max_body: Annotated[int, typer.Option(min=1, help="The largest request, in bytes.")] = 8_000_000,
    max_queue: Annotated[int, typer.Option(min=1, help="Requests waiting or being judged; more get 429.")] = 4096,
    on_failure: Annotated[
        str, typer.Option(help="/get_reward: the reward of a response that has no score, or raise.")
    ] = "0",
    max_failure_rate: Annotated[
        float, typer.Option(help="/get_reward: past this share of recent responses, a failure is an error.")
    ] = 0.2,
    registry: RegistryFlag = None,
    **options: Any,
) -> None:
    """Serve a skill over HTTP: /v1/score, /v1/rank, and /get_reward for OpenRLHF."""
    require("serve", "`skillforge serve`", "fastapi", "uvicorn", "prometheus_client")
    import asyncio

    from skillforge.integrations.server.app import create_app
    from skillforge.integrations.server.capacity import claim_capacity
    from skillforge.integrations.server.gate import Admission
    from skillforge.integrations.server.listening import drain_on_signals, is_loopback, listen, make_server, url_of
    from skillforge.integrations.training import FailurePolicy, Rewarder
    from skillforge.integrations.training.rewarder import criteria_needing_runs
    from skillforge.judge import Scorer
    from skillforge.judge.needs import needed_materials
    from skillforge.registry import Registry

    given, columns = read_options(options)
    if api_key is not None and not (api_key := api_key.strip()):
        raise InputError("--api-key is empty. Give a key, or leave the flag out.")
    if not api_key and given.unsafe_no_sandbox:
        raise InputError("with --unsafe-no-sandbox, any client could run code as you. Set SKILLFORGE_API_KEY.")
    policy = FailurePolicy(on_failure, max_failure_rate, can_skip=False, has_groups=False)
    scorer = Scorer.open(given, Registry(registry), skill)
    needs, needs_runs = needed_materials(scorer), criteria_needing_runs(scorer.skills)
    rewarder = Rewarder(policy, columns.reasoning, scorer.config.concurrency, needs, needs_runs)
    capacity = claim_capacity(scorer.config.concurrency)
    admission = Admission(max_body, min(max_queue, capacity.queue), api_key)
    server = make_server(create_app(scorer, rewarder, admission), capacity)

    async def run() -> None:
        try:
            await server.serve([listener])
        finally:
            await scorer.close()

    with listen(host, port) as listener:
        if not (api_key or is_loopback(listener)):
            warn("anyone who can reach this port can use the judge. Set SKILLFORGE_API_KEY.")
        drain_on_signals(server)
        served = scorer.identity
        note(f"Serving {served.skill} with model {served.model} in {served.mode} mode at {url_of(listener)}")
        if capacity.queue < max_queue:
            warn(f"the limit on open files leaves room for a queue of {capacity.queue}. For more, raise `ulimit -n`.")
        asyncio.run(run())
